"""The Python client of TF-Serving and of the development server."""

from typing import Any

import numpy as np

from fakesent_tf.core.arrays import Sentences, as_texts, chunked
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.rules import checked
from fakesent_tf.serving.client_options import ClientOptions
from fakesent_tf.serving.streaming import VersionRetired, answers, likeliest_first


class Client:
    """Encodes, scores and classifies sentences on a gRPC server. Threads may share one client.

    >>> with fakesent_tf.Client(address) as client:  # Such as "localhost:8500".
    ...     len(client.encode(["A sentence.", "Another."]))
    2

    Every row of one call comes from the same version of the model. A failed request raises
    `FakesentError`, whose `__cause__` is gRPC's error.

    Args:
        server: The gRPC address, as HOST:PORT.
        model_name: The name that the model is served under.
        model_version: The version to ask; by default, the newest at the time of each call.
        timeout: Seconds allowed for one request and its retries.
        retries: How often to try a request again while the server is UNAVAILABLE.
        batch_size: The most sentences in one request. Longer inputs are split.
        tls: Encrypt, and trust the public certificate authorities.
        ca_file: Encrypt, and trust the certificates in this PEM file instead.
    """

    def __init__(
        self,
        server: str = ClientOptions.server,
        *,
        model_name: str = ClientOptions.model_name,
        model_version: int | None = None,
        timeout: float = ClientOptions.timeout,
        retries: int = ClientOptions.retries,
        batch_size: int = ClientOptions.batch_size,
        tls: bool = False,
        ca_file: PathLike | None = None,
    ) -> None:
        given = {
            "server": server,
            "model_name": model_name,
            "model_version": model_version,
            "timeout": timeout,
            "retries": retries,
            "batch_size": batch_size,
            "tls": tls,
            "ca_file": ca_file,
        }
        options = ClientOptions(**checked(ClientOptions, given))
        # Imported late, so that the package can export this class without the `serving` extra.
        from fakesent_tf.serving.connection import Connection

        self._connection = Connection(options)

    def encode(self, sentences: Sentences) -> np.ndarray:
        """float32 `[n, dim]`, in input order."""
        return self._ask(as_texts(sentences), "serving_default")

    def score(self, sentences: Sentences) -> np.ndarray:
        """float32 `[n]`: each sentence's probability of being real."""
        return self._ask(as_texts(sentences), "score")

    def predict(self, sentences: Sentences) -> Any:
        """A classifier's likeliest label for each sentence, as strings `[n]`.

        A multi-label classifier gives a list for each sentence.
        """
        outputs = self._outputs(as_texts(sentences), "predict")
        if outputs["labels"].ndim == 1:
            return np.array([label.decode() for label in outputs["labels"]], str)
        rows = zip(outputs["labels"], outputs["numbers"], strict=True)
        return [[names[n].decode() for n in likeliest_first(names, row)] for names, row in rows]

    def predict_proba(self, sentences: Sentences) -> np.ndarray:
        """float32 `[n, classes]`. The columns are in the order of `classes`."""
        return self._ask(as_texts(sentences), "predict")

    def familiarity(self, sentences: Sentences) -> np.ndarray:
        """float32 `[n]`: how much each sentence looks like a classifier's training rows."""
        return self._ask(as_texts(sentences), "familiarity")

    @property
    def classes(self) -> list[str]:
        """A classifier's labels, as strings. Each use asks the server, whose model may change."""
        return self._connection.classes()

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, texts: list[str], signature: str) -> np.ndarray:
        return self._outputs(texts, signature)["numbers"]

    def _outputs(self, texts: list[str], signature: str) -> dict[str, np.ndarray]:
        if not texts:  # Only the server knows `dim`, and its batcher refuses an empty tensor.
            return {name: rows[:0] for name, rows in self._outputs([""], signature).items()}
        try:
            answered = list(answers(self._connection, chunked(texts), signature))
        except VersionRetired:  # Start again, with the version that replaced it.
            answered = list(answers(self._connection, chunked(texts), signature))
        return {name: np.concatenate([x[name] for _, x in answered]) for name in answered[0][1]}
