"""How far a run has come, and its learning rate there."""

import math
from dataclasses import dataclass, field
from typing import Any

from fakesent_tf.core.settings import OptimizerOptions

_WARM_UP_STEPS = 50
# InferSent's schedule.
_EPOCH_DECAY, _SETBACK_DIVISOR, _LOWEST_RATE = 0.99, 5, 1e-5


@dataclass
class State:
    """All that a checkpoint holds beside the weights."""

    step: int = 0
    seconds: float = 0.0
    examples: int = 0
    recent_losses: tuple[float, int] = (0.0, 0)  # Their sum and number since the last validation.
    setbacks: int = 0  # Epochs that ended no better than an earlier one.
    best_epoch_score: float | None = None
    best_score: float | None = None
    best_step: int | None = None
    history: list[dict[str, Any]] = field(default_factory=list)


class Schedule:
    def __init__(self, options: OptimizerOptions, steps_per_epoch: int, spent: float = 0.0) -> None:
        """`spent` is the seconds of the time limit that went on preparation."""
        self._options, self.steps_per_epoch = options, steps_per_epoch
        by_epochs = options.epochs and options.epochs * steps_per_epoch
        limits = [limit for limit in (options.max_steps, by_epochs) if limit is not None]
        self._steps = min(limits, default=math.inf)
        self._seconds = max(60 * (options.max_minutes or math.inf) - spent, 1e-3)

    def progress(self, state: State) -> float:
        """The share that is used of the limit that will be met first."""
        return max(state.step / self._steps, state.seconds / self._seconds) if self._steps else 1.0

    def is_out_of_time(self, state: State) -> bool:
        return state.seconds >= self._seconds and state.step < self._steps

    def finished(self, state: State) -> bool:
        annealed = self._options.schedule == "infersent" and state.setbacks > 0
        return self.progress(state) >= 1 or (annealed and self.rate(state) < _LOWEST_RATE)

    def rate(self, state: State) -> float:
        """For the step after `state`."""
        rate = self._options.learning_rate
        if self._options.schedule == "infersent":
            epoch = state.step // self.steps_per_epoch
            return rate * _EPOCH_DECAY**epoch / _SETBACK_DIVISOR**state.setbacks
        if self._options.schedule == "linear":
            warm_up = min(1.0, (state.step + 1) / min(_WARM_UP_STEPS, self._steps / 10))
            return rate * warm_up * (1 - self.progress(state))
        return rate
