"""Hides what TensorFlow prints as it starts. Set TF_CPP_MIN_LOG_LEVEL=0 to see it."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from absl import logging as absl_logging

from fakesent_tf.core.import_hooks import AroundImport


def hide_start_up_noise() -> None:
    """TensorFlow still loads only if the command needs it."""
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3":
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        absl_logging.set_verbosity(absl_logging.ERROR)
        AroundImport("tensorflow", _quietly).install()


@contextmanager
def _quietly(tensorflow: Any) -> Iterator[None]:
    """Some of the noise ignores every setting: C++ writes it to descriptor 2 during the import.

    So what is written there is held back, and shown only if the import fails.
    """
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
            tensorflow.get_logger().setLevel(logging.ERROR)
            tensorflow.config.list_physical_devices("GPU")  # The search for them is noisy too.
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)
