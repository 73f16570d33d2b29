"""Groups of near-identical texts. Their vectors wait on the disk."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from typing import IO

import numpy as np

from fakesent_tf.core.arrays import chunked, copy_key
from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.forks import dot_products
from fakesent_tf.inference.predictor import Predictor
from fakesent_tf.inference.words import word_spans

_BLOCK = 4_096
_ROUNDING = 1e-5  # So that equal texts pass a threshold of 1.
_CONTEXT = 8  # Two texts share a word if they also share this many on each side of it.
_SHORTEST_REST = 10  # Words. A shorter difference keeps some context, since alone it says little.
_LEAST_SHARED = 8  # Fewer shared words can't outweigh the rest of a text.


def duplicate_groups(model: Predictor, texts: Iterable[str], threshold: float) -> list[list[int]]:
    """A row joins the nearest earlier row that leads a group, if it is near enough, or leads one.

    Linking any two near rows would instead chain unrelated ones together, through those between.
    Texts that the model can't read all get like vectors, so they are grouped only if equal.
    """
    if not 0 < threshold <= 1:
        raise SettingsError(f"--threshold is a cosine above 0, up to 1. Received: {threshold}.")
    leaders: list[tuple[int, str]] = []
    followers: dict[int, list[int]] = defaultdict(list)
    unreadable: dict[str, int] = {}  # The first row of each such text.
    first, least = 0, threshold - _ROUNDING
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
                elif cosines[place] >= least and _rest_is_near(
                    model, text, leaders[nearest[place]][1], least
                ):
                    followers[leaders[nearest[place]][0]].append(row)
                else:
                    _offer(cosines, nearest, within[place], len(leaders))
                    stored.write(vectors[place].tobytes())
                    leaders.append((row, text))
            first += len(chunk)
    return [[leader, *followers[leader]] for leader in sorted(followers)]


def _rest_is_near(model: Predictor, text: str, other: str, least: float) -> bool:
    """A banner, a quoted letter or a footer makes two texts near, whatever else they say."""
    if text == other:
        return True
    spans = word_spans(text), word_spans(other)
    contexts = _contexts(text, spans[0]), _contexts(other, spans[1])
    shared = set(contexts[0]) & set(contexts[1])
    if sum(context in shared for context in contexts[0]) < _LEAST_SHARED:
        return True
    rests = [
        _rest(whole, places, [context in shared for context in around])
        for whole, places, around in zip((text, other), spans, contexts, strict=True)
    ]
    if not any(rests):
        return True
    vectors, readable = model.unit_vectors(rests, counted=False)
    return bool(readable.all() and vectors[0] @ vectors[1] >= least)


def _rest(text: str, spans: list[tuple[int, int]], is_shared: list[bool]) -> str:
    """The text without the words that it shares."""
    parts = []
    for skipped, run in itertools.groupby(range(len(spans)), is_shared.__getitem__):
        if not skipped:
            words = list(run)
            # Beside a shared passage, a run begins or ends with its own context.
            before, after = words[0] > 0, words[-1] < len(spans) - 1
            spare = max(0, len(words) - _SHORTEST_REST) // max(1, before + after)
            trim = min(_CONTEXT, spare)
            first, last = words[0] + trim * before, words[-1] - trim * after
            parts.append(text[spans[first][0] : spans[last][1]])
    return " ".join(parts)


def _contexts(text: str, spans: list[tuple[int, int]]) -> list[int]:
    """A hash of each word together with its neighbours."""
    margin = [""] * _CONTEXT
    words = [*margin, *(text[start:end].casefold() for start, end in spans), *margin]
    return [hash(tuple(words[place : place + 2 * _CONTEXT + 1])) for place in range(len(spans))]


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
