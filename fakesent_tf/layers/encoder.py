"""The sentence encoders: BiLSTM with max pooling, and GRUs whose final states are the vector."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.layers import recurrent
from fakesent_tf.layers.cpu.prefix_tree import prefix_tree
from fakesent_tf.layers.cpu.scan import distinct, project, scan
from fakesent_tf.layers.embedding import Embedding
from fakesent_tf.layers.recurrent import Engine
from fakesent_tf.layers.text_layer import TextLayer
from fakesent_tf.storage.versions import check_options
from fakesent_tf.text.tokenizer import END, START, UNKNOWN, Tokenizer, Tokens


class _States(NamedTuple):
    """One direction's outputs. They stay ungathered, since a GRU needs only the last."""

    values: tf.Tensor  # [states, units]
    paths: tf.RaggedTensor  # Each sentence's states [batch, (time)], in the order of reading.

    def last(self) -> tf.Tensor:
        return tf.gather(self.values, tf.gather(self.paths.values, self.paths.row_limits() - 1))

    def reduce(self, by_segment: Callable[..., tf.Tensor]) -> tf.Tensor:
        return by_segment(tf.gather(self.values, self.paths.values), self.paths.value_rowids())


@keras.saving.register_keras_serializable("fakesent_tf")
class SentenceEncoder(TextLayer):
    """Strings [batch] to vectors [batch, dim]. Make one with `Model.as_layer`.

    `tokens` has one token a line. It is part of the config, so the layer can be saved, cloned and
    pickled with any model that holds it.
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
        }

    def initialize(self, random: np.random.Generator) -> None:
        self.embedding.initialize(random)
        recurrent.initialize(self.rnn, random)

    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        return [self.tokenizer.table]

    def read(self, texts: tf.Tensor) -> list[Tokens]:
        return [self.tokenizer.read(texts)]

    def full_vectors(self, tokens: list[Tokens], engine: Engine) -> tf.Tensor:
        ids = tokens[0].ids
        states = self._states(ids, engine)
        parts = [self._pooled(states)]
        if self.mean_states:
            parts.append(tf.concat([half.reduce(tf.math.segment_mean) for half in states], axis=1))
        if self.mean_vectors:
            parts.append(self.mean_of_tokens(ids))
        if len(parts) == 1:
            return parts[0]
        return tf.concat([tf.math.l2_normalize(part, axis=1) for part in parts], axis=1)

    def mean_of_tokens(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        """The mean vector of the known tokens [batch, embedding size]; zeros if there is none."""
        known = tokens.values != UNKNOWN
        ids, places = tf.unique(tokens.values[known])
        return tf.sparse.segment_mean(
            self.embedding.lookup(ids),
            places,
            tokens.value_rowids()[known],
            num_segments=tokens.nrows(),
        )

    def encode_tokens(self, tokens: tf.RaggedTensor, engine: Engine) -> tf.Tensor:
        """Ids [batch, (time)] to what the objectives see [batch, state size]."""
        return self._pooled(self._states(tokens, engine))

    def _pooled(self, states: list[_States]) -> tf.Tensor:
        if self.kind == "bilstm":
            return tf.concat([half.reduce(tf.math.segment_max) for half in states], axis=1)
        return tf.concat([half.last() for half in states], axis=1)

    def _states(self, tokens: tf.RaggedTensor, engine: Engine) -> list[_States]:
        rows = between(START, tokens, END)  # So no row is empty, which cuDNN would refuse.
        edges = tf.cast(rows.row_starts() + rows.row_limits() - 1, tf.int32)
        flat = tf.range(tf.size(rows.values))
        layers = recurrent.directions(self.rnn)
        orders = [flat, tf.gather(edges, rows.value_rowids()) - flat][: len(layers)]
        if engine is Engine.KERAS:
            vectors = rows.with_values(self.embedding.lookup(rows.values))
            padded, mask = recurrent.run_padded(self.rnn, vectors)
            halves = zip(tf.split(padded[mask], len(layers), axis=1), orders, strict=True)
            return [_States(half, rows.with_values(order)) for half, order in halves]
        ids, symbols = distinct(rows.values)
        vectors, states = self.embedding.lookup(ids), []
        for layer, order in zip(layers, orders, strict=True):
            tree = prefix_tree(rows.with_values(tf.gather(symbols, order)))
            projections = project(vectors, layer.cell.kernel.value, layer.cell)
            nodes = scan(layer.cell, projections, tree, engine is Engine.TUNED_SCAN)
            states.append(_States(nodes, rows.with_values(tree.paths)))
        return states

    def _recurrent_layer(self) -> keras.Layer:
        if self.kind == "bilstm":
            layer = recurrent.lstm(self.hidden_size)
        else:
            layer = recurrent.gru(self.hidden_size, self.gru)
        return (
            layer if self.kind == "uni_gru" else keras.layers.Bidirectional(layer, dtype="float32")
        )


def between(first: int | None, rows: tf.RaggedTensor, last: int | None) -> tf.RaggedTensor:
    """Adds an id before and an id after each row, in far fewer ops than a ragged `tf.concat`."""
    before, added = int(first is not None), (first is not None) + (last is not None)
    old_splits = tf.cast(rows.row_splits, tf.int32)
    splits = old_splits + added * tf.range(tf.size(old_splits))
    moved = tf.range(tf.size(rows.values)) + added * tf.cast(rows.value_rowids(), tf.int32) + before
    places, ids = [moved], [rows.values]
    for token, edges in (first, splits[:-1]), (last, splits[1:] - 1):
        if token is not None:
            places.append(edges)
            ids.append(tf.fill(tf.shape(edges), token))
    return tf.RaggedTensor.from_row_splits(tf.dynamic_stitch(places, ids), splits, validate=False)
