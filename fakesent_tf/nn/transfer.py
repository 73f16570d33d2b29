"""--init_from: carries a trained network's weights into a new one for other text."""

import numpy as np

from fakesent_tf.core.messages import say, warn
from fakesent_tf.nn.network import Network
from fakesent_tf.nn.student import StudentEncoder
from fakesent_tf.nn.text.vocabulary import Vocabulary
from fakesent_tf.nn.weights import copy_rows, copy_weights


def vocabulary_of(network: Network) -> Vocabulary:
    encoder, tokenizer = network.encoder, network.encoder.tokenizer
    table = encoder.embedding.table.numpy()[1:]
    return Vocabulary(
        encoder.tokens.split("\n"), table, tokenizer.subwords, tokenizer.strip_accents
    )


def transfer(source: Network, target: Network, keep_meaning: bool = False) -> None:
    """Rows follow their tokens, since the target may know more of them."""
    old, new = source.encoder, target.encoder
    old_tokens, new_tokens = (np.array(part.tokens.split("\n"), object) for part in (old, new))
    copy_rows(old.embedding.offsets, old_tokens, new.embedding.offsets, new_tokens)
    copy_weights(old.rnn, new.rnn)
    if old.attention is not None and new.attention is not None:
        copy_weights(old.attention, new.attention)
    if isinstance(old, StudentEncoder):
        if keep_meaning:
            new.meaning.copy_from(old.meaning, old_tokens, new_tokens)
        else:
            warn(
                f"--init_from is a student of {source.settings.teacher}, and this run has another "
                "teacher or none. Its recurrent layer is kept, but not the meaning that it learned."
            )
    kept = target.objective.keep(source.objective, new_tokens, old_tokens)
    if target.objective.weights and not kept:
        say("The encoder of --init_from is kept. Its head doesn't fit this run, and is replaced.")
