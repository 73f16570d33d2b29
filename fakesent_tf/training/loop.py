"""Trains until a limit is met, validating and checkpointing on the way."""

import math
import statistics
import time
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fakesent_tf.data import pipeline
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.modeling.network import Network
from fakesent_tf.support.errors import FakesentError
from fakesent_tf.support.messages import Progress, duration, say
from fakesent_tf.training.checkpoints import Checkpoints
from fakesent_tf.training.devices import is_chief
from fakesent_tf.training.logs import Logs
from fakesent_tf.training.schedule import Schedule
from fakesent_tf.training.signals import StopRequest
from fakesent_tf.training.steps import Steps

_LOG_STEPS = 20


class Trainer:
    """Resumes from the checkpoints in `run_dir`. `downstream` scores the weights as they are."""

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        network: Network,
        data: Prepared,
        run_dir: Path,
        downstream: Callable[[], dict[str, float]] | None = None,
    ) -> None:
        self._config, self._objective, self._data = network.settings, network.objective, data
        self._chief, self._downstream = is_chief(strategy), downstream
        self._steps = Steps(strategy, network)
        self._weights = self._steps.optimizer.variables
        variables = [*self._weights, *self._steps.optimizer.slots]
        self._checkpoints = Checkpoints(run_dir / "checkpoints", variables)
        self._state, self._best = self._checkpoints.restore()
        self._logs = Logs(run_dir / "logs", self._state.step)
        per_epoch = pipeline.steps_per_epoch(data.training, self._config.batch_size)
        self._schedule = Schedule(self._config, per_epoch)
        self._validation = list(validation_batches(network, data))
        self._batches = training_batches(network, data, self._state.step)

    def run(self) -> dict[str, Any]:
        """Leaves the best weights in the network, and returns the run's metrics."""
        state, first_step = self._state, self._state.step
        if first_step:
            say(f"Resuming from step {first_step:,}.")
        with StopRequest() as request:
            if stopped := self._train(request):
                self._checkpoint()
                say(f"Stopped at step {state.step:,}. The same command goes on from there.")
            elif not state.history or state.history[-1]["step"] != state.step:
                self._validate(last=True)
                self._checkpoint()
        if stopped or request.signal:
            raise request.exception()
        for variable, value in zip(self._weights, self._best, strict=False):
            variable.assign(value)
        best = next(row for row in state.history if row["step"] == state.best_step)
        controls = self._steps.controls(self._validation)
        return {
            "steps": state.step,
            "resumed_from_step": first_step,
            "best_step": state.best_step,
            "epochs": state.step / self._schedule.steps_per_epoch,
            "seconds": state.seconds,
            "examples_per_second": state.examples / (state.seconds or 1),
            "setbacks": state.setbacks,
            "validation_loss": None,
            **{
                name: x for name, x in best.items() if name.startswith(("validation", "downstream"))
            },
            **{f"validation_{name}": value for name, value in controls.items()},
            "history": state.history,
        }

    def _train(self, request: StopRequest) -> bool:
        """Returns whether it was asked to stop."""
        state, schedule, config = self._state, self._schedule, self._config
        origin, first_step = time.monotonic() - state.seconds, state.step
        with Progress() as progress, closing(self._batches):
            while not schedule.finished(state):
                batch, rate = next(self._batches), schedule.rate(state)
                # Workers act on what they have agreed, so that they all stop at the same step.
                news = [time.monotonic() - origin, float(request.signal)]
                loss, (seconds, stop) = self._steps.train(batch, rate, state.step + 1, news)
                self._check_finite(math.isfinite(loss))
                state.step, state.seconds = state.step + 1, seconds
                state.examples += len(batch.ids)
                state.recent_losses = state.recent_losses[0] + loss, state.recent_losses[1] + 1
                if self._chief and state.step > first_step + 1:  # The first step is mostly tracing.
                    self._report(progress, loss, rate)
                last = schedule.finished(state)
                epoch_end = state.step % schedule.steps_per_epoch == 0
                if last or epoch_end or state.step % config.validation_steps == 0:
                    self._validate(last)
                if stop:
                    return True
                if schedule.finished(state) or state.step % config.checkpoint_steps == 0:
                    self._checkpoint()
        return False

    def _report(self, progress: Progress, loss: float, rate: float) -> None:
        state, done = self._state, self._schedule.progress(self._state)
        total, count = state.recent_losses
        speed = state.examples / max(state.seconds, 1e-3)
        left = duration(max(0.0, state.seconds / max(done, 1e-9) - state.seconds))
        progress.show(
            f"step {state.step:,}  loss {total / count:.3f}  {speed:,.0f} sentences/s  {left} left"
        )
        if state.step % _LOG_STEPS == 0:
            scalars = {"loss": loss, "learning_rate": rate, "examples_per_second": speed}
            self._logs.write(state.step, {f"training/{name}": x for name, x in scalars.items()})

    def _validate(self, last: bool) -> None:
        state, (total, count) = self._state, self._state.recent_losses
        epoch, into_epoch = divmod(state.step, self._schedule.steps_per_epoch)
        measures = self._steps.validate(self._validation)
        self._check_finite(all(map(math.isfinite, measures.values())))
        scores = self._downstream() if self._downstream and (last or not into_epoch) else {}
        state.recent_losses = 0.0, 0
        state.history.append(
            {
                "step": state.step,
                "epoch": epoch + into_epoch / self._schedule.steps_per_epoch,
                "seconds": state.seconds,
                "training_loss": total / count if count else None,
                **{f"validation_{name}": value for name, value in measures.items()},
                **({"downstream": scores} if scores else {}),
            }
        )
        merit = self._objective.merit(measures)
        score = state.step if merit is None else merit  # With nothing held out, the latest win.
        if not into_epoch:
            if state.best_epoch_score is not None and score <= state.best_epoch_score:
                state.setbacks += 1
            else:
                state.best_epoch_score = score
        if self._config.select_by == "downstream" and self._chief:
            score = statistics.mean(scores.values()) if scores else -math.inf
        if state.best_score is None or score > state.best_score:
            state.best_score, state.best_step = score, state.step
            self._best = [variable.numpy() for variable in self._weights]
        if self._chief and (results := measures | scores):
            self._logs.write(state.step, {f"validation/{name}": x for name, x in results.items()})
            listed = "  ".join(f"{name} {value:.4g}" for name, value in results.items())
            say(f"step {state.step:,}  epoch {state.history[-1]['epoch']:.2f}  held out: {listed}")

    def _checkpoint(self) -> None:
        self._check_finite(all(np.isfinite(weight.numpy()).all() for weight in self._weights))
        if self._chief:
            self._checkpoints.save(self._state, self._best)

    def _check_finite(self, finite: bool) -> None:
        if not finite:
            raise FakesentError(
                f"Training diverged near step {self._state.step + 1:,}: the loss or a weight is no "
                "longer finite. Earlier checkpoints are intact. Train again with a lower "
                "--learning_rate, in a new --run_dir or with --overwrite."
            )


def training_batches(
    network: Network, data: Prepared, first_step: int
) -> Generator[pipeline.Batch, None, None]:
    """Close it when done: Python hangs if it exits while a batch is being prefetched."""
    config, objective = network.settings, network.objective
    windows = pipeline.training_windows(
        data.training, objective.offsets, config.batch_size, config.seed, first_step
    )
    yield from windows.map(objective.examples(data)).map(pipeline.spell(data.spellings)).prefetch(4)


def validation_batches(network: Network, data: Prepared) -> tf.data.Dataset:
    objective = network.objective
    windows = pipeline.validation_windows(
        data.validation,
        objective.offsets,
        objective.validation_batch_size,
        network.settings.seed,
        objective.validation_size,
    )
    return windows.map(objective.examples(data)).map(pipeline.spell(data.spellings))
