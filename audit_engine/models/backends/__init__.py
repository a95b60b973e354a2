"""The ways in which a Predictor gets its scores: on this computer, or from a vendor."""
