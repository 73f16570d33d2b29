"""Groups of near-identical texts. Their vectors wait on the disk, so memory stays flat."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable
from typing import IO

import numpy as np

from fakesent_tf.core.arrays import chunked, copy_key
from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.forks import dot_products
from fakesent_tf.inference.predictor import Predictor

_BLOCK = 4_096
_ROUNDING = 1e-5  # So that equal texts pass a threshold of 1.


def duplicate_groups(model: Predictor, texts: Iterable[str], threshold: float) -> list[list[int]]:
    """A row joins the nearest earlier row that leads a group, if it is near enough, or leads one.

    Linking any two near rows would instead chain unrelated ones together, through those between.
    Texts that the model can't read all get like vectors, so they are grouped only if equal.
    """
    if not 0 < threshold <= 1:
        raise SettingsError(f"--threshold is a cosine above 0, up to 1. Received: {threshold}.")
    leaders: list[int] = []
    followers: dict[int, list[int]] = defaultdict(list)
    unreadable: dict[str, int] = {}  # The first row of each such text.
    first = 0
    with tempfile.TemporaryFile() as stored:
        for chunk in chunked(texts):
            filled = {row: text for row, text in enumerate(chunk, first) if text.strip()}
            vectors, readable = model.unit_vectors(list(filled.values()))
            cosines, nearest = _nearest_stored(vectors, stored)
            within = dot_products(vectors, vectors)
            for place, (row, text) in enumerate(filled.items()):
                if not readable[place]:
                    if (leader := unreadable.setdefault(copy_key(text), row)) != row:
                        followers[leader].append(row)
                elif cosines[place] >= threshold - _ROUNDING:
                    followers[leaders[nearest[place]]].append(row)
                else:
                    _offer(cosines, nearest, within[place], len(leaders))
                    stored.write(vectors[place].tobytes())
                    leaders.append(row)
            first += len(chunk)
    return [[leader, *followers[leader]] for leader in sorted(followers)]


def _nearest_stored(vectors: np.ndarray, stored: IO[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's highest cosine with a leader, and that leader's place among them."""
    cosines, nearest = np.full(len(vectors), -1, np.float32), np.zeros(len(vectors), int)
    dim, first = vectors.shape[1], 0
    stored.seek(0)
    while block := stored.read(4 * dim * _BLOCK):
        products = dot_products(vectors, np.frombuffer(block, np.float32).reshape(-1, dim))
        _offer(cosines, nearest, products.max(axis=1), first + products.argmax(axis=1))
        first += _BLOCK
    return cosines, nearest


def _offer(
    cosines: np.ndarray, nearest: np.ndarray, offered: np.ndarray, places: np.ndarray | int
) -> None:
    np.copyto(nearest, places, where=offered > cosines)
    np.maximum(cosines, offered, out=cosines)
