"""Measurements of CueCheck. docs/method.md gives the commands and the current figures."""
