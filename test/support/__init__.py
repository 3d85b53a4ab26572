"""Equipment that tests and benchmarks share."""
