"""What the machine and the process can bear."""

import functools
import os
from contextlib import suppress
from pathlib import Path

from fakesent_tf.core.errors import FakesentError

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def memory_bytes() -> int:
    """The machine's memory, or its container's if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def check_not_forked() -> None:
    """Call it before using TensorFlow, whose threads a forked process would wait for for ever."""
    if _first_caller() != os.getpid():
        raise FakesentError(
            "This process was forked after a model was loaded, and TensorFlow can't run in it. "
            'Start workers with multiprocessing.get_context("spawn"), or load only after the fork.'
        )


@functools.cache
def _first_caller() -> int:
    return os.getpid()
