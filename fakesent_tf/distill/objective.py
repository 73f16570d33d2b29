"""Learn a teacher's vectors for the real sentences, and tell those from their fakes."""

import tensorflow as tf

from fakesent_tf.core.settings import Config
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.objective import Batch, Measures, unpadded
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.student import StudentEncoder
from fakesent_tf.papers.detection import Detection


class Distill(Detection):
    def __init__(
        self, config: Config, encoder: StudentEncoder, rejects_blank: bool = False
    ) -> None:
        super().__init__(config, encoder, rejects_blank)
        self._weight = config.detection_weight

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        size, roles = tf.shape(batch.ids)[0], tf.shape(batch.ids)[1]
        pooled, meanings = encoder.encode_with_meaning(unpadded(batch.ids), engine, roles)
        detection = self.detect(tf.reshape(pooled, [size, -1, encoder.state_size]), batch, training)
        cosines, count = teacher_cosines(meanings, batch)
        # Detection counts a real sentence and its fakes as two examples.
        loss = count - cosines + self._weight * detection["loss"][0] / 2
        measures = detection | {"loss": (loss, count), "teacher_cosine": (cosines, count)}
        return self.with_words(measures, encoder, batch, engine, training)

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        """Not the loss: on little text, the detector grows overconfident while the vectors gain."""
        return measures.get("teacher_cosine")


def teacher_cosines(meanings: tf.Tensor, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
    """The measure of the sources' unit vectors [batch, teacher dim] against the teacher's."""
    targets = tf.cast(batch.columns["teacher"], tf.float32)  # Zeros in a replica's blank rows.
    count = tf.reduce_sum(tf.cast(batch.present[:, 0], tf.float32))
    return tf.reduce_sum(meanings * targets), count
