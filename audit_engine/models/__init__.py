"""One loader per model format, and the Classifier that they all return."""
