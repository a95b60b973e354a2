"""From what the user names to a checked model and a dataset."""
