"""The process that holds the model for the window."""
