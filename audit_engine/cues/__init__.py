"""Masks, and the edits that remove a cue from an image or carry it to another."""
