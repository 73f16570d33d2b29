"""Run each from the repository's root, as in `python -m benchmarks.speed.light`."""

# The package turns ONNX Runtime's telemetry off, and some benchmarks load that library first.
import fakesent_tf  # noqa: F401
