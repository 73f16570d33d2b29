"""The Python client of TF-Serving and of the built-in server."""

from typing import Any

import numpy as np

from fakesent_tf.core.arrays import Sentences, as_texts, chunked
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.rules import checked
from fakesent_tf.serving.client_options import ClientOptions


class Client:
    """Encodes, scores and classifies sentences on a gRPC server. Threads may share one client.

    >>> with fakesent_tf.Client(address) as client:  # Such as "localhost:8500".
    ...     len(client.encode(["A sentence.", "Another."]))
    2

    The methods take any iterable of `str` or `bytes`, and keep its order. Every row of one call
    comes from the same version of the model. A failed request raises `FakesentError`, whose
    `__cause__` is gRPC's error.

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
        """float32 [n, dim], the sentences' vectors."""
        return self._numbers(sentences, "serving_default")

    def score(self, sentences: Sentences) -> np.ndarray:
        """float32 [n], the probability that each sentence is real."""
        return self._numbers(sentences, "score")

    def predict(self, sentences: Sentences) -> Any:
        """Each sentence's likeliest label, as strings [n]. A multi-label model gives lists."""
        texts = as_texts(sentences)
        answers = self._answers(texts, "predict")
        labels = [[label for label, _ in answer.chosen()] for answer in answers[: len(texts)]]
        is_multilabel = isinstance(answers[0].labels, np.ndarray)
        return labels if is_multilabel else np.array(labels, str).reshape(-1)

    def predict_proba(self, sentences: Sentences) -> np.ndarray:
        """float32 [n, classes]. The columns are in the order of `classes`."""
        return self._numbers(sentences, "predict")

    def familiarity(self, sentences: Sentences) -> np.ndarray:
        """float32 [n], how much each sentence looks like a classifier's training rows."""
        return self._numbers(sentences, "familiarity")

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

    def _numbers(self, sentences: Sentences, signature: str) -> np.ndarray:
        texts = as_texts(sentences)
        return np.array([answer.numbers for answer in self._answers(texts, signature)])[
            : len(texts)
        ]

    def _answers(self, texts: list[str], signature: str) -> list[Any]:
        from fakesent_tf.serving.connection import VersionRetired

        # Only the server knows a row's shape, and its batcher refuses an empty tensor.
        chunks = list(chunked(texts or [""]))
        try:
            answered = list(self._connection.answers(chunks, signature))
        except VersionRetired:  # The version that replaced it answers from the start.
            answered = list(self._connection.answers(chunks, signature))
        return [answer for _, answers in answered for answer in answers]
