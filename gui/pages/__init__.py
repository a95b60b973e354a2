"""The start screen, and one page for each of the four steps."""
