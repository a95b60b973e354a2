"""Doing something about a shortcut: fixing the training data, and retraining the model."""
