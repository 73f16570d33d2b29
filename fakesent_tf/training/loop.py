"""Trains until a limit is met, validating and checkpointing on the way."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.messages import Progress, duration, say
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.nn.network import Network
from fakesent_tf.training import signals
from fakesent_tf.training.batches import batch_columns, training_batches, validation_batches
from fakesent_tf.training.checkpoints import Checkpoints
from fakesent_tf.training.data import pipeline
from fakesent_tf.training.data.own_fakes import OwnCorruption
from fakesent_tf.training.data.prepared import Prepared
from fakesent_tf.training.devices import any_worker, is_chief
from fakesent_tf.training.logs import Logs
from fakesent_tf.training.schedule import Schedule, State
from fakesent_tf.training.steps import Steps

_LOG_STEPS = 20

Callback = Callable[[dict[str, Any]], object]


class Hooks(NamedTuple):
    """The functions that a run calls."""

    corruption: OwnCorruption | None = None
    callbacks: Sequence[Callback] = ()
    downstream: Callable[[], dict[str, float]] | None = None  # Scores the weights as they are.


class Trainer:
    """Resumes from the folder's checkpoints."""

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        network: Network,
        data: Prepared,
        folder: RunFolder,
        hooks: Hooks,
    ) -> None:
        self._network, self._config, self._hooks = network, network.settings, hooks
        self._strategy, self._chief = strategy, is_chief(strategy)
        fakes = hooks.corruption, batch_columns(network, data)
        validation = validation_batches(network, data, *fakes)
        self._steps = Steps(strategy, network, validation.element_spec.columns)
        self._weights = self._steps.optimizer.variables
        variables = [*self._weights, *self._steps.optimizer.slots]
        self._checkpoints = Checkpoints(
            folder.checkpoints, variables, self._config.checkpoint_steps
        )
        self._state, self._best = self._checkpoints.restore()
        if self._state.best_step == self._state.step:
            self._best = [variable.numpy() for variable in self._weights]
        self._logs = Logs(folder.logs, self._state.step)
        per_epoch = pipeline.steps_per_epoch(data.training, self._config.batch_size)
        self._schedule = Schedule(self._config, per_epoch, data.seconds)
        self._validation = list(validation)
        self._batches = training_batches(network, data, self._state.step, *fakes)
        self._request = signals.StopRequest()

    def train(self) -> State:
        """Trains to the limit, and leaves the last weights in the network."""
        if self._state.step:
            say(f"Resuming from step {self._state.step:,}.")
        with signals.handled_by(self._request):
            stopped = self._train()
            self._checkpoint()
        if stopped or self._request.signal:
            signals.end(self._request.signal)
        return self._state

    def run(self) -> dict[str, Any]:
        """Trains, leaves the best weights in the network, and returns the run's metrics."""
        first_step, state = self._state.step, self.train()
        for variable, value in zip(self._weights, self._best, strict=False):
            variable.assign(value)
        best = next(row for row in state.history if row["step"] == state.best_step)
        controls = self._steps.controls(self._validation)
        findings = self._network.objective.findings(self._steps.validate(self._validation))
        self._network.store_findings(findings)
        return {
            "steps": state.step,
            "resumed_from_step": first_step,
            "best_step": state.best_step,
            "epochs": state.step / self._schedule.steps_per_epoch,
            "seconds": state.seconds,
            "examples_per_second": state.examples / (state.seconds or 1),
            "setbacks": state.setbacks,
            "out_of_time": self._schedule.is_out_of_time(state),
            "heldout_sentences": sum(len(batch.ids) for batch in self._validation),
            "validation_loss": None,
            **{
                name: x for name, x in best.items() if name.startswith(("validation", "downstream"))
            },
            **{f"validation_{name}": value for name, value in controls.items()},
            **findings,
            "history": state.history,
        }

    def _train(self) -> bool:
        """Returns whether a signal stopped it."""
        state, schedule = self._state, self._schedule
        origin, first_step = time.monotonic() - state.seconds, state.step
        with Progress() as progress, closing(self._batches):
            while True:
                # This comes first, so that a resumed run repeats a validation that was cut short.
                if self._validation_is_due() and self._validate_and_ask():
                    return False
                if schedule.finished(state):
                    return False
                if self._chief and state.step > first_step and self._checkpoints.is_due(state.step):
                    self._checkpoint()
                batch, rate = next(self._batches), schedule.rate(state)
                # Workers act on what they have agreed, so that they all stop at the same step.
                news = [time.monotonic() - origin, float(self._request.signal)]
                loss, (seconds, stop) = self._steps.train(batch, rate, state.step + 1, news)
                self._check_finite(math.isfinite(loss))
                state.step, state.seconds = state.step + 1, seconds
                state.examples += len(batch.ids)
                state.recent_losses = state.recent_losses[0] + loss, state.recent_losses[1] + 1
                if self._chief and state.step > first_step + 1:  # The first step is mostly tracing.
                    self._report(progress, loss, rate)
                if stop:
                    return True

    def _validation_is_due(self) -> bool:
        state = self._state
        periods = self._schedule.steps_per_epoch, self._config.validation_steps
        if state.history and state.history[-1]["step"] == state.step:
            return False
        regular = state.step > 0 and any(state.step % period == 0 for period in periods)
        return regular or self._schedule.finished(state)

    def _validate_and_ask(self) -> bool:
        """Returns whether a callback ends the run. No step is lost, whatever interrupts this."""
        try:
            # Only the chief can save the run, so the others go on until it stops.
            with self._request.at_once() if self._chief else nullcontext():
                measures, scores = self._validate()
            self._record(measures, scores)
            row = self._state.history[-1]
            votes = [call(dict(row)) for call in self._hooks.callbacks if self._chief]
        except (Exception, *signals.ENDINGS):
            self._checkpoint()
            raise
        return bool(self._hooks.callbacks) and any_worker(self._strategy, any(votes))

    def _report(self, progress: Progress, loss: float, rate: float) -> None:
        state, done = self._state, self._schedule.progress(self._state)
        total, count = state.recent_losses
        speed = state.examples / max(state.seconds, 1e-3)
        left = duration(max(0.0, state.seconds / max(done, 1e-9) - state.seconds))
        progress.show(
            f"step {state.step:,}  loss {total / count:.3f}  {speed:,.0f} sentences/s  {left} left",
            done,
        )
        if state.step % _LOG_STEPS == 0:
            scalars = {"loss": loss, "learning_rate": rate, "examples_per_second": speed}
            self._logs.write(state.step, {f"training/{name}": x for name, x in scalars.items()})

    def _validate(self) -> tuple[dict[str, float], dict[str, float]]:
        """The held-out measures and, after an epoch or at the end, the downstream scores."""
        found = self._steps.validate(self._validation)
        measures = {name: value for name, value in found.items() if isinstance(value, float)}
        self._check_finite(all(map(math.isfinite, measures.values())))
        state, downstream = self._state, self._hooks.downstream
        due = self._schedule.finished(state) or state.step % self._schedule.steps_per_epoch == 0
        return measures, downstream() if downstream and due else {}

    def _record(self, measures: dict[str, float], scores: dict[str, float]) -> None:
        state, (total, count) = self._state, self._state.recent_losses
        epoch, into_epoch = divmod(state.step, self._schedule.steps_per_epoch)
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
        metric = self._network.objective.selection_metric(measures)
        score = state.step if metric is None else metric  # With nothing held out, the latest win.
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
