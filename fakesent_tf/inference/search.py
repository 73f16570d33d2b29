"""The texts nearest to each query, in one pass over the texts or over their stored vectors."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fakesent_tf.modeling.backend import Ensemble
from fakesent_tf.support.arrays import chunked, unit_length
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.files import PathLike
from fakesent_tf.support.messages import say

_QUERIES_AT_ONCE = 1_024
_CHECKED_ROWS = 16  # Of each chunk of stored vectors.
_SAME = 0.05  # The distance between unit vectors that rounding to bfloat16 or float16 may make.
_SAME_SPACE = 0.65  # A mean cosine. A student has about 0.85 with its teacher.
_REMEDY = "Run `fakesent encode` again, with this model on these texts."

Found = list[tuple[int, str, float]]  # The row, the text and the cosine, best first.


def nearest(
    model: Ensemble,
    queries: list[str],
    texts: Iterable[str],
    top_k: int,
    stored: np.ndarray | PathLike | None = None,
    skip_blank: bool = False,
) -> list[Found]:
    """Of equal cosines, the earlier row comes first."""
    directions = model.unit_vectors(queries)
    best, rows = np.zeros((len(queries), 0), np.float32), np.zeros((len(queries), 0), int)
    kept: dict[int, str] = {}
    first = 0
    for chunk, vectors in _encoded(model, texts) if stored is None else _read(model, texts, stored):
        usable = np.flatnonzero([bool(text.strip()) or not skip_blank for text in chunk])
        best, rows = _merged(best, rows, directions, vectors[usable], first + usable, top_k)
        kept = {row: chunk[row - first] if row >= first else kept[row] for row in set(rows.flat)}
        first += len(chunk)
    return [
        [(int(row), kept[row], float(cosine)) for row, cosine in zip(*pair, strict=True)]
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
        cosines = np.hstack([best[some], directions[some] @ vectors.T])
        places = np.hstack([rows[some], np.tile(numbers, (len(cosines), 1))])
        order = np.argsort(-cosines, axis=1, kind="stable")[:, :top_k]
        new_best[some], new_rows[some] = (
            np.take_along_axis(x, order, 1) for x in (cosines, places)
        )
    return new_best, new_rows


def _encoded(model: Ensemble, texts: Iterable[str]) -> Iterator[tuple[list[str], np.ndarray]]:
    return ((chunk, model.unit_vectors(chunk)) for chunk in chunked(texts))


def _read(
    model: Ensemble, texts: Iterable[str], stored: np.ndarray | PathLike
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Some rows of each chunk are encoded again, which shows other models and other texts alike."""
    name = str(stored) if isinstance(stored, str | Path) else "vectors="
    (count, width), dim = _open(stored).shape, model.encoder.dim
    if width < dim:
        fits = width == model.teacher_dim
        raise InputError(
            f"{name} has vectors of {width} numbers, and this model's have {dim}. "
            + (f"If they lie in its teacher's space, add --dim={width}." if fits else _REMEDY)
        )
    first, told, chunks = 0, False, chunked(texts)
    recent: deque[float] = deque(maxlen=_CHECKED_ROWS)  # A short last chunk isn't judged alone.
    for chunk in chunks:
        first += len(chunk)
        if first > count:
            break
        # It is mapped anew each time, so that the pages read don't add up in memory.
        vectors = np.array(_open(stored)[first - len(chunk) : first, :dim], np.float32)
        if not np.isfinite(vectors).all():
            raise InputError(f"{name} holds NaN or infinity. {_REMEDY}")
        vectors = unit_length(vectors)
        if (cosine := _checked(model, chunk, vectors, name, recent)) and not told:
            say(
                f"{name} isn't this model's, but lies in its teacher's space (cosine {cosine:.2f})."
            )
            told = True
        yield chunk, vectors
    if (total := first + sum(map(len, chunks))) != count:
        raise InputError(f"{name} has {count:,} vectors, but there are {total:,} texts. {_REMEDY}")


def _checked(
    model: Ensemble, texts: list[str], vectors: np.ndarray, name: str, recent: deque[float]
) -> float | None:
    """None for the model's own vectors. For its teacher's, the mean cosine with its own."""
    filled = np.flatnonzero([bool(text.strip()) for text in texts])
    rows = filled[np.linspace(0, len(filled) - 1, min(len(filled), _CHECKED_ROWS)).astype(int)]
    own = model.unit_vectors([texts[row] for row in rows], warn_of_clips=False)
    if (np.linalg.norm(own - vectors[rows], axis=1) < _SAME).all():
        return None
    recent.extend((own * vectors[rows]).sum(axis=1))
    cosine = float(np.mean(recent))
    if model.encoder.dim == model.teacher_dim and cosine >= _SAME_SPACE:
        return cosine
    raise InputError(
        f"{name} was made by another model, or from other texts: its mean cosine with this model's "
        f"vectors for the same rows is {cosine:.3f}. {_REMEDY}"
    )


def _open(stored: np.ndarray | PathLike) -> np.ndarray:
    is_path = isinstance(stored, str | Path)
    try:
        array = np.load(Path(str(stored)).expanduser(), "r") if is_path else np.asarray(stored)
        if getattr(array, "ndim", 0) != 2 or array.dtype.kind != "f":
            raise ValueError("it is not an array of floats [rows, dim]")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"Can't use {stored if is_path else 'vectors='}: {error!s:.200}. Give --vectors the "
            ".npy file that `fakesent encode` wrote."
        ) from error
    return array
