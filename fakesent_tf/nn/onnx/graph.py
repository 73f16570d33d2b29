"""Writes an ONNX graph as ordinary statements, one operator a call."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, _ML_OPSET, _IR_VERSION = 21, 4, 10  # Those of ONNX Runtime 1.18.
FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64

Value = str  # The name of a tensor in the graph.
Shape = Sequence[int | str]


class Graph:
    """Each standard operator is a method, which takes values and gives its result.

    Numbers, lists and arrays become constants, in float32 or int64 unless they are NumPy's.
    Keywords are the operator's attributes, but for `results`, which asks for several.

    >>> graph = Graph(bits=8)
    >>> doubled = graph.Mul(graph.input("x", FLOAT, ["batch"]), 2.0)
    >>> graph.output("y", doubled, ["batch"])

    Args:
      bits: For each number of a table: 4, 5, 8 or 32. Below 32, a layer's matrix gets 8.
    """

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.inputs: dict[str, onnx.ValueInfoProto] = {}
        self._switches: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._numbers = itertools.count()

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        if not onnx.defs.has(operator):
            raise AttributeError(f"ONNX has no operator {operator}")
        return functools.partial(self.node, operator)

    def node(self, operator: str, *inputs: Any, results: int = 1, **attributes: Any) -> Any:
        """An input of None is left out. `domain="ai.onnx.ml"` reaches that set's operators."""
        names = [self._value(given) for given in inputs]
        outputs = [self._name(operator) for _ in range(results)]
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[0] if results == 1 else outputs

    def constant(self, value: Any) -> Value:
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        self._constants.append(numpy_helper.from_array(array, self._name("constant")))
        return self._constants[-1].name

    def places(self, mask: Value) -> Value:
        """Where a mask [n] is true."""
        return self.Reshape(self.NonZero(mask), [-1])

    def input(self, name: str, kind: int, shape: Shape) -> Value:
        self.inputs[name] = helper.make_tensor_value_info(name, kind, shape)
        return name

    def switch(self, name: str) -> Value:
        """An input that is true unless a caller gives it."""
        self._constants.append(numpy_helper.from_array(np.array(True), name))
        self._switches.append(helper.make_tensor_value_info(name, onnx.TensorProto.BOOL, []))
        return name

    def output(self, name: str, value: Value, shape: Shape) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, FLOAT, shape))

    def body(
        self, build: Callable[..., Sequence[Value]], *kinds: int, gives: int = FLOAT
    ) -> onnx.GraphProto:
        """The inner graph of an If or a Scan, with an input of each kind."""
        outer, self._nodes = self._nodes, []
        inputs = [helper.make_tensor_value_info(self._name("input"), kind, None) for kind in kinds]
        results = build(*(value.name for value in inputs))
        outputs = [helper.make_tensor_value_info(name, gives, None) for name in results]
        inner, self._nodes = self._nodes, outer
        return helper.make_graph(inner, self._name("body"), inputs, outputs)

    def model(self) -> onnx.ModelProto:
        inputs = [*self.inputs.values(), *self._switches]
        graph = helper.make_graph(self._nodes, "light", inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain for node in self._nodes):
            opsets.append(helper.make_opsetid("ai.onnx.ml", _ML_OPSET))
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="fakesent-tf"
        )

    def _value(self, given: Any) -> Value:
        if given is None:
            return ""
        return given if isinstance(given, str) else self.constant(given)

    def _name(self, stem: str) -> Value:
        return f"{stem}_{next(self._numbers)}"
