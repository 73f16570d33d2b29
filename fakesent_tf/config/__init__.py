"""Settings, presets and the table of objectives. No TensorFlow. Internal."""

from fakesent_tf.config.settings import ReadOptions

__all__ = ["ReadOptions"]  # `evaluate(reading=...)` takes one, so programs import it from here.
