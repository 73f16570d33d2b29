"""A sentence encoder, from padded token ids to its vectors.

Every mean is then given a fixed length, so a sum stands in for it.
"""

import functools
from typing import NamedTuple

import numpy as np

from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.inference.light_inputs import TOKENS, WORDS, input_name, mask_name
from fakesent_tf.nn import recurrent
from fakesent_tf.nn.encoder import WIDEST_GATE, SentenceEncoder
from fakesent_tf.nn.meaning import INPUT_SCALE, OUTPUT_SCALE, Meaning
from fakesent_tf.nn.onnx.graph import FLOAT, INT64, Graph, Value
from fakesent_tf.nn.onnx.quantized import Rows, lookup, matrix
from fakesent_tf.nn.onnx.recurrence import all_states, gru_states, lstm_states
from fakesent_tf.nn.onnx.word_ids import word_ids
from fakesent_tf.nn.student import STATES_LENGTH, TOKENS_LENGTH, WORDS_LENGTH, StudentEncoder

# The meaning's table reaches the vector as it is, while the LSTM smooths the other's rounding.
_MEANING_BITS = 5


class Encoded(NamedTuple):
    """What an encoder makes of a batch."""

    vectors: Value  # [batch, full dim]
    pooled: Value  # What the objectives see [batch, state size].
    text: "Text"
    reading: "Reading | None" = None  # A narrow encoder has none.
    meaning: Value | None = None  # A student's [batch, teacher dim].


def encode(graph: Graph, encoder: SentenceEncoder, part: int = 0) -> Encoded:
    """Adds the encoder and its inputs. `part` is its place in a combined model."""
    text = Text(graph, input_name(TOKENS, part))
    if encoder.attention is not None:
        return _narrow(graph, encoder, text)
    reading = Reading(graph, encoder, text)
    if isinstance(encoder, StudentEncoder):
        return _student(graph, encoder, text, reading, part)
    parts = [reading.pooled]
    if encoder.mean_states:
        parts.append(reading.sum_of_states())
    if encoder.mean_vectors:
        parts.append(reading.rows.weighted_sums(reading.tokens.slots, reading.tokens.is_text()))
    if len(parts) == 1:
        return Encoded(reading.pooled, reading.pooled, text, reading)
    vectors = graph.Concat(*(unit_length(graph, values) for values in parts), axis=1)
    return Encoded(vectors, reading.pooled, text, reading)


def unit_length(graph: Graph, vectors: Value) -> Value:
    """A row of zeros stays as it is."""
    return graph.LpNormalization(vectors, axis=1)


class Text:
    """An input's `ids`, 1 where one is `present` [batch, time], and each row's length."""

    def __init__(self, graph: Graph, name: str) -> None:
        shape = ["batch", f"{name}_width"]
        ids, mask = graph.input(name, INT64, shape), graph.input(mask_name(name), INT64, shape)
        self.ids, self.present = graph.Mul(ids, mask), graph.Cast(mask, to=FLOAT)
        self.lengths = graph.ReduceSum(mask, [1], keepdims=0)


class _Tokens:
    """Ids [batch, time], as the `distinct` ones [n] and each token's place among those."""

    def __init__(self, graph: Graph, ids: Value) -> None:
        self._graph, self._ids = graph, ids
        self.distinct, _, places = graph.Unique(ids, results=3)
        self.slots = graph.Reshape(places, graph.Shape(ids), allowzero=1)

    def is_text(self) -> Value:
        """1 for a known token of the text itself, and else 0 [batch, time]."""
        graph = self._graph
        return graph.Cast(graph.GreaterOrEqual(self._ids, len(SPECIAL_TOKENS)), to=FLOAT)

    def repeats(self) -> Value:
        """How often each token occurs in its own row [batch, time]."""
        graph = self._graph
        same = graph.Equal(graph.Unsqueeze(self._ids, [1]), graph.Unsqueeze(self._ids, [2]))
        return graph.ReduceSum(graph.Cast(same, to=FLOAT), [2], keepdims=0)


class Reading:
    """The recurrent layer's pass over a batch."""

    def __init__(self, graph: Graph, encoder: SentenceEncoder, text: Text) -> None:
        self._graph, self.lengths, self.present = graph, text.lengths, text.present
        self.tokens = _Tokens(graph, text.ids)

        self._cells = cells = [layer.cell for layer in recurrent.directions(encoder.rnn)]
        kernels = np.hstack([cell.kernel.numpy() for cell in cells])
        self.rows = Rows(
            graph, encoder.embedding.all_vectors(), self.tokens.distinct, reader=kernels
        )

        # States are [time, batch, state size], with each direction's in its own order of reading.
        orders = [graph.Transpose(self.tokens.slots)]
        if len(cells) == 2:
            orders.append(graph.ReverseSequence(orders[0], self.lengths))
        if encoder.kind == "bilstm":
            self._states = lstm_states(graph, cells, self.rows, orders)
            self.pooled = graph.ReduceMax(self._by_unit, [2], keepdims=0)
        else:
            self._states = gru_states(graph, cells, self.rows, orders)
            self.pooled = self.last_states()

    def last_states(self) -> Value:
        graph = self._graph
        places = graph.Sub(self.lengths, 1), graph.Range(0, graph.Size(self.lengths), 1)
        pairs = graph.Concat(*(graph.Unsqueeze(place, [1]) for place in places), axis=1)
        return graph.GatherND(self._states, pairs)

    def sum_of_states(self) -> Value:
        graph = self._graph
        return graph.Squeeze(graph.MatMul(self._by_unit, graph.Unsqueeze(self.present, [2])), [2])

    def of_tokens(self, kernel: np.ndarray) -> Value:
        """Each token's state times a kernel [state size, 1], in the text's order [batch, time]."""
        graph = self._graph
        if len(self._cells) == 1:
            sums = graph.MatMul(self._states, kernel)
        else:
            halves = graph.MatMul(self._states, kernel * np.eye(2).repeat(len(kernel) // 2, axis=0))
            ahead, back = graph.Split(halves, axis=2, num_outputs=2, results=2)
            sums = graph.Add(ahead, graph.ReverseSequence(back, self.lengths))
        return graph.Transpose(graph.Squeeze(sums, [2]))

    @functools.cached_property
    def _by_unit(self) -> Value:
        """[batch, state size, time], which is quicker to pool. Padding sinks below every state."""
        graph = self._graph
        drops = graph.Transpose(graph.Mul(graph.Sub(self.present, 1.0), 2.0))
        return graph.Transpose(graph.Add(self._states, graph.Unsqueeze(drops, [2])), perm=[1, 2, 0])


def _narrow(graph: Graph, encoder: SentenceEncoder, text: Text) -> Encoded:
    """With so little arithmetic, the number of operators sets the time, so this has few.

    A runtime unpacks the whole table once, as it loads.
    """
    assert encoder.attention is not None
    table = encoder.embedding.all_vectors()
    unpacked = lookup(graph, table, graph.Range(0, len(table), 1))
    vectors = graph.Gather(unpacked, graph.Transpose(text.ids))
    cells = [layer.cell for layer in recurrent.directions(encoder.rnn)]
    states, last = all_states(graph, cells, vectors, text.lengths)
    states = graph.Reshape(graph.Transpose(states, perm=[2, 0, 1, 3]), [0, 0, encoder.state_size])
    drops = graph.Unsqueeze(graph.Log(text.present), [2])  # Padding sinks to minus infinity.
    if encoder.kind == "bilstm":
        pooled = graph.ReduceMax(graph.Add(states, drops), [1], keepdims=0)
    else:
        pooled = graph.Flatten(graph.Transpose(last, perm=[1, 0, 2]))
    gates = graph.MatMul(states, encoder.attention.kernel.numpy())
    gates = graph.Add(graph.Clip(gates, -WIDEST_GATE, WIDEST_GATE), drops)
    weights = graph.Softmax(graph.Reshape(gates, [0, 1, -1]))
    means = (graph.MatMul(weights, x) for x in (states, graph.Gather(unpacked, text.ids)))
    vectors = graph.Concat(pooled, *map(graph.Flatten, means), axis=1)
    return Encoded(vectors, pooled, text)


def _student(
    graph: Graph, encoder: StudentEncoder, text: Text, reading: Reading, part: int
) -> Encoded:
    repeats = reading.tokens.repeats()  # A token that repeats counts once.
    parts = [(reading.pooled, STATES_LENGTH)]
    if encoder.mean_states:
        parts.append((reading.sum_of_states(), STATES_LENGTH))
    if encoder.kind == "bilstm":
        parts.append((reading.last_states(), STATES_LENGTH))
    if encoder.mean_vectors:
        weights = graph.Div(reading.tokens.is_text(), repeats)
        parts.append((reading.rows.weighted_sums(reading.tokens.slots, weights), TOKENS_LENGTH))
    if mean := encoder.word_mean:
        ids = word_ids(graph, input_name(WORDS, part), mean, encoder.tokenizer.max_tokens)
        words = _Tokens(graph, ids)
        rows = Rows(graph, mean.table.numpy(), words.distinct)
        parts.append((rows.weighted_sums(words.slots, words.is_text()), WORDS_LENGTH))
    meaning = _meaning(graph, encoder.meaning, reading, repeats)
    scaled = [graph.Mul(unit_length(graph, values), length) for values, length in parts]
    vectors = graph.Concat(meaning, *scaled, axis=1)
    return Encoded(vectors, reading.pooled, text, reading, meaning)


def _meaning(graph: Graph, layer: Meaning, reading: Reading, repeats: Value) -> Value:
    kernel, bias = layer.gate.get_weights()
    gates = graph.Sigmoid(graph.Add(reading.of_tokens(kernel), bias))
    weights = graph.Div(graph.Mul(gates, reading.present), repeats)
    rows = Rows(graph, layer.table.numpy(), reading.tokens.distinct, _MEANING_BITS)
    bag = unit_length(graph, rows.weighted_sums(reading.tokens.slots, weights))

    kernel, bias = layer.hidden.get_weights()
    hidden = graph.Relu(graph.Gemm(bag, matrix(graph, INPUT_SCALE * kernel), bias))
    kernel, bias = (OUTPUT_SCALE * weight for weight in layer.correction.get_weights())
    change = graph.Gemm(graph.Concat(hidden, reading.pooled, axis=1), matrix(graph, kernel), bias)
    return unit_length(graph, graph.Add(bag, change))
