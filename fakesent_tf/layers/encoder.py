"""The sentence encoders: BiLSTM with max pooling, and GRUs whose final states are the vector."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.layers import recurrent
from fakesent_tf.layers.cpu.few_rows import are_few, scan_few_rows
from fakesent_tf.layers.cpu.scan import distinct, scan_rows
from fakesent_tf.layers.embedding import Embedding
from fakesent_tf.layers.meaning import Meaning
from fakesent_tf.layers.recurrent import Engine
from fakesent_tf.layers.text_layer import TextLayer
from fakesent_tf.layers.word_mean import WordMean
from fakesent_tf.storage.versions import check_options
from fakesent_tf.text.ragged import between, distinct_pairs, leading, owners
from fakesent_tf.text.tokenizer import (
    END,
    SPECIAL_TOKENS,
    START,
    UNKNOWN,
    TextOps,
    Tokenizer,
    Tokens,
)

# A student's other parts, beside a meaning of length 1. Classifiers rescale them and lose nothing;
# longer, they would cost the cosine its sense.
_STATES_LENGTH, _TOKENS_LENGTH, _WORDS_LENGTH = 0.2, 0.4, 0.2


class _States(NamedTuple):
    """One direction's outputs. They stay ungathered, since a GRU needs only the last."""

    values: tf.Tensor  # [states, units]
    paths: tf.RaggedTensor  # Each sentence's states [batch, (time)], in the order of reading.
    order: tf.Tensor  # Where in the flat paths each token of the text comes.

    def of_tokens(self, kernel: tf.Tensor) -> tf.Tensor:
        """Each token's state times `kernel`, in the order of the text [all the tokens, n]."""
        return tf.gather(self.values @ kernel, tf.gather(self.paths.values, self.order))

    def last(self) -> tf.Tensor:
        return tf.gather(self.values, tf.gather(self.paths.values, self.paths.row_limits() - 1))

    def maxima(self) -> tf.Tensor:
        states = tf.gather(self.values, self.paths.values)
        return tf.math.segment_max(states, owners(self.paths))

    def means(self) -> tf.Tensor:
        return tf.sparse.segment_mean(self.values, self.paths.values, owners(self.paths))


@keras.saving.register_keras_serializable("fakesent_tf")
class SentenceEncoder(TextLayer):
    """Strings [batch] to vectors [batch, dim]. Make one with `Model.as_layer`.

    `tokens` has one token a line. It is part of the config, so the layer can be saved, cloned and
    pickled with any model that holds it. With a `teacher_dim` it is a student.
    """

    def __init__(
        self,
        *,
        tokens: str,
        learned_tokens: int,
        embedding_size: int,
        tune_table: bool,
        tokenizer: dict[str, Any],
        encoder: str,
        hidden_size: int,
        gru: str,
        mean_vectors: bool,
        mean_states: bool = False,
        teacher_dim: int | None = None,
        word_mean: dict[str, Any] | None = None,
        **layer_options: Any,
    ) -> None:
        super().__init__(**layer_options)
        self.tokens, self.kind, self.gru, self.mean_vectors = tokens, encoder, gru, mean_vectors
        self.hidden_size, self.tune_table, self.mean_states = hidden_size, tune_table, mean_states
        check_options(Tokenizer, tokenizer)
        self.tokenizer = Tokenizer(tokens.split("\n"), **tokenizer)
        self.embedding = Embedding(
            tokens.count("\n") + 1, learned_tokens, embedding_size, tune_table
        )
        self.rnn = self._recurrent_layer()
        self.rnn.build((None, None, embedding_size))
        self.state_size = hidden_size * len(recurrent.directions(self.rnn))
        self.full_dim = self.state_size * (1 + mean_states) + embedding_size * mean_vectors
        self.meaning, self.word_mean = None, None
        if teacher_dim:
            self.meaning = Meaning(tokens.count("\n") + 1, self.state_size, teacher_dim)
            self.full_dim += self.state_size * (encoder == "bilstm")
        if word_mean:
            check_options(WordMean, word_mean)
            self.word_mean = WordMean(**word_mean)
        self.full_dim += sum(part.size for part in (self.meaning, self.word_mean) if part)
        self.finish_building()

    def get_config(self) -> dict[str, Any]:
        return self.layer_config() | {
            "tokens": self.tokens,
            "learned_tokens": self.embedding.learned,
            "embedding_size": self.embedding.size,
            "tune_table": self.tune_table,
            "tokenizer": self.tokenizer.options(),
            "encoder": self.kind,
            "hidden_size": self.hidden_size,
            "gru": self.gru,
            "mean_vectors": self.mean_vectors,
            "mean_states": self.mean_states,
            "teacher_dim": self.meaning and self.meaning.size,
            "word_mean": (mean := self.word_mean) and {"tokens": mean.tokens, "size": mean.size},
        }

    def initialize(self, random: np.random.Generator) -> None:
        self.embedding.initialize(random)
        recurrent.initialize(self.rnn, random)
        if self.meaning:
            self.meaning.initialize(random)

    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        return [part.tokenizer.table for part in (self, self.word_mean) if part]

    def read(self, texts: tf.Tensor, ops: TextOps) -> list[Tokens]:
        return [self.tokenizer.read(texts, ops)]

    def full_vectors(self, tokens: list[Tokens], engine: Engine) -> tf.Tensor:
        _, words, ids, _ = tokens[0]
        rows = between(START, ids, END)
        states = self._states(rows, engine)
        parts = [(pooled := self._pooled(states), _STATES_LENGTH)]
        if self.mean_states:
            means = [half.means() for half in states]
            parts.append((tf.concat(means, axis=1), _STATES_LENGTH))
        if self.meaning and self.kind == "bilstm":  # They tell how a text starts and ends.
            parts.append((tf.concat([half.last() for half in states], axis=1), _STATES_LENGTH))
        if self.mean_vectors:
            mean = self._sum_of_distinct(rows) if self.meaning else self.mean_of_tokens(ids)
            parts.append((mean, _TOKENS_LENGTH))
        if self.word_mean:
            clipped = leading(self.tokenizer.max_tokens, words)
            parts.append((self.word_mean.vectors(clipped), _WORDS_LENGTH))
        if self.meaning:
            scaled = [length * tf.math.l2_normalize(part, axis=1) for part, length in parts]
            return tf.concat([self._meaning(rows, states, pooled), *scaled], axis=1)
        if len(parts) == 1:
            return pooled
        return tf.concat([tf.math.l2_normalize(part, axis=1) for part, _ in parts], axis=1)

    def mean_of_tokens(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        """The mean vector of the known tokens [batch, embedding size]; zeros if there is none."""
        known = tokens.values != UNKNOWN
        ids, places = tf.unique(tokens.values[known])
        return tf.sparse.segment_mean(
            self.embedding.lookup(ids),
            places,
            owners(tokens)[known],
            num_segments=tokens.nrows(),
        )

    def encode_tokens(self, tokens: tf.RaggedTensor, engine: Engine) -> tf.Tensor:
        """Ids [batch, (time)] to what the objectives see [batch, state size]."""
        return self._pooled(self._states(between(START, tokens, END), engine))

    def encode_with_meaning(
        self, tokens: tf.RaggedTensor, engine: Engine, stride: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The same, and the meaning [batch / stride, teacher dim] of each `stride`th row."""
        rows = between(START, tokens, END)
        states = self._states(rows, engine)
        pooled = self._pooled(states)
        return pooled, self._meaning(rows, states, pooled, stride)

    def _meaning(
        self,
        rows: tf.RaggedTensor,
        states: list[_States],
        pooled: tf.Tensor,
        stride: tf.Tensor | None = None,
    ) -> tf.Tensor:
        assert self.meaning
        kernels = tf.split(self.meaning.gate.kernel.value, len(states))
        gates = tf.add_n([*map(_States.of_tokens, states, kernels)])[:, 0]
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

    def _pooled(self, states: list[_States]) -> tf.Tensor:
        if self.kind == "bilstm":
            return tf.concat([half.maxima() for half in states], axis=1)
        return tf.concat([half.last() for half in states], axis=1)

    def _states(self, rows: tf.RaggedTensor, engine: Engine) -> list[_States]:
        """`rows` have their start and end tokens, so none is empty, which cuDNN would refuse."""
        edges = tf.cast(rows.row_starts() + rows.row_limits() - 1, tf.int32)
        flat = tf.range(tf.size(rows.values))
        layers = recurrent.directions(self.rnn)
        orders = [flat, tf.gather(edges, owners(rows)) - flat][: len(layers)]
        if engine is Engine.KERAS:
            vectors = rows.with_values(self.embedding.lookup(rows.values))
            padded, mask = recurrent.run_padded(self.rnn, vectors)
            both = zip(tf.split(padded[mask], len(layers), axis=1), orders, strict=True)
            return [_States(half, rows.with_values(order), order) for half, order in both]
        cells, (ids, symbols) = [layer.cell for layer in layers], distinct(rows.values)
        vectors = self.embedding.lookup(ids)
        readings = [rows.with_values(tf.gather(symbols, order)) for order in orders]

        def each(run: Callable[..., tuple[tf.Tensor, tf.Tensor]]) -> Callable[[], Any]:
            return lambda: [run(*pair, vectors) for pair in zip(cells, readings, strict=True)]

        shared = each(partial(scan_rows, tuned=engine is Engine.TUNED_SCAN))
        if engine is Engine.SCAN_OR_FUSED:
            found = tf.cond(are_few(rows), each(scan_few_rows), shared)
        else:
            found = shared()
        halves = zip(found, orders, strict=True)
        return [_States(nodes, rows.with_values(paths), order) for (nodes, paths), order in halves]

    def _recurrent_layer(self) -> keras.Layer:
        if self.kind == "bilstm":
            layer = recurrent.lstm(self.hidden_size)
        else:
            layer = recurrent.gru(self.hidden_size, self.gru)
        return (
            layer if self.kind == "uni_gru" else keras.layers.Bidirectional(layer, dtype="float32")
        )
