"""The GPUs that TensorFlow may use."""

import functools

import tensorflow as tf

from fakesent_tf.core import cuda
from fakesent_tf.core.messages import warn


def visible_gpus() -> list[tf.config.PhysicalDevice]:
    if not (gpus := tf.config.get_visible_devices("GPU")):
        _explain()
    return gpus


@functools.cache
def _explain() -> None:
    # A program may also have hidden GPUs that were found, which needs no word.
    if cuda.has_driver() and not tf.config.list_physical_devices("GPU"):
        warn(f"There is an NVIDIA driver, but this runs on the CPU: {cuda.why_no_gpu()}")
