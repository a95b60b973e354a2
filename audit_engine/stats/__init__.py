"""Arrays in, numbers out: metrics, intervals and the verdict rule."""
