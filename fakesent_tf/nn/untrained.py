"""A network as it was before training, which is a control for evaluation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fakesent_tf.core.messages import warn
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.model_file import read_settings
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.nn.network import Network, read_network
from fakesent_tf.nn.recurrent import uniform
from fakesent_tf.nn.weights import copy_weights


def untrained_twin(network: Network, run_dirs: Sequence[Path]) -> Network:
    encoder = network.encoder
    if not (network.settings.init_from or encoder.teacher_dim or encoder.attention is not None):
        return _from_seed(network)
    for folder in map(RunFolder, run_dirs):
        if folder.is_prepared() and read_settings(folder.model) == network.settings:
            return read_network(folder.initial_model)
    warn(
        "This model started from another's weights or from a teacher's table, which only its "
        f"run's {layout.PREPARED}/ folder holds. Without that, its twin is random."
    )
    return _from_seed(network)


def _from_seed(network: Network) -> Network:
    twin = Network.from_config(network.get_config() | {"findings": None})
    copy_weights(network, twin)
    twin.initialize()
    if network.settings.learns_vectors:  # Then a table is an expansion of what was learned.
        rows, size = twin.encoder.embedding.table.shape
        random = np.random.default_rng([network.settings.seed, 1])
        twin.encoder.embedding.fill_table(uniform((rows - 1, size), random))
    return twin
