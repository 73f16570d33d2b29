"""The compiled training and validation steps, the same on any number of replicas."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from fakesent_tf.nn.network import Network
from fakesent_tf.nn.objective import Batch, Measures
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.training.optimizer import Optimizer

_BATCH = Batch(
    tf.TensorSpec([None, None, None], tf.int32),
    tf.TensorSpec([None, None], tf.bool),
    tf.TensorSpec([2], tf.int64),
)


class Steps:
    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        network: Network,
        columns: dict[str, tf.TensorSpec] | None = None,
    ) -> None:
        self._strategy, self._network = strategy, network
        self._batch = _BATCH._replace(columns=columns or {})
        with strategy.scope():
            variables = [weight.value for weight in network.trainable_weights]
            self.optimizer = Optimizer(network.settings, variables)
        scalar = tf.TensorSpec([])
        self._train = self._compiled(self._update, scalar, scalar, tf.TensorSpec([None]))
        objective = network.objective
        measure = functools.partial(objective.measure, training=False)
        self._measure = self._compiled(functools.partial(self._totals, measure))
        self._controls = self._compiled(functools.partial(self._totals, objective.controls))

    def train(
        self, batch: Batch, rate: float, step: int, news: list[float]
    ) -> tuple[float, list[float]]:
        """Returns the batch's mean loss, and the mean of all the workers' `news`."""
        loss, shared = self._train(batch, *(tf.constant(x, tf.float32) for x in (rate, step, news)))
        return float(loss), shared.numpy().tolist()

    def validate(self, batches: Iterable[Batch]) -> dict[str, Any]:
        return _means(map(self._measure, batches))

    def controls(self, batches: Iterable[Batch]) -> dict[str, float]:
        return _means(map(self._controls, batches))

    def _compiled(self, function: Callable[..., Any], *specs: tf.TensorSpec) -> Callable[..., Any]:
        """Runs `function` on each replica's share of a batch. All must return the same."""

        def on_replica(batch: Batch, *arguments: tf.Tensor) -> Any:
            replica = tf.distribute.get_replica_context()
            share = batch.share(replica.replica_id_in_sync_group, replica.num_replicas_in_sync)
            return function(share, *arguments)

        def run(*arguments: Any) -> Any:
            results = self._strategy.run(on_replica, arguments)
            return self._strategy.experimental_local_results(results)[0]

        return tf.function(run, input_signature=[self._batch, *specs], autograph=False)

    def _update(
        self, batch: Batch, rate: tf.Tensor, step: tf.Tensor, news: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        network, replica = self._network, tf.distribute.get_replica_context()
        with tf.GradientTape() as tape:
            measures = network.objective.measure(network.encoder, batch, Engine.choose(True), True)
            total, count = measures["loss"]
        sums = tape.gradient(total, self.optimizer.variables)
        local = [total, count, tf.identity(news), *sums]  # The copy is on this replica's device.
        total, count, news, *sums = replica.all_reduce("SUM", local)
        self.optimizer.apply(sums, count, rate, step)
        return tf.math.divide_no_nan(total, count), news / replica.num_replicas_in_sync

    def _totals(self, measure: Callable[..., Measures], batch: Batch) -> Measures:
        measures = measure(self._network.encoder, batch, Engine.choose())
        return measures and tf.distribute.get_replica_context().all_reduce("SUM", measures)


def _means(batches: Iterable[Measures]) -> dict[str, Any]:
    """Floats, or lists of them. A measure named log_x is reported as x."""
    sums: dict[str, Any] = defaultdict(float)
    counts: dict[str, float] = defaultdict(float)
    for measures in batches:
        for name, (total, count) in measures.items():
            sums[name] += total.numpy().astype(float)
            counts[name] += float(count)
    means = {name: (total / counts[name]).tolist() for name, total in sums.items() if counts[name]}
    return {
        name.removeprefix("log_"): math.exp(min(mean, 700)) if name.startswith("log_") else mean
        for name, mean in means.items()
    }
