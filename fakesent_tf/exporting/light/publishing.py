"""Publishes a light model, in the fewest bits that pass its check."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.messages import say
from fakesent_tf.core.storage import light_folder
from fakesent_tf.exporting.light.agreement import Reference
from fakesent_tf.exporting.light.assembly import assemble
from fakesent_tf.exporting.model_card import light_card
from fakesent_tf.inference.light_backend import LightBackend
from fakesent_tf.nn.keras_backend import KerasBackend

_SMALL_MODEL = 8_000_000  # A model of so few weights is light enough with a byte for each.


def publish_light(
    model: KerasBackend, folder: Path, run_dirs: Sequence[Path], metrics: Sequence[dict[str, Any]]
) -> None:
    """`run_dirs` give the held-out text. `metrics` has an entry for each part, or none."""
    light_folder.check_replaceable(folder)
    reference = Reference(model, run_dirs)
    for bits in _bits_to_try(model):
        config, contents, outputs = assemble(model, bits)
        agreement = reference.compare(LightBackend(config, contents))
        if agreement.is_close():
            break
    else:
        raise FakesentError(
            f"Nothing was exported: even in float32, the light model strays too far. {agreement} "
            "Use the run folder or the SavedModel instead."
        )
    config["agreement"] = dataclasses.asdict(agreement)
    card = light_card(model.info, metrics, config["inputs"], outputs, str(agreement))
    light_folder.write(folder, config, contents, card)
    megabytes = sum(map(len, contents.values())) / 1e6
    say(f"The light model takes {megabytes:.1f} MB. {agreement}")


def _bits_to_try(model: KerasBackend) -> tuple[int, ...]:
    weights = sum(network.encoder.count_params() for network in model.networks)
    return (8, 32) if weights <= _SMALL_MODEL else (4, 5, 8, 32)
