"""The conditional GRU, which reads the sentence vector beside the previous token at every step."""

from collections.abc import Callable

import keras
import tensorflow as tf

from fakesent_tf.core.special_tokens import END, START
from fakesent_tf.nn import recurrent
from fakesent_tf.nn.cpu.cells import Tensors, equations, with_biases
from fakesent_tf.nn.cpu.prefix_tree import prefix_tree
from fakesent_tf.nn.cpu.scan import by_gate, distinct, project, scan
from fakesent_tf.nn.embedding import Embedding
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.ragged import owners


class ConditionalGru(keras.Layer):
    """A plain GRU on [token vector; sentence vector], so that cuDNN can run it."""

    def __init__(self, embedding_size: int, units: int, gru: str) -> None:
        super().__init__(dtype="float32")
        self.embedding_size = embedding_size
        self.rnn = recurrent.gru(units, gru)
        self.rnn.build((None, None, embedding_size + units))
        self.built = True

    def states(
        self, embedding: Embedding, previous: tf.RaggedTensor, contexts: tf.Tensor, engine: Engine
    ) -> tf.Tensor:
        """Teacher forcing: ids [batch, (time)] and vectors [batch, units] to [positions, units]."""
        row_of, cell = owners(previous), self.rnn.cell
        if engine is Engine.KERAS:
            flat = tf.concat([embedding.lookup(previous.values), tf.gather(contexts, row_of)], 1)
            return tf.boolean_mask(*recurrent.run_padded(self.rnn, previous.with_values(flat)))
        # Each distinct token and each sentence vector is projected once, outside the loop.
        ids, places = distinct(previous.values)
        token_kernel, context_kernel = self._kernels()
        pairs = zip(
            project(embedding.lookup(ids), token_kernel, cell),
            project(contexts, context_kernel, cell),
            strict=True,
        )
        inputs = [tf.gather(token, places) + tf.gather(context, row_of) for token, context in pairs]
        tree = prefix_tree(previous.with_values(tf.range(tf.size(places))))
        return tf.gather(scan(cell, inputs, tree, engine is Engine.TUNED_SCAN), tree.paths)

    def greedy(
        self,
        embedding: Embedding,
        contexts: tf.Tensor,
        likeliest: Callable[[tf.Tensor], tf.Tensor],
        max_tokens: int,
    ) -> tf.Tensor:
        """Ids [batch, time], padded with the end token. `likeliest` maps states to ids."""
        cell = self.rnn.cell
        token_kernel, context_kernel = self._kernels()
        fixed = project(contexts, context_kernel, cell)
        read, recall = by_gate(token_kernel, cell), by_gate(cell.recurrent_kernel.value, cell)

        def advance(ids: tf.Tensor, state: Tensors) -> tuple[tf.Tensor, Tensors]:
            vectors = embedding.lookup(ids[:, -1])
            inputs = with_biases(cell, [read(gate, vectors) + x for gate, x in enumerate(fixed)])
            state = list(equations(cell).forward(inputs, state, recall).state)
            chosen = tf.where(ids[:, -1] == END, END, likeliest(state[0]))
            return tf.concat([ids, chosen[:, None]], axis=1), state

        ids, _ = tf.while_loop(
            lambda ids, _: tf.reduce_any(ids[:, -1] != END),
            advance,
            (tf.fill([tf.shape(contexts)[0], 1], START), [tf.zeros_like(contexts)]),
            shape_invariants=(tf.TensorShape([None, None]), [tf.TensorShape([None, cell.units])]),
            maximum_iterations=max_tokens,
        )
        return ids[:, 1:]

    def _kernels(self) -> Tensors:
        cell = self.rnn.cell
        return tf.split(cell.kernel.value, [self.embedding_size, cell.units])
