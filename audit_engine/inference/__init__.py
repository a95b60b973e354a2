"""Bulk work on images, through the cache: scores, features and detections."""
