"""Fake sentence detection: tell each real sentence from corrupted copies of it."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.special import expit

from fakesent_tf.config.settings import Config
from fakesent_tf.data.corruption import corrupt_texts
from fakesent_tf.data.pipeline import Batch
from fakesent_tf.layers.encoder import SentenceEncoder
from fakesent_tf.layers.light.encoder import Encoded
from fakesent_tf.layers.light.graph import Graph
from fakesent_tf.layers.recurrent import Engine, glorot
from fakesent_tf.model import Model
from fakesent_tf.objectives.base import (
    LightOutput,
    Measures,
    Objective,
    Signature,
    encode_roles,
    near_chance,
)
from fakesent_tf.text.tokenizer import Tokens

# Ranking is far surer than classing. On one scale, it would make the probabilities overconfident.
_RANK_SCALE = 3
_KEPT = 90, 95, 99  # Percentages of the real sentences.
_WIDEST_ODDS, _BINS = 16.0, 6_400


class Detection(Objective):
    def __init__(self, config: Config, encoder: SentenceEncoder) -> None:
        super().__init__(config, encoder)
        self._rank_weight = config.rank_weight
        self._edit, self._seed = config.row.fakes, config.seed
        sizes = encoder.state_size, config.head_size, config.head_size // 2, 2
        self.head = [
            keras.layers.Dense(size, kernel_initializer="zeros", dtype="float32")
            for size in sizes[1:]
        ]
        for layer, inputs in zip(self.head, sizes, strict=False):
            layer.build((None, inputs))

    def initialize(self, random: np.random.Generator) -> None:
        for layer in self.head:
            layer.set_weights([glorot(layer.kernel.shape, random), np.zeros(layer.units)])

    def keep(self, source: Objective, tokens: np.ndarray, source_tokens: np.ndarray) -> bool:
        shapes = [[weight.shape for weight in head.weights] for head in (self, source)]
        if fits := isinstance(source, Detection) and shapes[0] == shapes[1]:
            self.set_weights(source.get_weights())
        return fits

    def log_odds(self, vectors: tf.Tensor) -> tf.Tensor:
        """Of being real [batch]. The hidden layers are linear, as in the paper."""
        for layer in self.head:
            vectors = layer(vectors)
        return vectors[:, 1] - vectors[:, 0]

    def signatures(self) -> dict[str, Signature]:
        def score(encoder: SentenceEncoder, tokens: Tokens, engine: Engine) -> dict[str, tf.Tensor]:
            odds = self.log_odds(encoder.encode_tokens(tokens.ids, engine))
            return {"probabilities": tf.sigmoid(odds)}

        description = "`probabilities`: float32 [batch], that each sentence is real"
        return {"score": Signature(score, description)}

    def light_outputs(self, graph: Graph, encoded: Encoded) -> list[LightOutput]:
        weights, bias = np.array([-1.0, 1.0]), 0.0  # The linear layers fold into one vector.
        for layer in reversed(self.head):
            bias += layer.bias.numpy() @ weights
            weights = layer.kernel.numpy() @ weights
        score = graph.Sigmoid(graph.Add(graph.MatMul(encoded.pooled, weights), bias))
        description = "The probability that the sentence is real"
        return [LightOutput("score", score, [], description, "score", "probabilities")]

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        return self.detect(encode_roles(encoder, batch, engine), batch, training)

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        return measures.get("accuracy")

    def findings(self, measures: dict[str, Any]) -> dict[str, Any]:
        """For each share of real sentences to keep, the score to reject below, and its catch."""
        if "fake_odds" not in measures:
            return {}
        real, fake = (np.cumsum([0, *measures[name]]) for name in ("real_odds", "fake_odds"))
        edges = expit(np.linspace(-_WIDEST_ODDS, _WIDEST_ODDS, _BINS + 1))
        places = {kept: np.searchsorted(real, 1 - kept / 100 + 1e-6) - 1 for kept in _KEPT}
        return {
            "thresholds": [
                {
                    "real_kept": kept,
                    "threshold": float(edges[place]) if place else 0.0,
                    "fakes_caught": 100 * float(fake[place]),
                }
                for kept, place in places.items()
            ]
        }

    def report(self, metrics: dict[str, Any]) -> list[str]:
        if "validation_accuracy" not in metrics:
            return []
        accuracy = metrics["validation_accuracy"]
        sentences = metrics.get("heldout_sentences", metrics["corpus"]["validation"])
        return [
            f"Held-out accuracy: {accuracy:.1f}% at telling real from fake, on {sentences:,} "
            "sentences (chance is 50%).",
            *(
                "  Rejecting scores below {threshold:.3g} keeps {real_kept}% of the real ones, and "
                "catches {fakes_caught:.0f}% of the fakes.".format(**row)
                for row in metrics.get("thresholds", [])
            ),
        ]

    def at_chance(self, metrics: dict[str, Any]) -> list[str]:
        accuracy = metrics.get("validation_accuracy", 100)
        if not near_chance(accuracy, 50, 2 * metrics["heldout_sentences"]):
            return []
        return [
            f"Detection ended at chance ({accuracy:.1f}%), so `score` means nothing. It needs "
            "well-formed sentences, and more of them or more steps."
        ]

    def examples(self, model: Model, texts: list[str]) -> list[str]:
        lines = ["Held-out sentences and fakes, with their probability of being real:"]
        fakes = corrupt_texts(texts, str(self._edit), self._seed)
        scores = model.score(texts + fakes).reshape(2, -1)
        for real, fake, real_score, fake_score in zip(texts, fakes, *scores, strict=True):
            lines += [f"  real {real_score:.2f}  {real}", f"  fake {fake_score:.2f}  {fake}", ""]
        return lines

    def detect(self, vectors: tf.Tensor, batch: Batch, training: bool) -> Measures:
        """Measures the vectors [batch, roles, dim] of the sources and their fakes."""
        odds = self.log_odds(tf.reshape(vectors, [-1, vectors.shape[2]]))
        odds, first_fake = tf.reshape(odds, tf.shape(batch.present)), len(self.offsets)
        margins = tf.concat([odds[:, :1], -odds[:, first_fake:]], axis=1)

        # Different words can spell the same tokens, as "." and "..." do; such a swap is no fake.
        changed = tf.reduce_any(batch.ids[:, first_fake:] != batch.ids[:, :1], axis=2)
        fakes = tf.cast(changed, tf.float32) / tf.cast(tf.shape(changed)[1], tf.float32)
        weights = tf.concat([tf.reduce_sum(fakes, axis=1, keepdims=True), fakes], axis=1)
        count, loss = tf.reduce_sum(weights), tf.reduce_sum(weights * tf.nn.softplus(-margins))
        if self._rank_weight:  # A sentence's own oddness cancels here, and leaves the edit's.
            leads = _RANK_SCALE * (margins[:, :1] + margins[:, 1:])
            loss += 2 * self._rank_weight * tf.reduce_sum(fakes * tf.nn.softplus(-leads))
        hits = tf.reduce_sum(weights * tf.cast(margins > 0, tf.float32))
        measures = {"loss": (loss, count), "accuracy": (100 * hits, count)}
        if not training:
            measures["real_odds"] = _histogram(odds[:, 0], tf.cast(batch.present[:, 0], tf.float32))
            measures["fake_odds"] = _histogram(odds[:, first_fake:], fakes)
        return measures


def _histogram(odds: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    bins = tf.histogram_fixed_width_bins(odds, [-_WIDEST_ODDS, _WIDEST_ODDS], _BINS)
    return tf.math.unsorted_segment_sum(weights, bins, _BINS), tf.reduce_sum(weights)
