"""A tuned `Bert` in int8 on ONNX Runtime, which labels texts twice as fast on a CPU."""

import math
from collections.abc import Callable

import numpy as np
import onnxruntime

from fakesent_tf.nn.onnx.graph import FLOAT, Graph, Value
from fakesent_tf.nn.onnx.quantized import int8_product
from fakesent_tf.teachers.bert import MASKED, Bert

_SLOW_FUSION = "SkipLayerNormFusion"  # Its operator would take a third of the time.


def int8_vectors(bert: Bert, pooling: str) -> Callable[[np.ndarray], np.ndarray]:
    """As `bert.vectors`, but not of unit length. A call uses one core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = 1, False
    graph = _Writer(bert).vectors(pooling).model().SerializeToString()
    session = onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=[_SLOW_FUSION]
    )
    # The tables stay outside the graph, since a multilingual one is too large for it.
    words, positions = bert.words.numpy(), bert.positions.numpy()

    def run(ids: np.ndarray) -> np.ndarray:
        inputs = words[np.maximum(ids - 1, 0)] + positions[: ids.shape[1]]
        return session.run(None, {"inputs": inputs, "present": np.float32(ids > 0)})[0]

    return run


class _Writer:
    def __init__(self, bert: Bert) -> None:
        self._bert, self._graph = bert, Graph(bits=8)

    def vectors(self, pooling: str) -> Graph:
        graph, size = self._graph, self._bert.size
        states = self._normed("input_norm", graph.input("inputs", FLOAT, ["batch", "time", size]))
        present = graph.input("present", FLOAT, ["batch", "time"])
        mask = graph.Unsqueeze(graph.Mul(graph.Sub(1.0, present), MASKED), [1, 2])
        for layer in range(self._bert.depth):
            attended = self._dense(f"{layer}.attended", self._attend(layer, states, mask))
            states = self._normed(f"{layer}.attended_norm", graph.Add(states, attended))
            output = self._dense(
                f"{layer}.output", graph.Gelu(self._dense(f"{layer}.wide", states))
            )
            states = self._normed(f"{layer}.output_norm", graph.Add(states, output))
        if pooling == "mean":
            states = graph.MatMul(graph.Unsqueeze(present, [1]), states)
        graph.output("vectors", graph.Gather(states, 0, axis=1), ["batch", size])
        return graph

    def _attend(self, layer: int, states: Value, mask: Value) -> Value:
        graph, width = self._graph, self._bert.size // self._bert.heads

        def heads(part: str, order: list[int]) -> Value:
            split = graph.Reshape(self._dense(f"{layer}.{part}", states), [0, 0, -1, width])
            return graph.Transpose(split, perm=order)

        scores = graph.MatMul(heads("q", [0, 2, 1, 3]), heads("k", [0, 2, 3, 1]))
        shares = graph.Softmax(graph.Add(graph.Div(scores, math.sqrt(width)), mask))
        mixed = graph.MatMul(shares, heads("v", [0, 2, 1, 3]))
        return graph.Reshape(graph.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, -1])

    def _dense(self, name: str, inputs: Value) -> Value:
        kernel, bias = (weight.numpy() for weight in self._bert.layer(name))
        return self._graph.Add(int8_product(self._graph, inputs, kernel), bias)

    def _normed(self, name: str, inputs: Value) -> Value:
        scale, bias = (weight.numpy() for weight in self._bert.layer(name))
        return self._graph.LayerNormalization(inputs, scale, bias, epsilon=self._bert.epsilon)
