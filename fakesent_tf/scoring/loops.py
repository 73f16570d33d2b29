"""Lowers the score of a text that says one phrase over and over.

A detector finds each copy of the phrase fluent, and has no way to count them. So the graph counts
the pairs of tokens that also stand one, two and three periods earlier, for each period. Pairs are
compared, since the commas of a long list would match as single tokens.
"""

import numpy as np
import tensorflow as tf

from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.nn.onnx.encoding import Reading
from fakesent_tf.nn.onnx.graph import FLOAT, Graph, Value

_PERIODS = np.arange(1, 37)  # In tokens. Four copies of a longer phrase hardly fit in 128.
_EARLIER_COPIES = 3  # People do say a thing three times.
_REACH = int(_EARLIER_COPIES * _PERIODS[-1])
_HARMLESS, _FATAL = 4.0, 8.0  # Between these counts of pairs, the score falls to 0.
_PAIR = 2**31  # More than any token's id.


def factors(ids: tf.RaggedTensor) -> tf.Tensor:
    """What to multiply each text's score by [batch], from 1 down to 0."""
    padded = tf.pad(tf.cast(ids.to_tensor(), tf.int64), [[0, 0], [_REACH + 1, 0]])
    pairs = padded[:, 1:] * _PAIR + padded[:, :-1]
    places = tf.range(_REACH, tf.shape(pairs)[1])
    loops = padded[:, None, _REACH + 1 :] >= len(SPECIAL_TOKENS)
    for copy in range(1, _EARLIER_COPIES + 1):
        earlier = tf.gather(pairs, places - copy * _PERIODS[:, None], axis=1)
        loops &= earlier == pairs[:, None, _REACH:]  # [batch, periods, time]
    counts = tf.reduce_max(tf.reduce_sum(tf.cast(loops, tf.float32), axis=2), axis=1)
    return tf.clip_by_value((_FATAL - counts) / (_FATAL - _HARMLESS), 0.0, 1.0)


def light_factors(graph: Graph, reading: Reading) -> Value:
    """The same in an ONNX graph."""
    last = np.iinfo(np.int64).max
    padded = graph.Pad(graph.Add(reading.tokens.slots, 1), [0, _REACH + 1, 0, 0])
    firsts, seconds = graph.Slice(padded, [0], [-1], [1]), graph.Slice(padded, [1], [last], [1])
    pairs = graph.Add(graph.Mul(seconds, _PAIR), firsts)
    places = graph.Range(_REACH, graph.Gather(graph.Shape(pairs), 1), 1)
    own = graph.Unsqueeze(graph.Slice(pairs, [_REACH], [last], [1]), [1])
    loops = graph.Unsqueeze(reading.tokens.is_text(), [1])
    for copy in range(1, _EARLIER_COPIES + 1):
        earlier = graph.Gather(pairs, graph.Sub(places, copy * _PERIODS[:, None]), axis=1)
        loops = graph.Mul(loops, graph.Cast(graph.Equal(earlier, own), to=FLOAT))
    counts = graph.ReduceMax(graph.ReduceSum(loops, [2], keepdims=0), [1], keepdims=0)
    return graph.Clip(graph.Div(graph.Sub(_FATAL, counts), _FATAL - _HARMLESS), 0.0, 1.0)
