"""Any number of texts as requests of a bounded size, all answered by one version of the model."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from fakesent_tf.core.errors import FakesentError

if TYPE_CHECKING:
    from fakesent_tf.serving.connection import Connection

REQUEST_BYTES = 1 << 20  # A longer text goes alone.


class VersionRetired(FakesentError):
    """The server unloaded the version that answered the earlier rows."""


def answers(
    connection: "Connection", chunks: Iterable[list[str]], signature: str
) -> Iterator[tuple[list[str], dict[str, np.ndarray]]]:
    """Yields each chunk of texts with its outputs, in input order."""
    options = connection.options
    version = options.model_version
    for chunk in chunks:
        # A batch costs as much as its longest text, so texts of like length go together.
        order = np.argsort([len(text) for text in chunk], kind="stable")
        parts = []
        for batch in _batches((chunk[index] for index in order), options.batch_size):
            try:
                # Vectors of two versions can't be compared, so the first reply fixes the version.
                rows, version = connection.predict(batch, signature, version)
            except FakesentError as error:
                was_fixed_here = version != options.model_version
                if was_fixed_here and getattr(error, "code", "") == "NOT_FOUND":
                    raise VersionRetired(
                        f"{options.server} unloaded version {version} part-way through the input, "
                        "and rows of two versions must not be mixed. Run the command again."
                    ) from error
                raise
            parts.append(rows)
        input_order = np.argsort(order)
        outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        yield chunk, {name: values[input_order] for name, values in outputs.items()}


def likeliest_first(labels: np.ndarray, chances: np.ndarray) -> list[int]:
    """The classes that a multi-label model gave one text. The others' `labels` are empty."""
    return [number for number in np.argsort(-chances, kind="stable").tolist() if labels[number]]


def _batches(texts: Iterable[str], batch_size: int) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for text in texts:
        encoded = text.encode()
        if batch and (len(batch) == batch_size or size + len(encoded) > REQUEST_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(encoded)
        size += len(encoded)
    yield batch
