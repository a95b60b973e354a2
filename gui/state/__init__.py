"""What the window knows and is doing, with no widgets. Pages read it and listen to its signals."""
