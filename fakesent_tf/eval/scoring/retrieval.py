"""Caption and image retrieval through two learned projections. Internal."""

from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler, normalize

from fakesent_tf.eval.classifiers.selection import SEED
from fakesent_tf.eval.encoding import Report
from fakesent_tf.eval.scoring.intervals import Result, bootstrap
from fakesent_tf.eval.tasks.captions import Captioned

_DIM, _MARGIN, _NEGATIVES, _BATCH = 1000, 0.2, 30, 128
_EPOCHS, _PATIENCE = 20, 3
_FOLD_IMAGES = 1000
_CUTOFFS = (1, 5, 10)


class Pairs(NamedTuple):
    images: np.ndarray  # [images, image dim]
    captions: np.ndarray  # [captions, sentence dim]
    owners: np.ndarray  # [captions], each one's image, ascending


def score(data: Captioned, vectors: np.ndarray, report: Report) -> Result:
    """`caption_*` ranks captions for an image, and `image_*` ranks images for a caption."""
    train, held, test = _standardised(data, vectors)
    validation, epoch, projections = _train(train, held, report)
    ranks = _fold_ranks(test, projections)
    count = len(test.images)
    captions_of = np.split(np.arange(len(test.owners)), np.flatnonzero(np.diff(test.owners)) + 1)

    def measure(images: np.ndarray) -> dict[str, float]:
        captions = np.concatenate([captions_of[image] for image in images])
        return _summary("caption", ranks[0][images], _fold_of(images, count)) | _summary(
            "image", ranks[1][captions], _fold_of(test.owners[captions], count)
        )

    details = {"validation": validation, "epochs": epoch, "test_examples": count}
    return bootstrap(measure, count) | details


def validate(data: Captioned, vectors: np.ndarray, report: Report) -> float:
    """The mean of the six validation recalls."""
    train, held = _standardised(data, vectors)
    return _train(train, held, report)[0]


def rank(similarity: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `[images, captions]`: each image's best caption's rank, and each caption's image's.

    Ties count against the right answer, or an encoder with one constant output would be perfect.
    """
    own = owners == np.arange(len(similarity))[:, None]
    best = np.where(own, similarity, -np.inf).max(axis=1, keepdims=True)
    right = similarity[owners, np.arange(len(owners))]
    return 1 + ((similarity >= best) & ~own).sum(axis=1), (similarity >= right).sum(axis=0)


def _standardised(data: Captioned, vectors: np.ndarray) -> list[Pairs]:
    counts = [[len(captions) for captions in part.captions] for part in data.parts]
    captions = np.split(vectors, np.cumsum([sum(part) for part in counts])[:-1])
    for_images, for_captions = StandardScaler().fit(data.parts[0].features), StandardScaler()
    for start in range(0, len(captions[0]), 10_000):  # COCO's captions fill gigabytes.
        for_captions.partial_fit(captions[0][start : start + 10_000])
    return [
        Pairs(
            for_images.transform(part.features),
            for_captions.transform(texts),
            np.repeat(np.arange(len(count)), count),
        )
        for part, texts, count in zip(data.parts, captions, counts, strict=True)
    ]


def _train(train: Pairs, held: Pairs, report: Report) -> tuple[float, int, list[np.ndarray]]:
    """The best epoch's validation score, number and two projections."""
    import keras  # Here, so that the other tasks don't wait for TensorFlow to load.
    import tensorflow as tf

    random = np.random.default_rng(SEED)
    dims = train.images.shape[1], train.captions.shape[1]
    starts = [random.uniform(-1, 1, (dim, _DIM)) / np.sqrt(dim) for dim in dims]
    weights = [tf.Variable(start, dtype=tf.float32) for start in starts]
    optimizer = keras.optimizers.Adam()
    optimizer.build(weights)

    @tf.function(reduce_retracing=True, autograph=False)
    def step(images: tf.Tensor, captions: tf.Tensor, negatives: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            images = tf.math.l2_normalize(images @ weights[0], axis=1)
            captions = tf.math.l2_normalize(captions @ weights[1], axis=1)
            similarity = tf.matmul(images, captions, transpose_b=True)
            shortfall = _MARGIN - tf.linalg.diag_part(similarity)[:, None]
            hinges = tf.nn.relu(shortfall + tf.stack([similarity, tf.transpose(similarity)]))
            loss = tf.reduce_sum(hinges * negatives)
        optimizer.apply(tape.gradient(loss, weights), weights)

    best: tuple[float, int, list[np.ndarray]] = (-1.0, 0, [])
    for epoch in range(1, _EPOCHS + 1):
        order = random.permutation(len(train.owners))
        for start in range(0, len(order), _BATCH):
            report(f"epoch {epoch}, {100 * start // len(order)}%")
            rows = order[start : start + _BATCH]
            owners, places = train.owners[rows], np.arange(len(rows))
            # The batch is random, so the next pairs in it are random negatives, already projected.
            near = (places - places[:, None]) % len(rows) <= _NEGATIVES
            negatives = near & (owners != owners[:, None])
            step(train.images[owners], train.captions[rows], negatives.astype(np.float32))
        projections = [weight.numpy() for weight in weights]
        recalls = [
            np.mean(ranks <= k) for ranks in _fold_ranks(held, projections) for k in _CUTOFFS
        ]
        if (validation := 100 * float(np.mean(recalls))) > best[0]:
            best = validation, epoch, projections
        elif epoch - best[1] >= _PATIENCE:
            break
    return best


def _fold_of(images: np.ndarray, count: int) -> np.ndarray:
    return images * max(1, count // _FOLD_IMAGES) // count


def _fold_ranks(pairs: Pairs, projections: list[np.ndarray]) -> list[np.ndarray]:
    images = normalize(pairs.images @ projections[0])
    captions = normalize(pairs.captions @ projections[1])
    folds, ranks = _fold_of(np.arange(len(images)), len(images)), []
    for fold in np.unique(folds):
        within = folds[pairs.owners] == fold
        owners = pairs.owners[within]
        ranks.append(rank(images[folds == fold] @ captions[within].T, owners - owners[0]))
    return [np.concatenate(direction) for direction in zip(*ranks, strict=True)]


def _summary(name: str, ranks: np.ndarray, folds: np.ndarray) -> dict[str, float]:
    by_fold = [ranks[folds == fold] for fold in np.unique(folds)]
    scores = {f"{name}_r{k}": [100 * np.mean(fold <= k) for fold in by_fold] for k in _CUTOFFS}
    scores[f"{name}_median_rank"] = [np.median(fold) for fold in by_fold]
    return {metric: float(np.mean(values)) for metric, values in scores.items()}
