"""One audit: its inputs, the order of its analyses, and the folder that it writes."""
