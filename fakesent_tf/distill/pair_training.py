"""Teaches a student's meaning table to find a passage from a question, or from a run of its tokens.

The rest of the student stays as it is. So its recurrent layer reads each text only once, and a run
of tokens keeps the gates that it had in its passage.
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

BATCH = 512  # Cut pairs a step.
SHORTEST_CUT, LONGEST_CUT = 4, 19  # Tokens.
_QUESTIONS = 256  # A step.
_CUTS_A_PASSAGE, _TURNS_A_QUESTION, _FEWEST_STEPS = 10, 12, 120
_TEMPERATURE = 1 / 15
_ANCHOR_WEIGHT = 1.0
_LEARNING_RATE = 0.035
_CHUNK = 512


class Reading(NamedTuple):
    """What the recurrent layer makes of texts, end to end."""

    ids: tf.Tensor  # [all the tokens], with each text's start and end
    gates: tf.Tensor  # [all the tokens]
    lengths: tf.Tensor  # [texts], without those two
    pooled: tf.Tensor  # [texts, state size]

    def meanings(
        self, layer: Meaning, rows: tf.Tensor, skipped: tf.Tensor, lengths: tf.Tensor
    ) -> tf.Tensor:
        """Of some texts [n], each as if it had only `lengths` tokens after the `skipped` ones."""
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
    for_cuts = _CUTS_A_PASSAGE * len(pairs.cut) / BATCH
    for_questions = _TURNS_A_QUESTION * len(pairs.questions) / _QUESTIONS
    return max(round(for_cuts), round(for_questions), _FEWEST_STEPS)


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
        cuts = _batches(np.array(self._pairs.cut, np.int32), BATCH, random)
        questions = _batches(self._asked, _QUESTIONS, random)
        with Progress() as progress:
            for step in range(1, steps + 1):
                cut, asked = next(cuts), next(questions)
                queries, passages = (np.concatenate([cut, rows]) for rows in asked.T)
                loss = self._step(queries, passages, tf.constant([self._seed, step]))
                spent = time.monotonic() - began
                left = duration(min(spent * (steps - step) / step, max(seconds - spent, 0)))
                status = f"Learning from pairs: step {step:,}  loss {loss:.3f}  {left} left"
                progress.show(status, max(step / steps, spent / seconds))
                if spent > seconds:
                    break
        return step

    def percent_found(self, rows: np.ndarray) -> float:
        """Of runs that training doesn't cut, how many pick their passage among those of `rows`."""
        rows = tf.constant(rows, tf.int32)
        _, hits, _ = self._measure(rows, rows, tf.constant([self._seed, 0]))
        return 100 * float(tf.reduce_mean(hits))

    def _update(self, queries: tf.Tensor, passages: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        table = self._layer.table.value
        with tf.GradientTape() as tape:
            losses, _, drifts = self._measure(queries, passages, seed)
            loss = tf.reduce_mean(losses + _ANCHOR_WEIGHT * drifts)
        gradient = tape.gradient(loss, table)  # Each row that is in use, once.
        # Adagrad moves a rare token as far in its few steps as a common one in its many.
        tf.raw_ops.ResourceSparseApplyAdagrad(
            var=table.handle,
            accum=self._squares.handle,
            lr=_LEARNING_RATE,
            grad=gradient.values,
            indices=gradient.indices,
        )
        return loss

    def _measure(
        self, queries: tf.Tensor, passages: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """For each pair of rows, the loss and the hit of `pick`, and how far its passage has moved.

        A query that is its own passage is cut from it.
        """
        asked, whole = (tf.gather(self._reading.lengths, rows) for rows in (queries, passages))
        skipped, lengths = cut_runs(asked, seed)
        is_cut = queries == passages
        vectors = self._reading.meanings(
            self._layer,
            tf.concat([queries, passages], axis=0),
            tf.concat([tf.where(is_cut, skipped, 0), tf.zeros_like(whole)], axis=0),
            tf.concat([tf.where(is_cut, lengths, asked), whole], axis=0),
        )
        of_queries, of_passages = tf.split(vectors, 2)
        # Another passage of the same document, or another answer to the same question, isn't wrong.
        documents = tf.gather(self._documents, passages)
        is_wrong = (documents[:, None] != documents) & (queries[:, None] != queries)
        allowed = tf.linalg.set_diag(is_wrong, tf.ones_like(is_cut))
        cosines = tf.matmul(of_queries, of_passages, transpose_b=True)
        drifts = 1 - tf.reduce_sum(of_passages * tf.gather(self._anchors, passages), axis=1)
        return *pick(cosines / _TEMPERATURE, allowed), drifts


def cut_runs(lengths: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A random run in each text of so many tokens: the number before it, and its own number."""
    size, place = tf.unstack(tf.random.stateless_uniform([2, tf.size(lengths)], seed))
    wanted = SHORTEST_CUT + tf.cast(size * (LONGEST_CUT - SHORTEST_CUT + 1), tf.int32)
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
