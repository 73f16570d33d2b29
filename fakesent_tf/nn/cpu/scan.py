"""The fast recurrence for CPUs and exports: a cell run over a prefix tree, in plain ops."""

from typing import Any

import keras
import tensorflow as tf

from fakesent_tf.nn.cpu.cells import Cell, JoinedLstm, Tensors, Times, equations, with_biases
from fakesent_tf.nn.cpu.prefix_tree import PrefixTree, growing_array, prefix_tree

# oneDNN compiles a kernel for each new shape of product, so row counts are rounded up to these.
_SYMBOL_MULTIPLE, _NODE_MULTIPLE = 32, 128


def distinct(ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`tf.unique`, with some zeros after the values."""
    values, places = tf.unique(ids)
    return tf.pad(values, [[0, -tf.size(values) % _SYMBOL_MULTIPLE]]), places


def multiplier(matrices: Tensors, dtype: str) -> Times:
    """Multiplies by the transposes of `matrices`: the layout that CPU kernels pack fastest."""
    matrices = [tf.cast(matrix, dtype) for matrix in matrices]
    return lambda gate, rows: tf.cast(
        tf.matmul(tf.cast(rows, dtype), matrices[gate], transpose_b=True), tf.float32
    )


def by_gate(kernel: tf.Tensor, cell: keras.Layer) -> Times:
    """Multiplies by each gate's columns of `kernel` [inputs, gates * units]."""
    gates = len(equations(cell).operand_of_gate)
    return multiplier(tf.split(tf.transpose(kernel), gates), cell.compute_dtype)


def project(rows: tf.Tensor, kernel: tf.Tensor, cell: keras.Layer) -> Tensors:
    """`rows` [n, inputs] times `kernel`, as one [n, units] for each gate."""
    times = by_gate(kernel, cell)
    return [times(gate, rows) for gate in range(len(equations(cell).operand_of_gate))]


def scan_rows(
    cell: keras.Layer, rows: tf.RaggedTensor, vectors: tf.Tensor, tuned: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """States [n, units], and the number of each position's state. `rows` number the `vectors`."""
    tree = prefix_tree(rows)
    if isinstance(cell, keras.layers.LSTMCell) and not tuned:
        kernels = [tf.transpose(kernel.value) for kernel in (cell.recurrent_kernel, cell.kernel)]
        times = multiplier(kernels, cell.compute_dtype)
        inputs = [times(1, vectors) + cell.bias.value]
        return _forward(JoinedLstm(), times, cell.units, inputs, tree, record=False)[0], tree.paths
    return scan(cell, project(vectors, cell.kernel.value, cell), tree, tuned), tree.paths


def scan(cell: keras.Layer, projections: Tensors, tree: PrefixTree, tuned: bool) -> tf.Tensor:
    """The output at each node [nodes, units]. `projections` have a row for each symbol.

    `tuned` swaps TensorFlow's gradient for a faster one, which a SavedModel can't hold.
    """
    inputs, kernel = with_biases(cell, projections), tf.identity(cell.recurrent_kernel.value)
    math, units = equations(cell), cell.units
    if not tuned:
        return _forward(math, by_gate(kernel, cell), units, inputs, tree, record=False)[0]

    @tf.custom_gradient
    def run(kernel: tf.Tensor, *inputs: tf.Tensor) -> tuple[tf.Tensor, Any]:
        outputs, operands, memo = _forward(math, by_gate(kernel, cell), units, inputs, tree, True)

        def gradient(d_outputs: tf.Tensor) -> list[tf.Tensor]:
            d_nodes = _backward(cell, d_outputs, kernel, tree, operands, memo, len(inputs))
            nodes, rows = tf.size(tree.symbols), tf.shape(inputs[0])[0]
            d_inputs = [
                tf.math.unsorted_segment_sum(d[:nodes], tree.symbols, rows) for d in d_nodes
            ]
            return [_kernel_gradient(cell, tree, operands, d_nodes), *d_inputs]

        return outputs, gradient

    return run(kernel, *inputs)


def _forward(
    math: Cell, times: Times, units: int, inputs: Tensors, tree: PrefixTree, record: bool
) -> tuple[tf.Tensor, list[tf.TensorArray], list[tf.TensorArray]]:
    """The outputs, and if `record` is set, each level's operands and memo."""
    root = [tf.zeros([1, units])] * math.states
    operand_count, memo_count = (len(set(math.operand_of_gate)), math.memos) if record else (0, 0)

    def advance(level: tf.Tensor, state: Tensors, arrays: list[tf.TensorArray]) -> tuple:
        symbols, parents = tree.level(tree.symbols, level), tree.level(tree.parents, level)
        step = math.forward(
            [tf.gather(table, symbols) for table in inputs],
            [tf.gather(part, parents) for part in state],
            times,
        )
        kept = zip(arrays, [step.state[0], *step.operands, *step.memo], strict=record)
        return level + 1, list(step.state), [array.write(level, value) for array, value in kept]

    arrays = [
        growing_array(tf.float32, tree.depth, units),
        *_arrays(operand_count + memo_count, tree, units),
    ]
    rows = tf.TensorShape([None, units])
    _, _, (outputs, *arrays) = tf.while_loop(
        lambda level, *_: level < tree.depth,
        advance,
        (0, root, arrays),
        shape_invariants=(tf.TensorShape([]), [rows] * math.states, [None] * len(arrays)),
    )
    return outputs.concat(), arrays[:operand_count], arrays[operand_count:]


def _backward(
    cell: keras.Layer,
    d_outputs: tf.Tensor,
    kernel: tf.Tensor,
    tree: PrefixTree,
    operands: list[tf.TensorArray],
    memo: list[tf.TensorArray],
    input_count: int,
) -> Tensors:
    """The gradient of each input at each node [rounded nodes, units]."""
    math, d_outputs = equations(cell), tf.convert_to_tensor(d_outputs)
    times = multiplier(tf.split(kernel, len(math.operand_of_gate), axis=1), cell.compute_dtype)
    sizes = tf.concat([[1], tree.splits[1:] - tree.splits[:-1]], axis=0)  # The root comes first.

    def retreat(level: tf.Tensor, d_state: Tensors, arrays: list[tf.TensorArray]) -> tuple:
        d_inputs, d_earlier = math.backward(
            [d_state[0] + tree.level(d_outputs, level), *d_state[1:]],
            [array.read(level) for array in operands],
            [array.read(level) for array in memo],
            times,
        )
        parents = tree.level(tree.parents, level)
        return (
            level - 1,
            [tf.math.unsorted_segment_sum(d, parents, sizes[level]) for d in d_earlier],
            [array.write(level, d) for array, d in zip(arrays, d_inputs, strict=True)],
        )

    leaves = [tf.zeros([sizes[-1], cell.units])] * math.states
    *_, arrays = tf.while_loop(
        lambda level, *_: level >= 0,
        retreat,
        (tree.depth - 1, leaves, _arrays(input_count, tree, cell.units)),
    )
    return [_rounded(array, tree, cell.units) for array in arrays]


def _kernel_gradient(
    cell: keras.Layer, tree: PrefixTree, operands: list[tf.TensorArray], d_nodes: Tensors
) -> tf.Tensor:
    """One large product a gate, in place of a small one and a sum at every step."""
    columns = [tf.cast(_rounded(part, tree, cell.units), cell.compute_dtype) for part in operands]
    gates = [
        tf.matmul(columns[operand], tf.cast(d, cell.compute_dtype), transpose_a=True)
        for operand, d in zip(equations(cell).operand_of_gate, d_nodes, strict=False)
    ]
    return tf.cast(tf.concat(gates, axis=1), tf.float32)


def _arrays(count: int, tree: PrefixTree, units: int) -> list[tf.TensorArray]:
    """Each has a place for every level, and one for the zeros of `_rounded`."""
    return [growing_array(tf.float32, tree.depth + 1, units) for _ in range(count)]


def _rounded(levels: tf.TensorArray, tree: PrefixTree, units: int) -> tf.Tensor:
    zeros = tf.zeros([-tf.size(tree.symbols) % _NODE_MULTIPLE, units])
    return levels.write(tree.depth, zeros).concat()
