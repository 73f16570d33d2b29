"""The second paper's `combine`: several encoders side by side."""

from typing import Any, Self

import keras
import tensorflow as tf

from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.tokenizer import TextOps, Tokens
from fakesent_tf.nn.text_layer import TextLayer


@keras.saving.register_keras_serializable("fakesent_tf")
class CombinedEncoder(TextLayer):
    """Concatenates the parts' vectors, each at unit length."""

    def __init__(self, parts: list[SentenceEncoder], **layer_options: Any) -> None:
        super().__init__(**layer_options)
        self.parts = parts
        self.full_dim = sum(part.dim for part in parts)
        self.finish_building()

    def get_config(self) -> dict[str, Any]:
        return self.layer_config() | {"parts": [part.get_config() for part in self.parts]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts = [SentenceEncoder.from_config(part) for part in config["parts"]]
        return super().from_config(config | {"parts": parts})

    def read(self, texts: tf.Tensor, ops: TextOps) -> list[Tokens]:
        return [part.tokenizer.read(texts, ops) for part in self.parts]

    def full_vectors(self, tokens: list[Tokens], engine: Engine) -> tf.Tensor:
        pairs = zip(self.parts, tokens, strict=True)
        vectors = [part.vectors([read], engine) for part, read in pairs]
        return tf.concat([tf.math.l2_normalize(part, axis=1) for part in vectors], axis=1)
