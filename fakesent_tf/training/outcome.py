"""The steps after training that an objective may take differently, and what it tells the user."""

import pkgutil
from pathlib import Path
from typing import Any

from fakesent_tf.model import Model
from fakesent_tf.nn.network import Network


class Outcome:
    """An objective's row may name a subclass."""

    def __init__(self, network: Network) -> None:
        self.network = network

    def finish(self, folder: Path) -> dict[str, Any]:
        """Gives more metrics, and may change the weights. `folder` is the prepared corpus."""
        return {}

    def scores(self, metrics: dict[str, Any]) -> list[str]:
        """The lines that tell a user how the run did on its held-out sentences."""
        return [f"Held-out loss: {metrics['validation_loss']:.4g}."]

    def at_chance(self, metrics: dict[str, Any]) -> list[str]:
        """A warning for each task that the run ended no better at than guessing."""
        return []

    def examples(self, model: Model, texts: list[str]) -> list[str]:
        """The lines that show a user what the model does with a few held-out sentences."""
        return []


def outcome_of(network: Network) -> Outcome:
    return pkgutil.resolve_name(network.settings.row.outcome)(network)


def near_chance(percent: float, chance: float, count: int) -> bool:
    """Whether guessing could well score that on so many examples: within two standard errors."""
    return percent <= chance + 2 * (chance * (100 - chance) / max(count, 1)) ** 0.5
