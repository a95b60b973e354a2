"""How fast an audit is, and how it grows. Run `python -m benchmarks.speed`."""
