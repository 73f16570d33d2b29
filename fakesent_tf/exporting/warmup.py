"""The requests that TF-Serving replays before it takes traffic. Internal.

The few fields are encoded here, so that exporting doesn't need tensorflow-serving-api.
"""

from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from fakesent_tf.core.storage import layout


def write(folder: Path, signatures: Sequence[str], sentences: Sequence[str]) -> None:
    path = folder / layout.WARMUP
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature in signatures:
            for batch in sentences[:1], sentences:
                writer.write(_prediction_log(signature, batch))


def _prediction_log(signature: str, sentences: Sequence[str]) -> bytes:
    tensor = tf.make_tensor_proto(list(sentences), tf.string).SerializeToString()
    model_spec = _field(1, _field(3, signature.encode()))
    inputs = _field(2, _field(1, b"sentences") + _field(2, tensor))
    return _field(6, _field(1, model_spec + inputs))  # predict_log, and its request


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited field of a protocol buffer."""
    size, head = len(content), bytearray([number << 3 | 2])
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + content
