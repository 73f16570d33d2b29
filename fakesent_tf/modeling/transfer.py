"""--init_from: carries a trained network's weights into a new one for other text. Internal."""

import keras
import numpy as np

from fakesent_tf.modeling.network import Network, copy_weights
from fakesent_tf.objectives.detection import Detection
from fakesent_tf.objectives.skip_thought import SkipThought
from fakesent_tf.support.messages import say
from fakesent_tf.text.vocabulary import Vocabulary


def vocabulary_of(network: Network) -> Vocabulary:
    encoder, tokenizer = network.encoder, network.encoder.tokenizer
    table = encoder.embedding.table.numpy()[1:]
    return Vocabulary(
        encoder.tokens.split("\n"), table, tokenizer.subwords, tokenizer.strip_accents
    )


def transfer(source: Network, target: Network) -> None:
    """Rows follow their tokens, since the target may know more of them."""
    old_tokens, new_tokens = (
        np.array(net.encoder.tokens.split("\n"), object) for net in (source, target)
    )
    old, new = source.encoder.embedding.offsets, target.encoder.embedding.offsets
    _copy_rows(old, old_tokens[: old.shape[0]], new, new_tokens[: new.shape[0]])
    copy_weights(source.encoder.rnn, target.encoder.rnn)

    given, taken = source.objective, target.objective
    if isinstance(given, SkipThought) and isinstance(taken, SkipThought):
        for number, decoder in enumerate(taken.decoders):
            copy_weights(given.decoders[min(number, len(given.decoders) - 1)], decoder)
        old_classes = old_tokens[given.softmax.tokens.numpy()]
        new_classes = new_tokens[taken.softmax.tokens.numpy()]
        _copy_rows(given.softmax.kernel, old_classes, taken.softmax.kernel, new_classes)
        _copy_rows(given.softmax.bias, old_classes, taken.softmax.bias, new_classes)
    elif isinstance(given, Detection) and _shapes(given) == _shapes(taken):
        copy_weights(given, taken)
    elif taken.weights:
        say("The encoder of --init_from is kept. Its head doesn't fit this run, and is replaced.")


def _copy_rows(
    old: keras.Variable, old_names: np.ndarray, new: keras.Variable, new_names: np.ndarray
) -> None:
    rows = {name: row for row, name in enumerate(old_names)}
    sources = np.array([rows.get(name, -1) for name in new_names])
    values = new.numpy()
    values[sources >= 0] = old.numpy()[sources[sources >= 0]]
    new.assign(values)


def _shapes(layer: keras.Layer) -> list[tuple[int, ...]]:
    return [tuple(weight.shape) for weight in layer.weights]
