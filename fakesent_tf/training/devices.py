"""Where training runs, and in what precision."""

import functools
import os
import re
from pathlib import Path

import tensorflow as tf

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.nn.gpus import visible_gpus


def make_strategy(replicas: int | None) -> tf.distribute.Strategy:
    """Call it before any other use of TensorFlow, which fixes its devices as it starts."""
    gpus = visible_gpus()
    if replicas and 0 < len(gpus) < replicas:
        raise SettingsError(f"--replicas={replicas}, but there are {len(gpus)} GPU(s). Lower it.")
    if os.environ.get("TF_CONFIG"):
        if replicas and replicas != max(len(gpus), 1):
            raise SettingsError(
                "With TF_CONFIG, a worker uses all the GPUs that it sees, or one CPU. "
                "Leave --replicas out, and choose GPUs with CUDA_VISIBLE_DEVICES."
            )
        return _cluster_strategy()
    if gpus:
        return _mirrored(*(f"GPU:{number}" for number in range(replicas or len(gpus))))
    return _mirrored(*_logical_cpus(replicas or 1))


def one_device() -> tf.distribute.Strategy:
    """The strategy for work that the chief does alone."""
    return tf.distribute.OneDeviceStrategy("GPU:0" if visible_gpus() else "CPU:0")


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return bool(strategy.extended.should_checkpoint)


def any_worker(strategy: tf.distribute.Strategy, vote: bool) -> bool:
    """Whether any worker votes yes. Each waits here for the others."""
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return vote
    votes = strategy.run(tf.function(lambda: tf.fill([], float(vote))))
    return bool(strategy.reduce("SUM", votes, axis=None) > 0)


def choose_precision(precision: str) -> str:
    """Picks bfloat16 on a CPU that has it. Unlike float16, it needs no loss scaling.

    On a GPU, cuDNN's recurrent op would only cast it back, and float32 already uses TensorFloat-32.
    """
    if precision != "auto":
        return precision
    fast = cpu_has_bfloat16() and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
    return "bfloat16" if fast and not visible_gpus() else "float32"


def cpu_has_bfloat16() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and bool(re.search(r"\b(avx512|amx)_bf16\b", info.read_text()))


@functools.cache  # A second strategy on the same devices would reuse the first's collective keys.
def _mirrored(*names: str) -> tf.distribute.Strategy:
    on_cpus = names[0].startswith("CPU")
    return tf.distribute.MirroredStrategy(
        names, tf.distribute.ReductionToOneDevice() if on_cpus else None
    )


@functools.cache  # A process can join a cluster only once.
def _cluster_strategy() -> tf.distribute.Strategy:
    try:
        if not tf.distribute.cluster_resolver.TFConfigClusterResolver().cluster_spec():
            raise ValueError("it names no cluster")
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise SettingsError(
            f"Can't start from TF_CONFIG ({error}). Set it before TensorFlow starts, to JSON like "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
            ", or unset it."
        ) from error


def _logical_cpus(count: int) -> list[str]:
    cpu = tf.config.list_physical_devices("CPU")[0]
    if count > len(tf.config.get_logical_device_configuration(cpu) or [cpu]):
        try:
            parts = [tf.config.LogicalDeviceConfiguration()] * count
            tf.config.set_logical_device_configuration(cpu, parts)
        except RuntimeError as error:
            raise SettingsError(
                f"--replicas={count} needs logical CPU devices, but TensorFlow has already started "
                "in this process. Train before any other use of it, or in a new process."
            ) from error
    return [f"CPU:{number}" for number in range(count)]
