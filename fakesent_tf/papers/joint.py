"""The contrastive task and mixed detection, on one encoding of each sentence."""

import tensorflow as tf

from fakesent_tf.core.settings import Config
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.objective import Batch, Measures, Objective, encode_roles
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.papers.contrastive import Contrastive, pick_neighbors
from fakesent_tf.papers.detection import Detection


class Joint(Detection, Contrastive):
    """An example is a source, its neighbours and then its fakes."""

    def __init__(
        self, config: Config, encoder: SentenceEncoder, rejects_blank: bool = False
    ) -> None:
        super().__init__(config, encoder, rejects_blank)
        self._weight = config.detection_weight

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        vectors, real = encode_roles(encoder, batch, engine), len(self.offsets)
        neighbors = pick_neighbors(vectors[:, :real], batch, self._temperature)
        detection = self.detect(vectors, batch, training)
        # A real sentence and its fakes count as two examples; so do all its neighbours.
        picking = neighbors["neighbor_loss"][0] * 2 / (real - 1)
        count = 2 * tf.reduce_sum(tf.cast(batch.present[:, 0], tf.float32))
        loss = picking + self._weight * detection["loss"][0], count
        return detection | neighbors | {"loss": loss}

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        return Objective.selection_metric(self, measures)
