"""The dialog in which a report is completed, checked and saved."""
