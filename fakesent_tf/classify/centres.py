"""A few centres that sum up a classifier's training rows, and hold none of their text."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import tensorflow as tf
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fakesent_tf.classify.split import is_labelled
from fakesent_tf.core.arrays import unit_length
from fakesent_tf.nn.network import Network
from fakesent_tf.nn.objective import unpadded
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.training.data import pipeline
from fakesent_tf.training.data.examples import Examples
from fakesent_tf.training.data.prepared import Prepared

_A_CLASS, _FEWEST, _MOST = 2, 256, 2_048  # More centres tell off-topic text no better.
_FEWEST_ROWS, _MOST_ROWS = 4, 48  # For each centre. Of more, a sample is taken.
_BATCH_SIZE = 128


def centre_count(rows: int, classes: int) -> int:
    return max(1, min(max(_A_CLASS * classes, _FEWEST), _MOST, rows // _FEWEST_ROWS))


def fit_centres(network: Network, folder: Path) -> None:
    """From the prepared tokens, since a finished run that goes on has no training texts."""
    objective, data = network.objective, Prepared.open(folder)
    count, labels = objective.centres.shape[0], data.training.columns["label"]
    # The labelled rows come first, and in random order.
    most = min(labels.shape[0], _MOST_ROWS * count)
    rows = int(is_labelled(labels.read(np.arange(most))).sum())
    sample = Examples(
        data.training.shards, {"label": replace(labels, shape=(rows, *labels.shape[1:]))}
    )
    batches = pipeline.validation_windows(sample, (0,), _BATCH_SIZE, 0, rows)

    @tf.function(input_signature=[batches.element_spec], autograph=False)
    def places(words: pipeline.Batch) -> tf.Tensor:
        ids = unpadded(pipeline.spell(data.spellings)(words).ids)
        return objective.places(network.encoder, ids, Engine.choose())

    vectors = np.concatenate([places(batch).numpy() for batch in batches])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Rows may repeat.
        means = KMeans(count, init="random", n_init=1, max_iter=15, random_state=0).fit(vectors)
    objective.centres.assign(unit_length(means.cluster_centers_))
