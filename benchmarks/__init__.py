"""Measurements of CueCheck. docs/accuracy.md gives the commands and the current figures."""
