"""What the training loop asks of an objective."""

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.data.pipeline import Batch, Transform
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.layers.encoder import SentenceEncoder
from fakesent_tf.layers.recurrent import Engine

# Each name's (sum, count). Sums add up over replicas and batches, where means wouldn't.
Measures = dict[str, tuple[tf.Tensor, tf.Tensor]]


class Objective(keras.Layer):
    """Owns the weights that only its task needs."""

    offsets: tuple[int, ...] = (0,)  # The sentences of an example, counted from its source.
    validation_size = 4_000  # examples
    validation_batch_size = 128

    def __init__(self) -> None:
        super().__init__(name="objective", dtype="float32")
        self.built = True

    def initialize(self, random: np.random.Generator) -> None:
        raise NotImplementedError

    def recurrent_layers(self) -> list[keras.Layer]:
        return []

    def examples(self, data: Prepared) -> Transform:
        """What to do in the input pipeline, on word ids."""
        return lambda batch: batch

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        """Gives at least the "loss" of a batch of token ids."""
        raise NotImplementedError

    def controls(self, encoder: SentenceEncoder, batch: Batch, engine: Engine) -> Measures:
        """Baselines for the validation measures. They are taken once, on the finished model."""
        return {}

    def merit(self, measures: dict[str, float]) -> float | None:
        """What the weights to keep have most of. None if nothing was held out."""
        return -measures["loss"] if "loss" in measures else None


def encode_roles(encoder: SentenceEncoder, batch: Batch, engine: Engine) -> tf.Tensor:
    """The vectors of all the batch's sentences [batch, roles, state size]."""
    vectors = encoder.encode_tokens(unpadded(batch.ids), engine)
    return tf.reshape(vectors, [tf.shape(batch.ids)[0], -1, encoder.state_size])


def global_batch(rows: tf.Tensor) -> tf.Tensor:
    """All the replicas' rows. Gradients flow back to the replica that a row came from."""
    return tf.distribute.get_replica_context().all_gather(rows, axis=0)


def unpadded(ids: tf.Tensor) -> tf.RaggedTensor:
    """Padded ids [..., time] as rows [all the rest, (time)]."""
    ids = tf.reshape(ids, [-1, tf.shape(ids)[-1]])
    lengths = tf.math.count_nonzero(ids, axis=1)
    return tf.RaggedTensor.from_row_lengths(ids[ids > 0], lengths, validate=False)
