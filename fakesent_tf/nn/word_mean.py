"""The mean of a text's word vectors, for a student whose own tokens are word pieces."""

import keras
import tensorflow as tf

from fakesent_tf.core.special_tokens import UNKNOWN
from fakesent_tf.nn.text.ragged import owners
from fakesent_tf.nn.text.tokenizer import Tokenizer
from fakesent_tf.nn.token_tables import gather_rows


class WordMean(keras.Layer):
    """`tokens` has one a line, the specials first, and the frozen table has a row for each."""

    def __init__(self, tokens: str, size: int) -> None:
        super().__init__(name="word_mean", dtype="float32")
        self.tokens, self.size = tokens, size
        words = tokens.split("\n")
        self.tokenizer = Tokenizer(
            words, lowercase=False, subwords=False, strip_accents=False, max_tokens=1
        )
        self.table = self.add_weight(
            shape=(len(words), size), initializer="zeros", trainable=False, name="table"
        )
        self.built = True

    def vectors(self, words: tf.RaggedTensor) -> tf.Tensor:
        """Words [batch, (words)] to [batch, size]. With no known word, it is zeros."""
        ids = words.with_values(self.tokenizer.word_ids(words.values)).merge_dims(1, 2)
        known = ids.values != UNKNOWN
        distinct, places = tf.unique(ids.values[known])
        rows = tf.stop_gradient(gather_rows(self.table, distinct))
        return tf.sparse.segment_mean(rows, places, owners(ids)[known], num_segments=ids.nrows())
