"""What a runtime must do for `Model`: run texts for named outputs, and say what the model is."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.settings import Config

# The signatures that belong to no objective. Their outputs are "embeddings" and "means".
EMBED, MEAN_WORD_VECTORS = "serving_default", "mean_word_vectors"

Outputs = dict[str, np.ndarray]  # Each is [texts, ...].


@dataclass(frozen=True)
class ModelInfo:
    """A combined model has several settings and findings, and no objective's signatures."""

    dim: int
    signatures: tuple[str, ...]
    settings: tuple[Config, ...]
    findings: tuple[dict[str, Any], ...]  # What each objective stored after training.
    teacher_dim: int | None = None
    classes: tuple[Any, ...] = ()

    @property
    def is_combined(self) -> bool:
        return len(self.settings) > 1

    @property
    def max_tokens(self) -> int:
        return min(settings.max_tokens for settings in self.settings)

    @property
    def thresholds(self) -> dict[int, float]:
        if self.is_combined:
            return {}
        rows = self.findings[0].get("thresholds", [])
        return {row["real_kept"]: row["threshold"] for row in rows}


def checked_dim(dim: Any, full_dim: int) -> int:
    """The size of a vector after --dim."""
    if dim is None:
        return full_dim
    if not (isinstance(dim, int | np.integer) and 1 <= dim <= full_dim):
        raise SettingsError(
            f"--dim must be a whole number from 1 to {full_dim}, the size of this model's "
            f"vectors. Received: {dim!r}."
        )
    return int(dim)


class Coverage(NamedTuple):
    """How much of each text the model read."""

    clipped: np.ndarray  # bool [texts]
    unknown: np.ndarray  # float [texts], the share of its tokens; 0 for a blank text


class Backend(Protocol):
    """It must also pickle, with its weights."""

    info: ModelInfo

    def run(self, signature: str, texts: list[str]) -> tuple[Outputs, Coverage]:
        """One of `info.signatures` on any number of texts, none included, in their order."""

    def fingerprint(self) -> str:
        """Tells this model's scores from those of any other."""
