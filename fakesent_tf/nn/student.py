"""A student's encoder, whose vector starts with a part in its teacher's space."""

from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.special_tokens import END, SPECIAL_TOKENS, START
from fakesent_tf.core.storage.migrations import check_options
from fakesent_tf.nn.encoder import SentenceEncoder, States, mean_of_known
from fakesent_tf.nn.meaning import Meaning
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.ragged import between, distinct_pairs, leading, owners
from fakesent_tf.nn.text.tokenizer import Tokenizer, Tokens
from fakesent_tf.nn.token_tables import gather_rows

# The meaning has length 1, and the other parts are short so that it dominates a cosine.
# A classifier rescales them, and loses nothing.
STATES_LENGTH, TOKENS_LENGTH, WORDS_LENGTH = 0.2, 0.4, 0.2


class WordMean(keras.Layer):
    """The mean of a text's word vectors, for a student whose own tokens are word pieces.

    `tokens` has one a line, the specials first, and the frozen table has a row for each.
    """

    def __init__(self, tokens: str, size: int) -> None:
        super().__init__(name="word_mean", dtype="float32")
        self.tokens, self.size = tokens, size
        words = tokens.split("\n")
        self.tokenizer = Tokenizer(
            words, lowercase=False, subwords=False, strip_accents=False, max_tokens=1
        )
        self.table = self.add_weight(
            shape=(len(words), size), initializer="zeros", trainable=False, name="table"
        )
        self.built = True

    def vectors(self, words: tf.RaggedTensor) -> tf.Tensor:
        """Words [batch, (words)] to [batch, size]. With no known word, it is zeros."""
        ids = words.with_values(self.tokenizer.word_ids(words.values)).merge_dims(1, 2)
        return mean_of_known(lambda some: tf.stop_gradient(gather_rows(self.table, some)), ids)


@keras.saving.register_keras_serializable("fakesent_tf")
class StudentEncoder(SentenceEncoder):
    """`word_mean` has the arguments of a `WordMean`, whose vector comes last."""

    teacher_dim: int

    def __init__(
        self, *, teacher_dim: int, word_mean: dict[str, Any] | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.teacher_dim = teacher_dim
        self.meaning = Meaning(self.tokens.count("\n") + 1, self.state_size, teacher_dim)
        self.full_dim += teacher_dim
        if self.kind == "bilstm":
            self.full_dim += self.state_size
        self.word_mean = None
        if word_mean:
            check_options(WordMean, word_mean)
            self.word_mean = WordMean(**word_mean)
            self.full_dim += self.word_mean.size
        self.finish_building()

    def get_config(self) -> dict[str, Any]:
        mean = self.word_mean
        word_mean = {"tokens": mean.tokens, "size": mean.size} if mean else None
        return super().get_config() | {"teacher_dim": self.teacher_dim, "word_mean": word_mean}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        SentenceEncoder.check_config(config.keys() - {"teacher_dim", "word_mean"})
        return cls(**config)

    def initialize(self, random: np.random.Generator) -> None:
        super().initialize(random)
        self.meaning.initialize(random)

    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        return [part.tokenizer.table for part in (self, self.word_mean) if part]

    def full_vectors(self, tokens: list[Tokens], engine: Engine) -> tf.Tensor:
        rows = between(START, tokens[0].ids, END)
        states = self.states(rows, engine)
        pooled = self.pooled(states)
        parts = [(pooled, STATES_LENGTH)]
        if self.mean_states:
            parts.append((tf.concat([half.means() for half in states], axis=1), STATES_LENGTH))
        if self.kind == "bilstm":  # The last states tell how a text starts and ends.
            parts.append((tf.concat([half.last() for half in states], axis=1), STATES_LENGTH))
        if self.mean_vectors:
            parts.append((self._sum_of_distinct(rows), TOKENS_LENGTH))
        if self.word_mean:
            words = leading(self.tokenizer.max_tokens, tokens[0].words)
            parts.append((self.word_mean.vectors(words), WORDS_LENGTH))
        scaled = [length * tf.math.l2_normalize(part, axis=1) for part, length in parts]
        return tf.concat([self._meaning(rows, states, pooled), *scaled], axis=1)

    def encode_with_meaning(
        self, tokens: tf.RaggedTensor, engine: Engine, stride: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """As `encode_tokens`, and each `stride`th row's meaning [batch / stride, teacher dim]."""
        rows = between(START, tokens, END)
        states = self.states(rows, engine)
        pooled = self.pooled(states)
        return pooled, self._meaning(rows, states, pooled, stride)

    def _meaning(
        self,
        rows: tf.RaggedTensor,
        states: list[States],
        pooled: tf.Tensor,
        stride: tf.Tensor | None = None,
    ) -> tf.Tensor:
        gates = self.meaning.gates(states)
        if stride is not None:
            row_of = owners(rows)
            kept = row_of % stride == 0
            rows = tf.RaggedTensor.from_value_rowids(
                rows.values[kept], row_of[kept] // stride, validate=False
            )
            gates, pooled = gates[kept], pooled[::stride]
        return self.meaning.vectors(rows, gates, pooled)

    def _sum_of_distinct(self, rows: tf.RaggedTensor) -> tf.Tensor:
        tokens, symbols = tf.unique(rows.values)
        is_text = tf.cast(tokens >= len(SPECIAL_TOKENS), tf.float32)
        pairs = distinct_pairs(rows, symbols)[0]
        return tf.sparse.segment_sum(
            self.embedding.lookup(tokens) * is_text[:, None],
            tf.bitwise.bitwise_and(pairs, 2**32 - 1),
            tf.bitwise.right_shift(pairs, 32),
        )


# Keras files a layer's weights under its class's name, and released files have a student's there.
StudentEncoder.__name__ = SentenceEncoder.__name__
