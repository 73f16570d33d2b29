"""Pick a sentence's true neighbour among the batch, after Logeswaran and Lee's Quick-thought.

The sources of a batch are alike in length, so a neighbour's length fits them all equally well.
"""

import tensorflow as tf

from fakesent_tf.core.settings import ObjectiveOptions
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.objective import Batch, Measures, Objective, encode_roles, global_batch
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.training.data.pipeline import clip_neighbors

NEIGHBOR_WORDS = 32  # Neighbours aren't sorted by length, so one long one would slow a batch.
_ABSENT = -1e9  # A logit. Infinity would make NaN of a row with no candidate.


class Contrastive(Objective):
    validation_batch_size = 100

    def __init__(self, config: ObjectiveOptions, encoder: SentenceEncoder) -> None:
        super().__init__(config, encoder)
        self.offsets = tuple(range(1 + config.window))
        self._temperature = config.temperature

    def prepare(self, batch: Batch) -> Batch:
        return clip_neighbors(NEIGHBOR_WORDS)(batch)

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        vectors = encode_roles(encoder, batch, engine)
        measures = pick_neighbors(vectors, batch, self._temperature)
        return {"loss": measures.pop("neighbor_loss"), **measures}


def pick_neighbors(vectors: tf.Tensor, batch: Batch, temperature: float) -> Measures:
    """Vectors [batch, roles, dim] of the batch's first roles: sources and their neighbours.

    For each role, a source picks its neighbour and the neighbour picks its source, by the cosine of
    centred vectors. Every replica measures the whole batch, and counts its own pairs.
    """
    roles = tf.shape(vectors)[1]
    present = tf.cast(batch.present[:, :roles], tf.float32)
    own_pairs = tf.reduce_sum(present[:, 1:])
    # As floats, which GPUs can gather. Clipping a neighbour doesn't change these first ones.
    openings = tf.cast(batch.ids[:, :roles, :NEIGHBOR_WORDS], tf.float32)
    vectors, there, openings = map(global_batch, (vectors, present, openings))
    sums = tf.reduce_sum(vectors * there[..., None], axis=[0, 1])
    units = tf.math.l2_normalize(vectors - tf.math.divide_no_nan(sums, tf.reduce_sum(there)), 2)
    pairs = tf.transpose(there[:, 1:])  # [neighbours, batch]
    # A source may also be another's neighbour, and would then pick itself.
    differs = tf.reduce_any(openings[:, :1] != tf.transpose(openings[:, 1:], [1, 0, 2])[:, None], 3)
    allowed = pairs[:, :, None] * pairs[:, None, :] * tf.cast(differs, tf.float32)
    allowed = tf.linalg.set_diag(allowed, pairs)  # [neighbours, source, candidate]
    cosines = tf.einsum("sd,cnd->nsc", units[:, 0], units[:, 1:])
    losses, hits = pick(cosines / temperature, allowed > 0)
    chance = tf.math.divide_no_nan(pairs, tf.reduce_sum(allowed, 2))

    def measure(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        mean = tf.math.divide_no_nan(tf.reduce_sum(pairs * values), tf.reduce_sum(pairs))
        return mean * own_pairs, own_pairs

    return {
        "neighbor_loss": measure(losses),
        "neighbor_accuracy": measure(100 * hits),
        "neighbor_chance": measure(100 * chance),
    }


def pick(logits: tf.Tensor, allowed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each pair's loss, and whether its source picks its true candidate, both [..., pairs].

    The arguments are [..., source, candidate], with the pairs on the diagonal. The loss is the mean
    of both directions' cross-entropies.
    """
    logits = tf.where(allowed, logits, _ABSENT)
    true = tf.linalg.diag_part(logits)
    losses = (tf.reduce_logsumexp(logits, -2) + tf.reduce_logsumexp(logits, -1)) / 2 - true
    # Equal vectors tie, and a tie among n is one hit in n.
    best = tf.cast(logits >= tf.reduce_max(logits, -1, keepdims=True), tf.float32)
    return losses, tf.linalg.diag_part(best) / tf.reduce_sum(best, -1)
