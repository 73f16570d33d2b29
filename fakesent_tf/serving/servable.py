"""One exported version, run as TF-Serving runs it: a session, and the signatures' tensor names."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the ops that exports of format 1 use)
from google.protobuf.json_format import MessageToDict

from fakesent_tf.core.files import without_wildcards


class Servable:
    def __init__(self, path: Path) -> None:
        # The session closes when the last request that uses it lets go.
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default(), without_wildcards(path) as plain:
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(plain))
        self.signatures = MessageToDict(
            type(meta_graph)(signature_def=meta_graph.signature_def),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
        )["signature_def"]
        usable = [name for name, s in self.signatures.items() if [*s["inputs"]] == ["sentences"]]
        if "serving_default" not in usable:
            raise ValueError("it has no serving_default signature that takes `sentences`")
        for name in usable:  # A first run optimises the graph, which no client should wait for.
            self.run(name, [b"A warm-up."])

    def run(self, signature: str, sentences: list[bytes], **_: Any) -> dict[str, np.ndarray]:
        definition = self.signatures[signature]
        return self._session.run(
            {name: tensor["name"] for name, tensor in definition["outputs"].items()},
            {definition["inputs"]["sentences"]["name"]: np.array(sentences, object)},
        )
