"""Calls an encoder once for each distinct sentence of a series of tasks. Internal."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fakesent_tf.core.errors import InputError

Encode = Callable[[list[str]], Any]  # Anything that NumPy reads as [sentences, dim].
Report = Callable[[str], None]  # It shows a line of progress.
_CHUNK = 1024


class Encodings:
    """`tasks` holds each task's sentences. A vector is kept only while a later task needs it."""

    def __init__(self, encode: Encode, tasks: list[list[str]]) -> None:
        self._encode, self._tasks = encode, tasks
        self._last_use = {text: index for index, texts in enumerate(tasks) for text in texts}
        self._kept: dict[str, np.ndarray] = {}
        self._dim: int | None = None

    def of_task(self, index: int, report: Report) -> np.ndarray:
        """float32 `[sentences, dim]`, in the task's order."""
        texts, known = self._tasks[index], self._kept
        # Sentences of like length need the least padding.
        new = sorted((text for text in dict.fromkeys(texts) if text not in known), key=len)
        for start in range(0, len(new), _CHUNK):
            report(f"encoded {start:,} of {len(new):,} sentences")
            chunk = new[start : start + _CHUNK]
            known.update(zip(chunk, self._checked(chunk), strict=True))
        # Copies, since a view of one row would keep its whole chunk in memory.
        self._kept = {
            text: row.copy() for text, row in known.items() if self._last_use[text] > index
        }
        return np.stack([known[text] for text in texts])

    def _checked(self, texts: list[str]) -> np.ndarray:
        vectors = np.array(self._encode(list(texts)), np.float32)
        if vectors.ndim == 2:
            self._dim = self._dim or vectors.shape[1]
        if vectors.shape != (len(texts), self._dim) or not self._dim:
            raise InputError(
                f"The encoder must give one vector a sentence, all of one size, but gave shape "
                f"{list(vectors.shape)} where [{len(texts)}, {self._dim or 'dim'}] was due."
            )
        if not (finite := np.isfinite(vectors).all(axis=1)).all():
            raise InputError(
                f"The encoder gave NaN or infinity for {texts[finite.argmin()][:80]!r}. It must "
                "give finite numbers for any text: zeros, for instance, if it knows no word."
            )
        return vectors
