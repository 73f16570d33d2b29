"""Vectors that `encode`, or a student's teacher, gave earlier. They are never taken on trust."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fakesent_tf.core.arrays import chunked, unit_length
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import say
from fakesent_tf.inference.predictor import Predictor
from fakesent_tf.inference.spaces import same_space

_SAMPLE = 24  # Rows at each end.
# Distances between unit vectors: the most that 16-bit floats make, and that a light model does.
_ROUNDING, _QUANTIZING = 0.05, 0.15
_REMEDY = "Run `fakesent encode` again, with this model on these texts."


class StoredVectors:
    def __init__(self, model: Predictor, source: np.ndarray | PathLike) -> None:
        self._model, self._source = model, source
        self._name = str(source) if isinstance(source, str | Path) else "vectors="
        self._first: list[tuple[int, str]] = []
        self._last: deque[tuple[int, str]] = deque(maxlen=_SAMPLE)
        (self._count, width), info = self._open().shape, model.info
        if width < info.dim:
            remedy = _REMEDY
            if width == info.teacher_dim:
                remedy = f"If they lie in its teacher's space, add --dim={width}."
            raise InputError(
                f"{self._name} has vectors of {width} numbers, and this model's have {info.dim}. "
                + remedy
            )

    def beside(self, texts: Iterable[str]) -> Iterator[tuple[list[str], np.ndarray]]:
        """Chunks of the texts, each with its unit vectors."""
        end = 0
        for chunk in chunked(texts):
            start, end = end, end + len(chunk)
            if end <= self._count:
                filled = [(row, text) for row, text in enumerate(chunk, start) if text.strip()]
                self._first += filled[: _SAMPLE - len(self._first)]
                self._last.extend(filled)
                yield chunk, self._rows(slice(start, end))
        if end != self._count:
            raise InputError(
                f"{self._name} has {self._count:,} vectors, but there are {end:,} texts. {_REMEDY}"
            )

    def check(self, hits: dict[int, str]) -> None:
        """Encodes each hit again. The first and last rows show whose vectors these are."""
        sample = dict([*self._first, *self._last])
        if not sample:
            return
        texts = sample | hits
        rows = np.array(list(texts))
        own, readable = self._model.unit_vectors(list(texts.values()), counted=False)
        stored = self._rows(rows)
        distances = np.linalg.norm(own - stored, axis=1)
        if (distances < _ROUNDING).all():
            return
        usual = np.quantile(distances[: len(sample)], 0.25)
        own_sample, stored_sample = own[: len(sample)], stored[: len(sample)]
        cosine = (own_sample * stored_sample).sum(axis=1).mean()
        comparable = usual < _ROUNDING or same_space(own_sample, stored_sample)
        if comparable and usual < _QUANTIZING:
            wrong = distances > max(_ROUNDING, 4 * usual)
        elif comparable and self._model.info.dim == self._model.info.teacher_dim:
            say(
                f"{self._name} isn't this model's, but lies in its teacher's space "
                f"(cosine {cosine:.2f})."
            )
            # A student only comes near its teacher, so only a vector like a stranger's shows.
            strangers = np.median(np.linalg.norm(own_sample[:, None] - stored_sample, axis=2))
            wrong = readable & (distances > max(0.85 * strangers, 2 * usual))
        else:
            raise InputError(
                f"{self._name} was made by another model, or from other texts: its mean cosine "
                f"with this model's vectors for the same rows is {cosine:.3f}. {_REMEDY}"
            )
        if wrong.any():
            row = rows[wrong].min()
            raise InputError(
                f"{self._name} was made by another model, or from other texts: vector {row + 1:,} "
                f"is not that of {texts[row]!r:.60}. {_REMEDY}"
            )

    def _rows(self, rows: slice | np.ndarray) -> np.ndarray:
        # A file is mapped anew each time, so that the pages read don't add up in memory.
        vectors = np.array(self._open()[rows, : self._model.info.dim], np.float32)
        if not np.isfinite(vectors).all():
            raise InputError(f"{self._name} holds NaN or infinity. {_REMEDY}")
        return unit_length(vectors)

    def _open(self) -> np.ndarray:
        try:
            if isinstance(self._source, str | Path):
                array = np.load(Path(self._source).expanduser(), "r")
            else:
                array = np.asarray(self._source)
            if getattr(array, "ndim", 0) != 2 or array.dtype.kind != "f":
                raise ValueError("it is not an array of floats [rows, dim]")
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                f"Can't use {self._name}: {error!s:.200}. Give --vectors the .npy file that "
                "`fakesent encode` wrote."
            ) from error
        return array
