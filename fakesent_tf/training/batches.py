"""A network's batches of token ids, with all that its objective needs."""

from collections.abc import Callable, Generator

import numpy as np
import tensorflow as tf

from fakesent_tf.nn.corruption import EDITS, Corruption
from fakesent_tf.nn.network import Network
from fakesent_tf.scoring.edit_tables import make_tables
from fakesent_tf.scoring.marked import MarkedRows
from fakesent_tf.training.data import pipeline
from fakesent_tf.training.data.examples import Examples
from fakesent_tf.training.data.own_fakes import OwnCorruption, spell_with_own_fakes
from fakesent_tf.training.data.prepared import Prepared


def marked_rows(network: Network, data: Prepared) -> MarkedRows | None:
    """For --word_scores. Only frozen vectors shape its tables, so a resumed run has the same."""
    if not network.settings.word_scores:
        return None
    encoder, seed = network.encoder, network.settings.seed
    vectors = np.pad(encoder.embedding.table.numpy()[1:], [(encoder.embedding.learned, 0), (0, 0)])
    vocabulary = encoder.tokens.split("\n"), vectors, encoder.tokenizer
    return MarkedRows(make_tables(data.spellings, data.word_counts, *vocabulary, seed), data.focus)


def training_batches(
    network: Network,
    data: Prepared,
    first_step: int,
    corruption: OwnCorruption | None = None,
    marked: MarkedRows | None = None,
) -> Generator[pipeline.Batch, None, None]:
    """Close it when done: Python hangs if it exits while a batch is being prefetched."""
    config = network.settings
    order = config.batch_size, config.seed, first_step
    windows = pipeline.training_windows(data.training, network.objective.offsets, *order)
    if marked:  # These need no columns, so they come from all the corpus, and not from a sample.
        sources = pipeline.training_windows(Examples(data.training.shards), [0], *order)
        windows = _with_columns(windows, sources, marked.for_training)
    yield from _finished(windows, network, data, corruption).prefetch(4)


def validation_batches(
    network: Network,
    data: Prepared,
    corruption: OwnCorruption | None = None,
    marked: MarkedRows | None = None,
) -> tf.data.Dataset:
    objective = network.objective
    windows = pipeline.validation_windows(
        data.validation,
        objective.offsets,
        objective.validation_batch_size,
        network.settings.seed,
        objective.validation_size,
    )
    if marked:
        windows = _with_columns(windows, windows, marked.for_validation)
    return _finished(windows, network, data, corruption)


def _with_columns(
    windows: tf.data.Dataset,
    sources: tf.data.Dataset,
    make: Callable[[pipeline.Batch], dict[str, tf.Tensor]],
) -> tf.data.Dataset:
    @tf.autograph.experimental.do_not_convert
    def joined(batch: pipeline.Batch, source: pipeline.Batch) -> pipeline.Batch:
        return batch._replace(columns=batch.columns | make(source))

    return tf.data.Dataset.zip(windows, sources).map(joined)


def _finished(
    windows: tf.data.Dataset, network: Network, data: Prepared, corruption: OwnCorruption | None
) -> tf.data.Dataset:
    config, encoder = network.settings, network.encoder
    transforms: list[pipeline.Transform] = [network.objective.prepare]
    if corruption:
        spelling = data.spellings, encoder.tokens.split("\n"), encoder.tokenizer
        transforms.append(spell_with_own_fakes(corruption, config.fakes, *spelling))
    else:
        if edit := config.row.fakes:
            fakes = Corruption(EDITS[edit], data.word_counts, data.focus)
            transforms.append(pipeline.add_fakes(fakes, config.fakes))
        transforms.append(pipeline.spell(data.spellings))
    for transform in transforms:  # AutoGraph would only take time: none has control flow.
        windows = windows.map(tf.autograph.experimental.do_not_convert(transform))
    return windows
