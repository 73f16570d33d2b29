"""The texts nearest to each query, in one pass over the texts or over their stored vectors."""

from collections.abc import Iterable

import numpy as np

from fakesent_tf.core.arrays import chunked
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.forks import dot_products
from fakesent_tf.inference.predictor import Predictor
from fakesent_tf.inference.stored_vectors import StoredVectors

_QUERIES_AT_ONCE = 1_024

Found = list[tuple[int, str, float]]  # The row, the text and the cosine, best first.


def nearest(
    model: Predictor,
    queries: list[str],
    texts: Iterable[str],
    top_k: int,
    vectors: np.ndarray | PathLike | None = None,
) -> list[Found]:
    """Blank texts are never found. Of equal cosines, the earlier row comes first."""
    directions, _ = model.unit_vectors(queries)
    stored = None if vectors is None else StoredVectors(model, vectors)
    if stored:
        chunks = stored.beside(texts)
    else:
        chunks = ((chunk, model.unit_vectors(chunk)[0]) for chunk in chunked(texts))
    best, rows = np.zeros((len(queries), 0), np.float32), np.zeros((len(queries), 0), int)
    hits: dict[int, str] = {}
    first = 0
    for chunk, units in chunks:
        filled = np.flatnonzero([bool(text.strip()) for text in chunk])
        best, rows = _merged(best, rows, directions, units[filled], first + filled, top_k)
        hits = {row: chunk[row - first] if row >= first else hits[row] for row in set(rows.flat)}
        first += len(chunk)
    if stored:
        stored.check(hits)
    return [
        [(int(row), hits[row], float(cosine)) for row, cosine in zip(*pair, strict=True)]
        for pair in zip(rows, best, strict=True)
    ]


def _merged(
    best: np.ndarray,
    rows: np.ndarray,
    directions: np.ndarray,
    vectors: np.ndarray,
    numbers: np.ndarray,
    top_k: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's best cosines and their rows [queries, top k], with `vectors` among them too."""
    shape = len(best), min(top_k, best.shape[1] + len(vectors))
    new_best, new_rows = np.empty(shape, np.float32), np.empty(shape, int)
    for start in range(0, len(best), _QUERIES_AT_ONCE):
        some = slice(start, start + _QUERIES_AT_ONCE)
        cosines = np.hstack([best[some], dot_products(directions[some], vectors)])
        places = np.hstack([rows[some], np.tile(numbers, (len(cosines), 1))])
        order = np.argsort(-cosines, axis=1, kind="stable")[:, :top_k]
        new_best[some] = np.take_along_axis(cosines, order, 1)
        new_rows[some] = np.take_along_axis(places, order, 1)
    return new_best, new_rows
