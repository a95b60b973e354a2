"""Plant cues, train models that do and do not use them, audit, and compare with the truth."""
