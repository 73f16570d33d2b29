"""Run each from the repository's root, as in `python -m benchmarks.speed.light`."""
