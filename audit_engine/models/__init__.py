"""The Predictor, with one loader for each model format and the backends that run it."""
