"""Finding images, reading their labels, and decoding them."""
