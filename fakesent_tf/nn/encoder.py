"""The sentence encoders: BiLSTM with max pooling, and GRUs whose final states are the vector."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.special_tokens import END, START, UNKNOWN
from fakesent_tf.core.storage.migrations import check_options
from fakesent_tf.nn import recurrent
from fakesent_tf.nn.cpu.fused import are_few, scan_few_rows, scan_narrow_lstm
from fakesent_tf.nn.cpu.scan import distinct, scan_rows
from fakesent_tf.nn.embedding import Embedding
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.ragged import between, owners
from fakesent_tf.nn.text.tokenizer import TextOps, Tokenizer, Tokens
from fakesent_tf.nn.text_layer import TextLayer

WIDEST_GATE = 30.0  # Attention scores are clipped to this, so that no exponential overflows.


class States(NamedTuple):
    """One direction's outputs. They stay ungathered, since a GRU needs only the last."""

    values: tf.Tensor  # [states, units]
    paths: tf.RaggedTensor  # Each sentence's states [batch, (time)], in the order of reading.
    order: tf.Tensor  # Where in the flat paths each token of the text comes.

    def of_tokens(self, kernel: tf.Tensor) -> tf.Tensor:
        """Each token's state times `kernel`, in the order of the text [all the tokens, n]."""
        return tf.gather(self.values @ kernel, tf.gather(self.paths.values, self.order))

    def at(self, places: tf.Tensor) -> tf.Tensor:
        """The states [n, units] at these places among all the tokens, in the order of the text."""
        return tf.gather(self.values, tf.gather(self.paths.values, tf.gather(self.order, places)))

    def last(self) -> tf.Tensor:
        return tf.gather(self.values, tf.gather(self.paths.values, self.paths.row_limits() - 1))

    def maxima(self) -> tf.Tensor:
        states = tf.gather(self.values, self.paths.values)
        return tf.math.segment_max(states, owners(self.paths))

    def means(self) -> tf.Tensor:
        return tf.sparse.segment_mean(self.values, self.paths.values, owners(self.paths))


def run_recurrent(
    rnn: keras.Layer,
    lookup: Callable[[tf.Tensor], tf.Tensor],
    rows: tf.RaggedTensor,
    engine: Engine,
) -> list[States]:
    """`rows` have their start and end tokens, so none is empty, which cuDNN would refuse."""
    edges = tf.cast(rows.row_starts() + rows.row_limits() - 1, tf.int32)
    flat = tf.range(tf.size(rows.values))
    layers = recurrent.directions(rnn)
    orders = [flat, tf.gather(edges, owners(rows)) - flat][: len(layers)]
    if engine is Engine.KERAS:
        vectors = rows.with_values(lookup(rows.values))
        padded, mask = recurrent.run_padded(rnn, vectors)
        both = zip(tf.split(padded[mask], len(layers), axis=1), orders, strict=True)
        return [States(half, rows.with_values(order), order) for half, order in both]
    cells, (ids, symbols) = [layer.cell for layer in layers], distinct(rows.values)
    vectors = lookup(ids)
    readings = [rows.with_values(tf.gather(symbols, order)) for order in orders]

    def each(run: Callable[..., tuple[tf.Tensor, tf.Tensor]]) -> Callable[[], Any]:
        return lambda: [run(*pair, vectors) for pair in zip(cells, readings, strict=True)]

    shared = each(partial(scan_rows, tuned=engine is Engine.TUNED_SCAN))
    if engine is Engine.SCAN_OR_FUSED:
        found = tf.cond(are_few(rows), each(scan_few_rows), shared)
    elif engine is Engine.FUSED:
        found = each(scan_narrow_lstm)()
    else:
        found = shared()
    halves = zip(found, orders, strict=True)
    return [States(nodes, rows.with_values(paths), order) for (nodes, paths), order in halves]


def mean_of_known(lookup: Callable[[tf.Tensor], tf.Tensor], rows: tf.RaggedTensor) -> tf.Tensor:
    """The mean vector of each row's known tokens [batch, size], or zeros if it has none."""
    known = rows.values != UNKNOWN
    ids, places = tf.unique(rows.values[known])
    return tf.sparse.segment_mean(
        lookup(ids), places, owners(rows)[known], num_segments=rows.nrows()
    )


@keras.saving.register_keras_serializable("fakesent_tf")
class SentenceEncoder(TextLayer):
    """Strings [batch] to vectors [batch, dim]. Make one with `Model.as_layer`.

    `tokens` has one token a line. It is part of the config, so the layer can be saved, cloned and
    pickled with any model that holds it.

    With `attention`, the vector is the pooled states, and then the weighted mean of the states and
    of the token vectors. The weights are learned, so a few tokens of a long text can decide it.
    """

    teacher_dim: int | None = None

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
        attention: bool = False,
        table_size: int | None = None,
        **layer_options: Any,
    ) -> None:
        super().__init__(**layer_options)
        self.tokens, self.kind, self.gru, self.mean_vectors = tokens, encoder, gru, mean_vectors
        self.hidden_size, self.tune_table, self.mean_states = hidden_size, tune_table, mean_states
        check_options(Tokenizer, tokenizer)
        self.tokenizer = Tokenizer(tokens.split("\n"), **tokenizer)
        self.embedding = Embedding(
            tokens.count("\n") + 1, learned_tokens, embedding_size, tune_table, table_size
        )
        self.rnn = self._recurrent_layer()
        self.rnn.build((None, None, embedding_size))
        self.state_size = hidden_size * len(recurrent.directions(self.rnn))
        self.full_dim = self.state_size * (1 + mean_states) + embedding_size * mean_vectors
        self.attention = None
        if attention:
            self.attention = keras.layers.Dense(1, kernel_initializer="zeros", use_bias=False)
            self.attention.build((None, self.state_size))
            self.full_dim = 2 * self.state_size + embedding_size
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
            "attention": self.attention is not None,
            "table_size": self.embedding.table_size,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        """Format 2 stored a student under this class's name, and its options in any encoder."""
        if config.get("teacher_dim"):
            student = keras.saving.get_registered_object("fakesent_tf>StudentEncoder")
            return student.from_config(config)
        own = config.keys() - {"teacher_dim", "word_mean"}
        return super().from_config({name: config[name] for name in own})

    def initialize(self, random: np.random.Generator) -> None:
        self.embedding.initialize(random)
        recurrent.initialize(self.rnn, random)
        if self.attention is not None:
            self.attention.kernel.assign(tf.zeros(self.attention.kernel.shape))

    def lookup_tables(self) -> list[tf.lookup.StaticHashTable]:
        return [self.tokenizer.table]

    def read(self, texts: tf.Tensor, ops: TextOps) -> list[Tokens]:
        return [self.tokenizer.read(texts, ops)]

    def full_vectors(self, tokens: list[Tokens], engine: Engine) -> tf.Tensor:
        ids = tokens[0].ids
        if self.attention is not None:
            return self.attended(ids, engine)
        states = self.states(between(START, ids, END), engine)
        parts = [self.pooled(states)]
        if self.mean_states:
            parts.append(tf.concat([half.means() for half in states], axis=1))
        if self.mean_vectors:
            parts.append(self.mean_of_tokens(ids))
        if len(parts) == 1:
            return parts[0]
        return tf.concat([tf.math.l2_normalize(part, axis=1) for part in parts], axis=1)

    def attended(self, tokens: tf.RaggedTensor, engine: Engine) -> tf.Tensor:
        """Ids [batch, (time)] to the vectors of an encoder that has `attention`."""
        assert self.attention is not None
        if engine is Engine.TUNED_SCAN and self.kind == "bilstm":
            engine = Engine.FUSED
        rows = between(START, tokens, END)
        states, row_of = self.states(rows, engine), owners(rows)
        ids, places = tf.unique(rows.values)
        every = tf.range(tf.size(places))
        outputs = tf.concat([half.at(every) for half in states], axis=1)
        weights = tf.exp(tf.clip_by_value(self.attention(outputs), -WIDEST_GATE, WIDEST_GATE))
        values = tf.concat([outputs, tf.gather(self.embedding.lookup(ids), places)], axis=1)
        means = tf.math.segment_sum(weights * values, row_of) / tf.math.segment_sum(weights, row_of)
        return tf.concat([self.pooled(states), means], axis=1)

    def mean_of_tokens(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        return mean_of_known(self.embedding.lookup, tokens)

    def encode_tokens(self, tokens: tf.RaggedTensor, engine: Engine) -> tf.Tensor:
        """Ids [batch, (time)] to what the objectives see [batch, state size]."""
        return self.pooled(self.states(between(START, tokens, END), engine))

    def pooled(self, states: list[States]) -> tf.Tensor:
        if self.kind == "bilstm":
            return tf.concat([half.maxima() for half in states], axis=1)
        return tf.concat([half.last() for half in states], axis=1)

    def states(self, rows: tf.RaggedTensor, engine: Engine) -> list[States]:
        return run_recurrent(self.rnn, self.embedding.lookup, rows, engine)

    def _recurrent_layer(self) -> keras.Layer:
        if self.kind == "bilstm":
            return recurrent.Bidirectional(partial(recurrent.lstm, self.hidden_size))
        gru = partial(recurrent.gru, self.hidden_size, self.gru)
        return gru() if self.kind == "uni_gru" else recurrent.Bidirectional(gru)
