"""A network's batches of token ids, with all that its objective needs."""

from collections.abc import Callable, Generator

import tensorflow as tf

from fakesent_tf.nn.corruption import EDITS, Corruption
from fakesent_tf.nn.network import Network
from fakesent_tf.nn.objective import Batch, BatchColumns
from fakesent_tf.training.data import pipeline
from fakesent_tf.training.data.examples import Examples
from fakesent_tf.training.data.own_fakes import OwnCorruption, spell_with_own_fakes
from fakesent_tf.training.data.prepared import Prepared


def batch_columns(network: Network, data: Prepared) -> BatchColumns | None:
    words = data.spellings, data.word_counts, data.focus
    return network.objective.batch_columns(network.encoder, *words)


def training_batches(
    network: Network,
    data: Prepared,
    first_step: int,
    corruption: OwnCorruption | None = None,
    more: BatchColumns | None = None,
) -> Generator[Batch, None, None]:
    """Close it when done: Python hangs if it exits while a batch is being prefetched."""
    config = network.settings
    order = config.batch_size, config.seed, first_step
    windows = pipeline.training_windows(data.training, network.objective.offsets, *order)
    if more:  # These need no columns, so they come from all the corpus, and not from a sample.
        sources = pipeline.training_windows(Examples(data.training.shards), [0], *order)
        windows = _with_columns(windows, sources, more.for_training)
    yield from _finished(windows, network, data, corruption).prefetch(4)


def validation_batches(
    network: Network,
    data: Prepared,
    corruption: OwnCorruption | None = None,
    more: BatchColumns | None = None,
) -> tf.data.Dataset:
    objective = network.objective
    windows = pipeline.validation_windows(
        data.validation,
        objective.offsets,
        objective.validation_batch_size,
        network.settings.seed,
        objective.validation_size,
    )
    if more:
        windows = _with_columns(windows, windows, more.for_validation)
    return _finished(windows, network, data, corruption)


def _with_columns(
    windows: tf.data.Dataset,
    sources: tf.data.Dataset,
    make: Callable[[Batch], dict[str, tf.Tensor]],
) -> tf.data.Dataset:
    @tf.autograph.experimental.do_not_convert
    def joined(batch: Batch, source: Batch) -> Batch:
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
