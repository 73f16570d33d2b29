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
        targets = tf.cast(batch.columns["teacher"], tf.float32)  # A replica's blank rows are zeros.
        cosines = tf.reduce_sum(meanings * targets)
        count = tf.reduce_sum(tf.cast(batch.present[:, 0], tf.float32))
        # Detection counts a real sentence and its fakes as two examples.
        loss = count - cosines + self._weight * detection["loss"][0] / 2
        measures = detection | {"loss": (loss, count), "teacher_cosine": (cosines, count)}
        return self.with_words(measures, encoder, batch, engine, training)

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        """The loss won't do: on little text, overconfidence raises it while the vectors gain."""
        return measures.get("teacher_cosine")
