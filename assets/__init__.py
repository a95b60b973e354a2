"""The icons and the style sheet."""
