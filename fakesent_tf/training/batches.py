"""A network's batches of token ids, with all that its objective needs."""

from collections.abc import Generator

import tensorflow as tf

from fakesent_tf.data import pipeline
from fakesent_tf.data.corruption import EDITS, Corruption
from fakesent_tf.data.own_fakes import OwnCorruption, spell_with_own_fakes
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.modeling.network import Network


def training_batches(
    network: Network, data: Prepared, first_step: int, corruption: OwnCorruption | None = None
) -> Generator[pipeline.Batch, None, None]:
    """Close it when done: Python hangs if it exits while a batch is being prefetched."""
    config = network.settings
    windows = pipeline.training_windows(
        data.training, network.objective.offsets, config.batch_size, config.seed, first_step
    )
    yield from _finished(windows, network, data, corruption).prefetch(4)


def validation_batches(
    network: Network, data: Prepared, corruption: OwnCorruption | None = None
) -> tf.data.Dataset:
    objective = network.objective
    windows = pipeline.validation_windows(
        data.validation,
        objective.offsets,
        objective.validation_batch_size,
        network.settings.seed,
        objective.validation_size,
    )
    return _finished(windows, network, data, corruption)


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
