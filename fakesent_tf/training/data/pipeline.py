"""Shards to batches. A batch follows from the seed and the step alone, so runs resume exactly."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from fakesent_tf.nn.corruption import Corruption
from fakesent_tf.nn.objective import Batch
from fakesent_tf.training.data.examples import Examples, shuffled
from fakesent_tf.training.data.shards import Window

_POOL_BATCHES = 32  # Sentences are sorted by length within this many batches.
_ORDER, _TRAINING, _VALIDATION = range(3)  # Separate streams of randomness.


Transform = Callable[[Batch], Batch]
_Arrays = list[np.ndarray]  # Words, passages, and then each column.


def steps_per_epoch(examples: Examples, batch_size: int) -> int:
    return -(-len(examples) // batch_size)


def training_windows(
    examples: Examples, offsets: Sequence[int], batch_size: int, seed: int, first_step: int
) -> tf.data.Dataset:
    """Endless batches of like length. Each epoch is a new order of the whole corpus."""
    pool_size = _POOL_BATCHES * batch_size

    @functools.lru_cache(maxsize=1)
    def pool(epoch: int, number: int) -> list[_Arrays]:
        places = np.arange(number * pool_size, min((number + 1) * pool_size, len(examples)))
        numbers = shuffled(places, len(examples), _key(seed, _ORDER, epoch))
        batches = _by_length(examples, numbers, offsets, batch_size)
        turns = np.random.default_rng([seed, epoch, number]).permutation(len(batches))
        return [batches[turn] for turn in turns]

    def batch(step: int) -> _Arrays:
        epoch, place = divmod(int(step), steps_per_epoch(examples, batch_size))
        number, turn = divmod(place, _POOL_BATCHES)
        return [_key(seed, _TRAINING, step), *pool(epoch, number)[turn]]

    return _dataset(tf.data.Dataset.counter(first_step), batch, len(offsets), examples)


def validation_windows(
    examples: Examples, offsets: Sequence[int], batch_size: int, seed: int, most: int
) -> tf.data.Dataset:
    """The same batches each time, of at most `most` sentences from all over the examples."""
    numbers = np.linspace(0, len(examples), min(most, len(examples)), endpoint=False).astype(int)
    batches = _by_length(examples, numbers, offsets, batch_size)

    def batch(number: int) -> _Arrays:
        return [_key(seed, _VALIDATION, number), *batches[number]]

    return _dataset(tf.data.Dataset.range(len(batches)), batch, len(offsets), examples)


def add_fakes(corruption: Corruption, count: int) -> Transform:
    """Adds `count` fakes of the source as the last roles."""

    def transform(batch: Batch) -> Batch:
        fakes = corruption(tf.repeat(batch.ids[:, 0], count, axis=0), batch.seed)
        fakes = tf.reshape(fakes, [tf.shape(batch.ids)[0], count, tf.shape(fakes)[1]])
        ids = tf.concat([tf.pad(batch.ids, [[0, 0], [0, 0], [0, 1]]), fakes], axis=1)
        present = tf.concat([batch.present, tf.tile(batch.present[:, :1], [1, count])], axis=1)
        return batch._replace(ids=ids, present=present)

    return transform


def clip_neighbors(most: int) -> Transform:
    """Keeps only the first words of each role but the source."""

    def transform(batch: Batch) -> Batch:
        neighbors = tf.where(tf.range(tf.shape(batch.ids)[2]) < most, batch.ids[:, 1:], 0)
        return batch._replace(ids=tf.concat([batch.ids[:, :1], neighbors], axis=1))

    return transform


def spell(spellings: tf.RaggedTensor) -> Transform:
    """Words to tokens."""

    def transform(batch: Batch) -> Batch:
        size, roles, time = tf.shape(batch.ids)[0], batch.ids.shape[1], tf.shape(batch.ids)[2]
        tokens = tf.gather(spellings, tf.reshape(batch.ids, [-1]))
        rows = tf.RaggedTensor.from_row_splits(
            tokens.values, tokens.row_splits[::time], validate=False
        )
        padded = rows.to_tensor()
        return batch._replace(ids=tf.reshape(padded, [size, roles, tf.shape(padded)[1]]))

    return transform


def _dataset(
    numbers: tf.data.Dataset, batch: Callable[[int], _Arrays], roles: int, examples: Examples
) -> tf.data.Dataset:
    specs = [
        tf.TensorSpec([2], tf.int64),
        tf.TensorSpec([None, roles, None], tf.int32),
        tf.TensorSpec([None, roles], tf.int32),
        *examples.specs().values(),
    ]

    # Not `from_generator`, which retunes malloc for the whole process and so slows training.
    def read(number: tf.Tensor) -> Batch:
        arrays = tf.numpy_function(batch, [number], [spec.dtype for spec in specs])
        seed, words, passages, *columns = map(tf.ensure_shape, arrays, (s.shape for s in specs))
        present = passages == passages[:, :1]  # The rest lie beyond a document's end or a gap.
        named = dict(zip(examples.columns, columns, strict=True))
        return Batch(tf.where(present[..., None], words, 0), present, seed, named)

    return numbers.map(read)


def _key(seed: int, stream: int, number: int) -> np.ndarray:
    return np.array([seed << 8 | stream, number], np.int64)


def _by_length(
    examples: Examples, numbers: np.ndarray, offsets: Sequence[int], batch_size: int
) -> list[_Arrays]:
    windows, columns = examples.read(numbers, offsets)
    order = np.argsort([len(window[0][1]) for window in windows], kind="stable")
    groups = (order[start : start + batch_size] for start in range(0, len(order), batch_size))
    return [
        [*_padded([windows[row] for row in rows]), *(column[rows] for column in columns)]
        for rows in groups
    ]


def _padded(windows: list[Window]) -> tuple[np.ndarray, np.ndarray]:
    passages, sentences = zip(*itertools.chain.from_iterable(windows), strict=True)
    width = max(map(len, sentences))
    words = np.frombuffer(b"".join(sentence.ljust(width, b"\0") for sentence in sentences), "<i4")
    shape = len(windows), len(windows[0])
    return words.reshape(*shape, -1), np.array(passages, np.int32).reshape(shape)
