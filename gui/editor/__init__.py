"""The parts of the Mark step."""
