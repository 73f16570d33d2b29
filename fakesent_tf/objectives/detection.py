"""Fake sentence detection: tell each real sentence from corrupted copies of it."""

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.config.settings import Config
from fakesent_tf.data.corruption import EDITS, Corruption
from fakesent_tf.data.pipeline import Batch, Transform, add_fakes
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.layers.encoder import SentenceEncoder
from fakesent_tf.layers.recurrent import Engine, glorot
from fakesent_tf.layers.text_layer import at_least_one
from fakesent_tf.objectives.base import Measures, Objective, encode_roles

# Ranking is far surer than classing. On one scale, it would make the probabilities overconfident.
_RANK_SCALE = 3


class Detection(Objective):
    def __init__(self, config: Config, encoder: SentenceEncoder) -> None:
        super().__init__()
        self._edit, self._fakes = EDITS[config.objective], config.fakes
        self._rank_weight = config.rank_weight
        sizes = encoder.state_size, config.head_size, config.head_size // 2, 2
        self.head = [
            keras.layers.Dense(size, kernel_initializer="zeros", dtype="float32")
            for size in sizes[1:]
        ]
        for layer, inputs in zip(self.head, sizes, strict=False):
            layer.build((None, inputs))

    def initialize(self, random: np.random.Generator) -> None:
        for layer in self.head:
            layer.set_weights([glorot(layer.kernel.shape, random), np.zeros(layer.units)])

    def examples(self, data: Prepared) -> Transform:
        return add_fakes(Corruption(self._edit, data.word_counts, data.focus), self._fakes)

    def log_odds(self, vectors: tf.Tensor) -> tf.Tensor:
        """Of being real [batch]. The hidden layers are linear, as in the paper."""
        for layer in self.head:
            vectors = layer(vectors)
        return vectors[:, 1] - vectors[:, 0]

    def probabilities(
        self, encoder: SentenceEncoder, texts: tf.Tensor, engine: Engine
    ) -> tf.Tensor:
        """That each of `texts` [batch] is real."""
        vectors = encoder.encode_tokens(encoder.tokenizer(at_least_one(texts)), engine)
        return tf.sigmoid(self.log_odds(vectors))[: tf.size(texts)]

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        return self.detect(encode_roles(encoder, batch, engine), batch)

    def merit(self, measures: dict[str, float]) -> float | None:
        return measures.get("accuracy")

    def detect(self, vectors: tf.Tensor, batch: Batch) -> Measures:
        """Measures the vectors [batch, roles, dim] of the sources and their fakes."""
        odds = self.log_odds(tf.reshape(vectors, [-1, vectors.shape[2]]))
        odds, first_fake = tf.reshape(odds, tf.shape(batch.present)), len(self.offsets)
        margins = tf.concat([odds[:, :1], -odds[:, first_fake:]], axis=1)

        # Different words can spell the same tokens, as "." and "..." do; such a swap is no fake.
        changed = tf.reduce_any(batch.ids[:, first_fake:] != batch.ids[:, :1], axis=2)
        fakes = tf.cast(changed, tf.float32) / tf.cast(tf.shape(changed)[1], tf.float32)
        weights = tf.concat([tf.reduce_sum(fakes, axis=1, keepdims=True), fakes], axis=1)
        count, loss = tf.reduce_sum(weights), tf.reduce_sum(weights * tf.nn.softplus(-margins))
        if self._rank_weight:  # A sentence's own oddness cancels here, and leaves the edit's.
            leads = _RANK_SCALE * (margins[:, :1] + margins[:, 1:])
            loss += 2 * self._rank_weight * tf.reduce_sum(fakes * tf.nn.softplus(-leads))
        return {
            "loss": (loss, count),
            "accuracy": (100 * tf.reduce_sum(weights * tf.cast(margins > 0, tf.float32)), count),
        }
