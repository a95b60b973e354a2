"""The saved folder: its format, its masks and its runs."""
