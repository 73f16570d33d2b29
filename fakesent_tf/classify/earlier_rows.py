"""The rows of the classifier that --init_from continues, so that the new one keeps what it knew."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fakesent_tf.classify.split import label_lists
from fakesent_tf.classify.stored import final_labels
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say
from fakesent_tf.core.special_tokens import UNKNOWN
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.nn.network import Network, read_network
from fakesent_tf.nn.text.tokenizer import detokenize
from fakesent_tf.tables.labels import Example
from fakesent_tf.training.data.prepared import Prepared

_KEY_TOKENS = 48  # Rows that begin with the same tokens count as one.


class EarlierRows(NamedTuple):
    rows: Sequence[Example] = ()
    labelled_by: dict[str, Any] | None = None  # The earlier run's note, if a model labelled them.


def earlier_rows(init_from: str, examples: list[Example]) -> EarlierRows:
    """The earlier run's labelled rows that `examples` lack, spelled out from its tokens.

    There are none if the new classes are all different, which makes it another task, or if
    `examples` hold most of the earlier rows, since the user has then left out the rest.
    """
    network, run = read_network(init_from), RunFolder(Path(init_from).expanduser())
    names = [str(label) for label in network.objective.classes]
    labels = {label for row in examples for label in row.all_labels}
    if not names or (labels and not labels & set(names)):
        return EarlierRows()
    if not run.is_prepared():
        _check_enough(init_from, network, examples, set(names) - labels)
        return EarlierRows()
    new_ids = network.encoder.tokenizer.read(tf.constant([row.text for row in examples])).ids
    new = {tuple(ids) for ids in new_ids[:, :_KEY_TOKENS].to_list()}
    tokens, data = network.encoder.tokens.split("\n"), Prepared.open(run.prepared)
    found, count = [], 0
    spellings, stored = data.spellings.to_list(), final_labels(run.prepared)
    for part, name in ("train", "training"), ("validation", "validation"):
        windows = getattr(data, name).shards.read(np.arange(len(stored[name])), [0])
        for ((_, words),), own in zip(windows, label_lists(stored[name]), strict=True):
            if own is None or len(names) in own:
                continue
            ids = [token for word in np.frombuffer(words, "<i4") for token in spellings[word]]
            text, count = detokenize(tokens[token] for token in ids if token != UNKNOWN), count + 1
            if tuple(ids[:_KEY_TOKENS]) in new or not text:
                continue
            if network.objective.multilabel:
                found.append(Example(part, "", text, labels=tuple(names[n] for n in own)))
            else:
                found.append(Example(part, names[own[0]], text))
    if 2 * len(found) < count:
        return EarlierRows()
    say(f"The {len(found):,} other labelled rows of {init_from} join these, to keep what it knew.")
    return EarlierRows(found, network.findings().get("labelled_by"))


def _check_enough(name: str, network: Network, examples: list[Example], missing: set[str]) -> None:
    before = len(base64.b64decode(network.findings().get("seen", ""))) // 8
    if 2 * len(examples) < before or (missing and any(row.is_labelled for row in examples)):
        raise InputError(
            f"{name} would forget much of what it knew if it went on with only these "
            f"{len(examples):,} rows. Give --init_from its whole run folder, which keeps its rows, "
            "or train on all the rows, old and new."
        )
