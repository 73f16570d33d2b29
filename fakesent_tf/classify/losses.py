"""A classifier's losses, for one label a text or several.

Labels are int32 [batch], or for several a text [batch, most labels], padded with negative numbers.
"""

import tensorflow as tf

_SMOOTHING = 0.05
_TEMPERATURE = 2.0


def label_losses(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """The cross-entropy [batch] with smoothed labels."""
    targets = _one_hot(labels, logits)
    targets += _SMOOTHING * (tf.reduce_mean(targets, axis=1, keepdims=True) - targets)
    return _cross_entropy(logits, targets, multilabel=labels.shape.rank == 2)


def distillation_losses(logits: tf.Tensor, teachers: tf.Tensor, multilabel: bool) -> tf.Tensor:
    """The cross-entropy [batch] with a teacher's softened logits, after Hinton et al. (2015)."""
    soft = teachers / _TEMPERATURE
    targets = tf.sigmoid(soft) if multilabel else tf.nn.softmax(soft)
    return _TEMPERATURE**2 * _cross_entropy(logits / _TEMPERATURE, targets, multilabel)


def top_label_hits(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """1 where the likeliest label is among a row's own, and else 0 [batch]."""
    best = tf.one_hot(tf.argmax(logits, axis=1), logits.shape[1])
    return tf.reduce_sum(best * _one_hot(labels, logits), axis=1)


def _one_hot(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    rows = tf.reshape(labels, [tf.shape(labels)[0], -1])
    return tf.reduce_sum(tf.one_hot(rows, logits.shape[1]), axis=1)


def _cross_entropy(logits: tf.Tensor, targets: tf.Tensor, multilabel: bool) -> tf.Tensor:
    if multilabel:
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(targets, logits), axis=1)
    return -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1)
