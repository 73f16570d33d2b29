"""The linear classifier on TF-IDF that is inside a classifier of format 2 or 3."""

import keras
import tensorflow as tf

from fakesent_tf.nn.text import ragged
from fakesent_tf.nn.text.tokenizer import CHARACTER_WIDTHS, WORD_WIDTHS, Tokens

KEYS = 2**62  # An n-gram is known by its hash, and among this many no two will meet.


class Ngrams(keras.Layer):
    """One kind of n-gram."""

    def __init__(self, size: int, classes: int) -> None:
        super().__init__(dtype="float32")
        frozen = {"initializer": "zeros", "trainable": False}
        self.keys = self.add_weight(shape=(size,), dtype="int64", name="keys", **frozen)
        self.idf = self.add_weight(shape=(size,), name="rarity", **frozen)
        self.kernel = self.add_weight(shape=(size, classes), name="kernel", **frozen)
        self.built = True

    def scores(self, ngrams: tf.Tensor, owners: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        """[count, classes], from all the n-grams [n] and the row that each is in [n]."""
        hashes, size = _hashed(ngrams), self.keys.shape[0]
        places = tf.searchsorted(self.keys.value, hashes, out_type=tf.int64)
        places = tf.minimum(places, size - 1)
        known = tf.gather(self.keys.value, places) == hashes
        pairs, _, uses = tf.unique_with_counts((owners * size + places)[known])
        owners, places = pairs // size, pairs % size
        values = (1 + tf.math.log(tf.cast(uses, tf.float32))) * tf.gather(self.idf.value, places)
        lengths = tf.sqrt(tf.math.unsorted_segment_sum(values**2, owners, count))
        shape = tf.stack([tf.cast(count, tf.int64), size])
        features = tf.SparseTensor(tf.stack([owners, places], axis=1), values, shape)
        sums = tf.sparse.sparse_dense_matmul(features, self.kernel.value)
        return tf.math.divide_no_nan(sums, lengths[:, None])


def word_ngrams(tokens: Tokens) -> tuple[tf.Tensor, tf.Tensor]:
    ngrams = _joined(tokens.words, WORD_WIDTHS, " ")
    return ngrams.values, ragged.owners(ngrams)


def character_ngrams(tokens: Tokens) -> tuple[tf.Tensor, tf.Tensor]:
    runs = tf.strings.split(tokens.texts)
    ngrams = _joined(
        tf.strings.unicode_split(" " + runs.values + " ", "UTF-8"), CHARACTER_WIDTHS, ""
    )
    return ngrams.values, tf.gather(ragged.owners(runs), ragged.owners(ngrams))


def _joined(items: tf.RaggedTensor, widths: tuple[int, int], separator: str) -> tf.RaggedTensor:
    return tf.strings.ngrams(items, list(range(widths[0], widths[1] + 1)), separator)


def _hashed(ngrams: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(ngrams, KEYS)
