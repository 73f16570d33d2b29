"""Makes a fork wait until no other thread is inside a native library.

A forked child inherits every lock as it was, but only the forking thread. A lock that another
thread held inside ONNX Runtime, for one, would never be released there.
"""

import os
import threading
import weakref
from contextlib import AbstractContextManager

import numpy as np

_this_thread = threading.local()
_thread_locks: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_registry_lock = threading.Lock()
_held_for_fork: "list[threading.RLock]" = []


def delaying_forks() -> AbstractContextManager[bool]:
    """Guards a call to a native library, as in `with delaying_forks(): session.run(...)`.

    Any number of threads may be inside such blocks, and blocks may nest. A block must not wait for
    another thread, since a fork may already have stopped that one.

    Returns:
      A context manager. No fork starts while it is entered.
    """
    if not hasattr(_this_thread, "lock"):
        with _registry_lock:
            _this_thread.lock = threading.RLock()
            _thread_locks.add(_this_thread.lock)
    return _this_thread.lock


def dot_products(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Computes `these @ those.T`, where a fork during NumPy's BLAS call would hang the parent.

    Args:
      these: Vectors [n, dim].
      those: Vectors [m, dim].

    Returns:
      The products [n, m].
    """
    with delaying_forks():
        return these @ those.T


def _stop_threads() -> None:
    _registry_lock.acquire()
    for lock in list(_thread_locks):
        lock.acquire()
        _held_for_fork.append(lock)


def _resume_threads() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=_stop_threads, after_in_parent=_resume_threads, after_in_child=_resume_threads
    )
