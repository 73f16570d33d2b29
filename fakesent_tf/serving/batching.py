"""Runs one batch at a time, so that a server's memory doesn't depend on what it is asked.

A large request is split, and its batches take turns with other requests. Small requests that wait
together share a batch, which is much quicker than running each alone.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.messages import warn
from fakesent_tf.inference.backend import Outputs

# An earlier release's classifier needs some kilobytes of memory for each byte of text.
BATCH_ROWS, BATCH_BYTES = 64, 16 << 10


class Refusal(Exception):
    """A request that gets no result. `code` names the gRPC status that TF-Serving would give."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Served(Protocol):
    """A loaded SavedModel, light model or index."""

    signatures: dict[str, Any]  # Each is a SignatureDef in its JSON form.

    def run(self, signature: str, sentences: list[bytes], **options: Any) -> Outputs: ...


def batches(items: Iterable[bytes], most_rows: float, most_bytes: int) -> Iterator[list[bytes]]:
    """The items in order, in at least one list. An item above `most_bytes` goes alone."""
    batch: list[bytes] = []
    size = 0
    for item in items:
        if batch and (len(batch) == most_rows or size + len(item) > most_bytes):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += len(item)
    yield batch


@dataclass
class _Job:
    call: tuple[Served, str, dict[str, Any]]  # Jobs with equal calls can share a batch.
    remaining: deque[list[bytes]]
    parts: list[Outputs] = field(default_factory=list)
    future: Future[Outputs] = field(default_factory=Future)


class Batcher:
    def __init__(self) -> None:
        self._waiting: deque[_Job] = deque()
        self._worker = ThreadPoolExecutor(1)

    def submit(
        self, served: Served, signature: str, texts: list[bytes], options: dict[str, Any]
    ) -> Future[Outputs]:
        """The future fails with a `Refusal`. Cancelling it drops the batches that haven't run."""
        job = _Job((served, signature, options), deque(batches(texts, BATCH_ROWS, BATCH_BYTES)))
        self._waiting.append(job)
        self._worker.submit(self._run_waiting)
        return job.future

    def close(self) -> None:
        self._worker.shutdown()

    def _run_waiting(self) -> None:
        while self._waiting:
            jobs = [self._waiting.popleft()]
            texts = jobs[0].remaining[0]
            while self._waiting and self._waiting[0].call == jobs[0].call:
                texts = texts + self._waiting[0].remaining[0]
                if len(texts) > BATCH_ROWS or sum(map(len, texts)) > BATCH_BYTES:
                    break
                jobs.append(self._waiting.popleft())
            if jobs := [job for job in jobs if not job.future.cancelled()]:
                self._run(jobs)

    def _run(self, jobs: list[_Job]) -> None:
        served, signature, options = jobs[0].call
        try:
            outputs = served.run(
                signature, [t for job in jobs for t in job.remaining[0]], **options
            )
        except Exception as error:
            if len(jobs) > 1:  # One request's fault must not fail the others.
                for job in jobs:
                    self._run([job])
                return
            with suppress(InvalidStateError):  # Its client may have just left.
                jobs[0].future.set_exception(_as_refusal(error))
            return
        end = 0
        for job in jobs:
            start, end = end, end + len(job.remaining.popleft())
            job.parts.append({name: rows[start:end] for name, rows in outputs.items()})
            if job.remaining:
                self._waiting.append(job)
                continue
            joined = {name: _joined([part[name] for part in job.parts]) for name in outputs}
            with suppress(InvalidStateError):
                job.future.set_result(joined)


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, SettingsError | InputError):
        return Refusal("INVALID_ARGUMENT", str(error))
    warn(f"A request failed: {error!r:.300}")
    return Refusal("INTERNAL", f"{error!s:.300}")


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """An earlier export's `score_words` pads each batch to its own longest text, with "" and 1."""
    if len({part.shape[1:] for part in parts}) > 1:
        width = max(part.shape[1] for part in parts)
        filler = np.array(b"" if parts[0].dtype == object else 1, parts[0].dtype)
        parts = [np.hstack([p, np.full((len(p), width - p.shape[1]), filler)]) for p in parts]
    return np.concatenate(parts)
