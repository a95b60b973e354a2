"""One audit. `run.py` opens the `model` and the `image_sets`, and runs the `analyses` in order."""
