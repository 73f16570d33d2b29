"""Shards to batches. A batch follows from the seed and the step alone, so runs resume exactly."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fakesent_tf.data.corruption import Corruption
from fakesent_tf.data.shards import Shards

_POOL_BATCHES = 32  # Sentences are sorted by length within this many batches.
_ORDER, _TRAINING, _VALIDATION = range(3)  # Separate streams of randomness.


class Batch(NamedTuple):
    """Role 0 is the source sentence; the other roles are its fakes or its neighbours."""

    ids: tf.Tensor  # int32 [batch, roles, time], padded with 0: words, and at the end tokens
    present: tf.Tensor  # bool [batch, roles]
    seed: tf.Tensor  # int64 [2]

    def share(self, index: tf.Tensor, count: int) -> "Batch":
        """One replica's rows. All get as many, some perhaps blank, and so never none."""
        blanks = [[0, -tf.shape(self.ids)[0] % count], [0, 0]]
        ids, present = tf.pad(self.ids, [*blanks, [0, 0]]), tf.pad(self.present, blanks)
        return Batch(ids[index::count], present[index::count], self.seed)


Transform = Callable[[Batch], Batch]
_Windows = list[list[tuple[int, bytes]]]
_Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]


def steps_per_epoch(shards: Shards, batch_size: int) -> int:
    return -(-len(shards) // batch_size)


def training_windows(
    shards: Shards, offsets: Sequence[int], batch_size: int, seed: int, first_step: int
) -> tf.data.Dataset:
    """Endless batches of like length. Each epoch is a new order of the whole corpus."""
    pool_size = _POOL_BATCHES * batch_size

    @functools.lru_cache(maxsize=1)
    def pool(epoch: int, number: int) -> list[_Windows]:
        places = np.arange(number * pool_size, min((number + 1) * pool_size, len(shards)))
        numbers = shuffled(places, len(shards), _key(seed, _ORDER, epoch))
        batches = _by_length(shards.read(numbers, offsets), batch_size)
        turns = np.random.default_rng([seed, epoch, number]).permutation(len(batches))
        return [batches[turn] for turn in turns]

    def batch(step: int) -> _Arrays:
        epoch, place = divmod(int(step), steps_per_epoch(shards, batch_size))
        number, turn = divmod(place, _POOL_BATCHES)
        return *_padded(pool(epoch, number)[turn]), _key(seed, _TRAINING, step)

    return _dataset(tf.data.Dataset.counter(first_step), batch, len(offsets))


def validation_windows(
    shards: Shards, offsets: Sequence[int], batch_size: int, seed: int, most: int
) -> tf.data.Dataset:
    """The same batches each time, of at most `most` sentences from all over the shards."""
    numbers = np.linspace(0, len(shards), min(most, len(shards)), endpoint=False).astype(int)
    batches = _by_length(shards.read(numbers, offsets), batch_size)

    def batch(number: int) -> _Arrays:
        return *_padded(batches[number]), _key(seed, _VALIDATION, number)

    return _dataset(tf.data.Dataset.range(len(batches)), batch, len(offsets))


def shuffled(places: np.ndarray, size: int, key: np.ndarray) -> np.ndarray:
    """Part of a random permutation of `size` numbers, without making the whole."""
    if size <= 2**16:  # The cipher below has no smaller block, and is slow far under it.
        return np.random.default_rng(key).permutation(size)[places]
    seed = np.random.SeedSequence(key).generate_state(3).astype(np.int64)
    return tf.raw_ops.RandomIndexShuffle(
        index=places, seed=seed, max_index=np.int64(size - 1), rounds=16
    ).numpy()


def add_fakes(corruption: Corruption, count: int) -> Transform:
    """Adds `count` fakes of the source as the last roles."""

    def transform(batch: Batch) -> Batch:
        fakes = corruption(tf.repeat(batch.ids[:, 0], count, axis=0), batch.seed)
        fakes = tf.reshape(fakes, [tf.shape(batch.ids)[0], count, tf.shape(fakes)[1]])
        ids = tf.concat([tf.pad(batch.ids, [[0, 0], [0, 0], [0, 1]]), fakes], axis=1)
        present = tf.concat([batch.present, tf.tile(batch.present[:, :1], [1, count])], axis=1)
        return Batch(ids, present, batch.seed)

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
    numbers: tf.data.Dataset, batch: Callable[[int], _Arrays], roles: int
) -> tf.data.Dataset:
    # Not `from_generator`, which retunes malloc for the whole process and so slows training.
    def read(number: tf.Tensor) -> tuple[tf.Tensor, ...]:
        arrays = tf.numpy_function(batch, [number], [tf.int32, tf.int32, tf.int64])
        return tuple(map(tf.ensure_shape, arrays, ([None, roles, None], [None, roles], [2])))

    return numbers.map(read).map(_within_passage)


def _within_passage(words: tf.Tensor, passages: tf.Tensor, seed: tf.Tensor) -> Batch:
    """Blanks the sentences that lie beyond a document's end or a gap."""
    present = passages == passages[:, :1]
    return Batch(tf.where(present[..., None], words, 0), present, seed)


def _key(seed: int, stream: int, number: int) -> np.ndarray:
    return np.array([seed << 8 | stream, number], np.int64)


def _by_length(windows: _Windows, batch_size: int) -> list[_Windows]:
    windows = sorted(windows, key=lambda window: len(window[0][1]))
    return [windows[start : start + batch_size] for start in range(0, len(windows), batch_size)]


def _padded(windows: _Windows) -> tuple[np.ndarray, np.ndarray]:
    passages, sentences = zip(*itertools.chain.from_iterable(windows), strict=True)
    width = max(map(len, sentences))
    words = np.frombuffer(b"".join(sentence.ljust(width, b"\0") for sentence in sentences), "<i4")
    shape = len(windows), len(windows[0])
    return words.reshape(*shape, -1), np.array(passages, np.int32).reshape(shape)
