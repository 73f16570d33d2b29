"""Refuses a network that can't be trained in this machine's memory, before it is built."""

import math
from typing import Any

import tensorflow as tf

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.machine import memory_bytes
from fakesent_tf.nn.network import Network

# Training holds each weight, its gradient, its best value so far and its transpose. Adam adds two.
_COPIES, _ADAMS_COPIES = 4, 2


def check_memory(settings: dict[str, Any], *arguments: Any) -> None:
    """Takes the arguments of `Network`."""
    with tf.Graph().as_default():  # Here variables have shapes but take no memory.
        weights = Network(settings, *arguments).weights
    copies = _COPIES + (_ADAMS_COPIES if settings["optimizer"] == "adam" else 0)
    needed = sum(4 * math.prod(w.shape) * (copies if w.trainable else 1) for w in weights)
    if needed > (there := memory_bytes()):
        raise SettingsError(
            f"Training this model needs at least {needed / 1e9:,.1f} GB of memory, and there are "
            f"{there / 1e9:,.1f}. Lower --hidden_size ({settings['hidden_size']:,}), or the size "
            "of the vocabulary, its vectors or the head."
        )
