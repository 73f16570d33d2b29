"""Teaches a student's meaning table to find a passage from a question, or from a span of it.

The rest of the student stays as it is. So its recurrent layer reads each text only once, and a span
keeps the gates that it had in its passage.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fakesent_tf.core.arrays import batched
from fakesent_tf.core.messages import Progress, duration
from fakesent_tf.core.special_tokens import END, START
from fakesent_tf.distill.pairs import Pairs
from fakesent_tf.nn.meaning import Meaning
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.student import StudentEncoder
from fakesent_tf.nn.text.ragged import between
from fakesent_tf.papers.contrastive import pick

_SPANS_A_STEP, _QUESTIONS_A_STEP = 512, 256
_SHORTEST_SPAN, _LONGEST_SPAN = 4, 19  # tokens
_SPANS_A_PASSAGE, _TURNS_A_QUESTION, _FEWEST_STEPS = 10, 12, 120
_TEMPERATURE = 1 / 15
_LEARNING_RATE = 0.035
_CHUNK = 512


class Reading(NamedTuple):
    """What the recurrent layer makes of texts, end to end."""

    ids: tf.Tensor  # [all the tokens], with each text's start and end
    gates: tf.Tensor  # [all the tokens]
    lengths: tf.Tensor  # [texts], without the start and the end
    pooled: tf.Tensor  # [texts, state size]

    def meanings(
        self, layer: Meaning, rows: tf.Tensor, skipped: tf.Tensor, lengths: tf.Tensor
    ) -> tf.Tensor:
        """The vectors of spans of some texts [n]: `lengths` tokens after the `skipped` ones."""
        firsts = tf.gather(tf.cumsum(self.lengths + 2, exclusive=True), rows)
        ends = firsts + tf.gather(self.lengths, rows) + 1
        starts = tf.stack([firsts, firsts + 1 + skipped, ends], axis=1)
        sizes = tf.stack([tf.ones_like(lengths), lengths, tf.ones_like(lengths)], axis=1)
        places = tf.ragged.range(tf.reshape(starts, [-1]), tf.reshape(starts + sizes, [-1])).values
        ids = tf.RaggedTensor.from_row_lengths(
            tf.gather(self.ids, places), lengths + 2, validate=False
        )
        return layer.vectors(ids, tf.gather(self.gates, places), tf.gather(self.pooled, rows))

    def whole_meanings(self, layer: Meaning, rows: np.ndarray) -> np.ndarray:
        chunks = (np.array(chunk, np.int32) for chunk in batched(rows, 8 * _CHUNK))
        return np.concatenate(
            [self.meanings(layer, some, 0 * some, tf.gather(self.lengths, some)) for some in chunks]
        )


def read(encoder: StudentEncoder, texts: list[str]) -> Reading:
    def read_chunk(chunk: tf.Tensor) -> Reading:
        rows = between(START, encoder.tokenizer(chunk), END)
        states = encoder.states(rows, Engine.choose())
        lengths = tf.cast(rows.row_lengths(), tf.int32) - 2
        return Reading(rows.values, encoder.meaning.gates(states), lengths, encoder.pooled(states))

    spec = tf.TensorSpec([None], tf.string)
    traced = tf.function(read_chunk, autograph=False).get_concrete_function(spec)
    chunks = [traced(tf.constant(chunk)) for chunk in batched(texts, _CHUNK)]
    return Reading(*(tf.concat(parts, axis=0) for parts in zip(*chunks, strict=True)))


def planned_steps(pairs: Pairs) -> int:
    for_spans = _SPANS_A_PASSAGE * len(pairs.cut) / _SPANS_A_STEP
    for_questions = _TURNS_A_QUESTION * len(pairs.questions) / _QUESTIONS_A_STEP
    return max(round(for_spans), round(for_questions), _FEWEST_STEPS)


class PairTrainer:
    """Trains `layer`, which is a copy of the encoder's own: that one may lie on several devices.

    The rows of `reading` are the passages and then the questions.
    """

    def __init__(self, layer: Meaning, reading: Reading, pairs: Pairs, seed: int) -> None:
        self._layer, self._reading, self._pairs, self._seed = layer, reading, pairs, seed
        self._documents = np.array(pairs.documents, np.int32)
        first = reading.whole_meanings(layer, np.arange(len(reading.lengths)))
        self._anchors = tf.constant(first)
        self._asked = _asked_rows(pairs, self._documents, first)
        self._squares = tf.Variable(tf.fill(layer.table.shape, 1e-12))
        integers = tf.TensorSpec([None], tf.int32)
        self._step = tf.function(
            self._update, [integers, integers, tf.TensorSpec([2], tf.int32)], autograph=False
        )

    def train(self, steps: int, seconds: float) -> int:
        """Returns the number of steps that there was time for."""
        random, began = np.random.default_rng(self._seed), time.monotonic()
        to_cut = _batches(np.array(self._pairs.cut, np.int32), _SPANS_A_STEP, random)
        questions = _batches(self._asked, _QUESTIONS_A_STEP, random)
        with Progress() as progress:
            for step in range(1, steps + 1):
                cut, asked = next(to_cut), next(questions)
                queries, passages = (np.concatenate([cut, rows]) for rows in asked.T)
                loss = self._step(queries, passages, tf.constant([self._seed, step]))
                spent = time.monotonic() - began
                left = duration(min(spent * (steps - step) / step, max(seconds - spent, 0)))
                status = f"Learning from pairs: step {step:,}  loss {loss:.3f}  {left} left"
                progress.show(status, max(step / steps, spent / seconds))
                if spent > seconds:
                    break
        return step

    def _update(self, queries: tf.Tensor, passages: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        table = self._layer.table.value
        with tf.GradientTape() as tape:
            loss = self._loss(queries, passages, seed)
        gradient = tape.gradient(loss, table)  # It is sparse, and repeats no row.
        # Adagrad moves a rare token as far in its few steps as a common one in its many.
        tf.raw_ops.ResourceSparseApplyAdagrad(
            var=table.handle,
            accum=self._squares.handle,
            lr=_LEARNING_RATE,
            grad=gradient.values,
            indices=gradient.indices,
        )
        return loss

    def _loss(self, queries: tf.Tensor, passages: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Each query must pick its passage, and each passage must stay near its first vector.

        Both are rows of the reading. Where they are the same row, the query is a span of it.
        """
        asked, whole = (tf.gather(self._reading.lengths, rows) for rows in (queries, passages))
        skipped, lengths = random_spans(asked, seed)
        is_span = queries == passages
        vectors = self._reading.meanings(
            self._layer,
            tf.concat([queries, passages], axis=0),
            tf.concat([tf.where(is_span, skipped, 0), tf.zeros_like(whole)], axis=0),
            tf.concat([tf.where(is_span, lengths, asked), whole], axis=0),
        )
        of_queries, of_passages = tf.split(vectors, 2)
        # Another passage of the same document, or another answer to the same question, isn't wrong.
        documents = tf.gather(self._documents, passages)
        is_wrong = (documents[:, None] != documents) & (queries[:, None] != queries)
        allowed = tf.linalg.set_diag(is_wrong, tf.ones_like(is_span))
        cosines = tf.matmul(of_queries, of_passages, transpose_b=True)
        drifts = 1 - tf.reduce_sum(of_passages * tf.gather(self._anchors, passages), axis=1)
        losses, _ = pick(cosines / _TEMPERATURE, allowed)
        return tf.reduce_mean(losses + drifts)


def random_spans(lengths: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The start and the length of a random span in each text, given the texts' lengths."""
    size, place = tf.unstack(tf.random.stateless_uniform([2, tf.size(lengths)], seed))
    wanted = _SHORTEST_SPAN + tf.cast(size * (_LONGEST_SPAN - _SHORTEST_SPAN + 1), tf.int32)
    kept = tf.minimum(wanted, lengths)
    return tf.cast(place * tf.cast(lengths - kept + 1, tf.float32), tf.int32), kept


def _asked_rows(pairs: Pairs, documents: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """For each of the user's pairs, the question's row and its nearest passage in the answer."""
    rows = []
    for question, answer in pairs.answers:
        first, end = np.searchsorted(documents, [answer, answer + 1])
        row = len(documents) + question
        rows.append((row, first + np.argmax(vectors[first:end] @ vectors[row])))
    return np.array(rows, np.int32).reshape(-1, 2)


def _batches(rows: np.ndarray, size: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless batches of about `size` rows, in a new order for each pass."""
    while True:
        yield from np.array_split(random.permutation(rows), max(1, round(len(rows) / size)))
