"""Adam and SGD for gradients that are already summed over the replicas.

Keras's optimizers clip before the all-reduce, and its Adam updates every row of an embedding at
every step. Here clipping sees the whole batch's gradient, and only the rows in use are touched.
"""

from collections.abc import Sequence
from typing import TypeAlias

import tensorflow as tf

from fakesent_tf.core.settings import OptimizerOptions

Gradient: TypeAlias = tf.Tensor | tf.IndexedSlices
_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


class Optimizer:
    """Make it under the strategy's scope. Each replica updates its own copy of the variables."""

    def __init__(self, options: OptimizerOptions, variables: Sequence[tf.Variable]) -> None:
        self._options = options
        self.variables = list(variables)
        moments = 2 if options.optimizer == "adam" else 0
        self._moments = [
            [tf.Variable(tf.zeros(variable.shape), trainable=False) for _ in range(moments)]
            for variable in variables
        ]
        self.slots = [moment for pair in self._moments for moment in pair]

    def apply(
        self, sums: Sequence[Gradient], count: tf.Tensor, rate: tf.Tensor, step: tf.Tensor
    ) -> None:
        """Takes step number `step`, from 1, on the mean of `count` examples' gradients."""
        sums = [_distinct_rows(gradient) for gradient in sums]
        scale = tf.math.divide_no_nan(1.0, count)
        if limit := self._options.clip_norm:
            scale *= limit / tf.maximum(scale * tf.linalg.global_norm(sums), limit)
        for variable, moments, gradient in zip(self.variables, self._moments, sums, strict=True):
            sparse = isinstance(gradient, tf.IndexedSlices)
            values = scale * (gradient.values if sparse else gradient)
            if limit := self._options.clip_value:
                values = tf.clip_by_value(values, -limit, limit)
            handles = [part.handle for part in (variable, *moments)]
            if sparse:
                _update_rows(handles, gradient.indices, values, rate, step)
                continue
            if self._options.weight_decay and variable.shape.rank == 2:
                _shrink(handles[0], rate * self._options.weight_decay)
            _update_whole(handles, values, rate, step)


def _distinct_rows(gradient: Gradient) -> Gradient:
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    rows, places = tf.unique(gradient.indices)
    return tf.IndexedSlices(
        tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows)), rows
    )


def _shrink(variable: tf.Tensor, share: tf.Tensor) -> None:
    """AdamW's decay. Without it, the noise of a long run adds up and saturates the gates."""
    value = tf.raw_ops.ReadVariableOp(resource=variable, dtype=tf.float32)
    tf.raw_ops.AssignSubVariableOp(resource=variable, value=share * value)


def _update_whole(
    handles: list[tf.Tensor], gradient: tf.Tensor, rate: tf.Tensor, step: tf.Tensor
) -> None:
    variable, *moments = handles
    if not moments:
        tf.raw_ops.ResourceApplyGradientDescent(var=variable, alpha=rate, delta=gradient)
        return
    tf.raw_ops.ResourceApplyAdam(
        var=variable,
        m=moments[0],
        v=moments[1],
        beta1_power=_BETA_1**step,
        beta2_power=_BETA_2**step,
        lr=rate,
        beta1=_BETA_1,
        beta2=_BETA_2,
        epsilon=_EPSILON,
        grad=gradient,
    )


def _update_rows(
    handles: list[tf.Tensor], rows: tf.Tensor, gradient: tf.Tensor, rate: tf.Tensor, step: tf.Tensor
) -> None:
    def averaged(moment: tf.Tensor, decay: float, value: tf.Tensor) -> tf.Tensor:
        old = tf.raw_ops.ResourceGather(resource=moment, indices=rows, dtype=tf.float32)
        new = decay * old + (1 - decay) * value
        tf.raw_ops.ResourceScatterUpdate(resource=moment, indices=rows, updates=new)
        return new

    variable, *moments = handles
    if moments:
        mean, square = (
            averaged(moments[0], _BETA_1, gradient),
            averaged(moments[1], _BETA_2, gradient**2),
        )
        rate *= tf.sqrt(1 - _BETA_2**step) / (1 - _BETA_1**step)
        gradient = mean / (tf.sqrt(square) + _EPSILON)
    tf.raw_ops.ResourceScatterSub(resource=variable, indices=rows, updates=rate * gradient)
