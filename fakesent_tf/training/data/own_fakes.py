"""Fakes from a user's function, which sees words as text."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.nn.objective import Batch
from fakesent_tf.nn.text.tokenizer import Tokenizer, normalize
from fakesent_tf.training.data.pipeline import Transform, spell

# Words [batch, (words)] and a stateless seed, to the words of their fakes [batch, (words)].
OwnCorruption = Callable[[tf.RaggedTensor, tf.Tensor], tf.RaggedTensor]
_CONTRACT = (
    "It gets a tf.RaggedTensor of words [batch, (words)] and a seed for TensorFlow's stateless "
    "random ops, runs in a graph, and returns the fakes' words in the same form"
)


def spell_with_own_fakes(
    corruption: OwnCorruption,
    count: int,
    spellings: tf.RaggedTensor,
    tokens: Sequence[str],
    tokenizer: Tokenizer,
) -> Transform:
    """Words to tokens, with `count` fakes of the source as the last roles."""
    pieces = tf.gather([token.removeprefix("##") for token in tokens], spellings)
    names = tf.strings.reduce_join(pieces, axis=1)

    def transform(batch: Batch) -> Batch:
        sources = tf.RaggedTensor.from_tensor(tf.repeat(batch.ids[:, 0], count, 0), padding=0)
        words = _call(corruption, tf.gather(names, sources), batch.seed)
        ids = tokenizer.word_ids(normalize(words.values, tokenizer.lowercase))
        fakes = words.with_values(ids).merge_dims(1, 2)[:, : tokenizer.max_tokens].to_tensor()
        real = spell(spellings)(batch).ids
        time = tf.maximum(tf.shape(real)[2], tf.shape(fakes)[1])
        fakes = tf.reshape(fakes, [tf.shape(real)[0], count, tf.shape(fakes)[1]])
        padded = [tf.pad(x, [[0, 0], [0, 0], [0, time - tf.shape(x)[2]]]) for x in (real, fakes)]
        present = tf.concat([batch.present, tf.tile(batch.present[:, :1], [1, count])], axis=1)
        return batch._replace(ids=tf.concat(padded, axis=1), present=present)

    return transform


def check_own_corruption(corruption: OwnCorruption) -> None:
    """Fails before the corpus is prepared, if the function can't be used."""
    signature = [tf.RaggedTensorSpec([None, None], tf.string), tf.TensorSpec([2], tf.int64)]
    traced = tf.function(lambda *inputs: _call(corruption, *inputs), signature, autograph=False)
    words = tf.ragged.constant([["one", "sentence", "."], ["and", "another"]])
    try:
        rows = int(traced(words, tf.constant([0, 0], tf.int64)).nrows())
    except tf.errors.OpError as error:
        raise SettingsError(f"corruption= failed ({error.message:.300}). {_CONTRACT}.") from error
    if rows != 2:
        raise SettingsError(f"corruption= gave {rows} fakes for 2 sentences. {_CONTRACT}.")


@tf.autograph.experimental.do_not_convert
def _call(corruption: OwnCorruption, words: tf.RaggedTensor, seed: tf.Tensor) -> tf.RaggedTensor:
    try:
        fakes = corruption(words, seed)
    except Exception as error:
        raise SettingsError(f"corruption= raised {error!r:.300}. {_CONTRACT}.") from error
    if not (
        isinstance(fakes, tf.RaggedTensor) and (fakes.dtype, fakes.shape.rank) == (tf.string, 2)
    ):
        raise SettingsError(f"corruption= returned {fakes!r:.100}. {_CONTRACT}.")
    return fakes
