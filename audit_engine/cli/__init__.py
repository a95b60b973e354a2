"""The cuecheck command."""
