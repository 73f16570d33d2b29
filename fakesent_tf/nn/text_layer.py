"""What the layers from strings to sentence vectors share."""

from typing import Any, Self

import keras
import tensorflow as tf

from fakesent_tf.core.machine import check_not_forked
from fakesent_tf.core.storage.migrations import check_options
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.tokenizer import LIBRARY_OPS, TextOps, Tokens
from fakesent_tf.nn.weights import copy_weights


class TextLayer(keras.Layer):
    """With `kept_dim`, a vector is cut to its first numbers."""

    full_dim: int
    trainable: bool

    def __init__(
        self, *, name: str | None = None, trainable: bool = True, kept_dim: int | None = None
    ) -> None:
        check_not_forked()
        super().__init__(name=name, trainable=trainable, dtype="float32")
        self.kept_dim = kept_dim
        self.supports_jit = False  # XLA has no strings.
        # Keras would otherwise try to make numbers of a list or an array of strings.
        self._convert_input_args = False
        self._allow_non_tensor_positional_args = True

    @property
    def dim(self) -> int:
        return self.kept_dim or self.full_dim

    def finish_building(self) -> None:
        self.trainable = self.trainable  # The setter passes it on to the inner layers.
        self.built = True

    def layer_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, "kept_dim": self.kept_dim}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        cls.check_config(set(config))
        return cls(**config)

    @classmethod
    def check_config(cls, names: set[str]) -> None:
        check_options(cls, names - {"name", "trainable", "kept_dim"})

    def copy(self, trainable: bool) -> Self:
        layer = self.from_config(self.get_config() | {"name": None})
        copy_weights(self, layer)
        layer.trainable = trainable
        return layer

    def read(self, texts: tf.Tensor, ops: TextOps) -> list[Tokens]:
        """Strings [batch], of which there is at least one, as each encoder inside reads them."""
        raise NotImplementedError

    def full_vectors(self, tokens: list[Tokens], engine: Engine) -> tf.Tensor:
        """[batch, full dim]"""
        raise NotImplementedError

    def vectors(self, tokens: list[Tokens], engine: Engine) -> tf.Tensor:
        """[batch, dim]"""
        vectors = self.full_vectors(tokens, engine)
        return tf.ensure_shape(
            vectors[:, : self.dim] if self.kept_dim else vectors, [None, self.dim]
        )

    def embed(self, texts: tf.Tensor, engine: Engine, ops: TextOps = LIBRARY_OPS) -> tf.Tensor:
        """Strings [batch], perhaps none, to vectors [batch, dim]."""
        return self.vectors(self.read(at_least_one(texts), ops), engine)[: tf.size(texts)]

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        check_not_forked()
        texts = tf.convert_to_tensor(inputs, tf.string)
        if texts.shape.rank == 2:  # Keras's own text layers take [batch, 1] too.
            texts = tf.squeeze(texts, axis=1)
        # The hand-written gradient runs only in a graph.
        engine = Engine.choose(bool(training) and self.trainable and not tf.executing_eagerly())
        return self.embed(tf.ensure_shape(texts, [None]), engine)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, int]:
        return input_shape[0], self.dim


def at_least_one(texts: tf.Tensor) -> tf.Tensor:
    """Adds an empty string to an empty batch, which recurrent kernels can't take."""
    return tf.concat([texts, tf.fill([tf.maximum(1 - tf.size(texts), 0)], "")], axis=0)
