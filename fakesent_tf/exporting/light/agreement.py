"""How closely a light model follows the Keras model that it was made from."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.inference.backend import EMBED, Backend
from fakesent_tf.inference.classifier import is_multilabel
from fakesent_tf.inference.words import SCORE_WORDS
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.text.tokenizer import detokenize

_LEAST_COSINE, _MOST_CHANGE, _MOST_ACCURACY_COST = 0.995, 0.02, 0.2
_MOST_TEXTS, _MADE_UP_TEXTS = 1_000, 200
_SAMPLES = [
    "The committee hasn't reached a decision on the budget, and it won't meet again this year.",
    "Where is the parcel that I ordered on 3 March?",
    "Prices rose by 2.5% in the north, and fell everywhere else.",
    "Yes.",
    "",
    "Ein schönes Café — привет, 世界!",
]


@dataclass(frozen=True)
class Agreement:
    texts: int
    held_out: bool  # Whether the texts are a run's held-out ones, or built in.
    mean_cosine: float
    least_cosine: float
    mean_change: float | None  # Of the other outputs. A text counts with its largest change.
    accuracy_cost: float | None  # In points, as the Keras model's own probabilities expect it.

    def is_close(self) -> bool:
        """A figure that is not a number fails."""
        return (
            self.mean_cosine >= _LEAST_COSINE
            and (self.mean_change or 0) <= _MOST_CHANGE
            and (self.accuracy_cost or 0) <= _MOST_ACCURACY_COST
        )

    def __str__(self) -> str:
        kind = "held-out" if self.held_out else "built-in"
        text = (
            f"On {self.texts:,} {kind} texts, its vectors have a mean cosine of "
            f"{self.mean_cosine:.4f} with the Keras model's (the least is {self.least_cosine:.4f})."
        )
        if self.mean_change is not None:
            text += f" Its probabilities differ by {self.mean_change:.3f} on average."
        if self.accuracy_cost is not None:
            text += f" The expected cost is {self.accuracy_cost:.2f} points of accuracy."
        return text


class Reference:
    """The Keras model's results on its runs' held-out text, or else on built-in text."""

    def __init__(self, model: KerasBackend, run_dirs: Sequence[Path]) -> None:
        heldout = [text for run in run_dirs for text in _heldout(RunFolder(run))]
        self._held_out = bool(heldout)
        self._texts = heldout[:: 1 + (len(heldout) - 1) // _MOST_TEXTS] if heldout else _made(model)
        self._results = functools.cache(lambda signature: model.run(signature, self._texts)[0])

    def compare(self, light: Backend) -> Agreement:
        changes, accuracy_cost = [], None
        multilabel = is_multilabel(light.info)
        for signature in light.info.signatures:
            if signature == SCORE_WORDS:  # Its shape varies, and `score` is made of it.
                continue
            for key, found in light.run(signature, self._texts)[0].items():
                if key == "chosen":  # It follows from the probabilities, and has no small changes.
                    continue
                exact = self._results(signature)[key]
                if signature == EMBED:
                    cosines = _cosines(exact, found)
                    continue
                changes.append(np.abs(found - exact).reshape(len(found), -1).max(axis=1).mean())
                if key == "probabilities" and light.info.classes and not multilabel:
                    chosen = exact[np.arange(len(exact)), found.argmax(axis=1)]
                    accuracy_cost = 100 * float(np.mean(exact.max(axis=1) - chosen))
        return Agreement(
            texts=len(self._texts),
            held_out=self._held_out,
            mean_cosine=float(cosines.mean()),
            least_cosine=float(cosines.min()),
            mean_change=float(np.max(changes)) if changes else None,
            accuracy_cost=accuracy_cost,
        )


def _cosines(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The cosine of each pair of rows. Two rows of zeros agree."""
    cosines = np.sum(unit_length(these) * unit_length(those), axis=1)
    return np.where(these.any(axis=1) | those.any(axis=1), cosines, 1.0)


def _heldout(run: RunFolder) -> list[str]:
    if not run.heldout.is_file():
        return []
    return run.heldout.read_text("utf-8", errors="replace").splitlines()


def _made(model: KerasBackend) -> list[str]:
    """The samples may be foreign to the model, so rows of its own tokens join them."""
    random, texts = np.random.default_rng(0), list(_SAMPLES)
    for network in model.networks:
        tokens = network.encoder.tokens.split("\n")[len(SPECIAL_TOKENS) :]
        for length in random.integers(3, 20, _MADE_UP_TEXTS if tokens else 0):
            texts.append(detokenize(tokens[i] for i in random.integers(len(tokens), size=length)))
    return texts
