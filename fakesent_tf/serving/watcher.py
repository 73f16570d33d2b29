"""The versions that the development server has loaded, kept in step with a folder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the ops that exports of format 1 use)

from fakesent_tf.serving.tf_serving import KEPT_VERSIONS, numbered_versions
from fakesent_tf.support.files import without_wildcards
from fakesent_tf.support.messages import say, warn


class Servable:
    """One version, run as TF-Serving runs it: a session, and the signatures' tensor names."""

    def __init__(self, path: Path) -> None:
        # The session closes when the last request that uses it lets go.
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        with self._session.graph.as_default(), without_wildcards(path) as plain:
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(plain))
        self.signatures = dict(meta_graph.signature_def)
        usable = [name for name, s in self.signatures.items() if set(s.inputs) == {"sentences"}]
        if "serving_default" not in usable:
            raise ValueError("it has no serving_default signature that takes `sentences`")
        for name in usable:  # A first run optimises the graph, which no client should wait for.
            self.run(name, [b"A warm-up."])

    def run(self, signature: str, sentences: Sequence[bytes]) -> dict[str, np.ndarray]:
        definition = self.signatures[signature]
        return self._session.run(
            {name: tensor.name for name, tensor in definition.outputs.items()},
            {definition.inputs["sentences"].name: np.array(sentences, object)},
        )


class Watcher:
    """`refresh` replaces `loaded` and `retired` whole, so that requests read them without locks."""

    def __init__(self, export_dir: Path) -> None:
        self.export_dir = export_dir
        self.loaded: dict[int, Servable] = {}
        self.retired: dict[int, str] = {}  # Why it failed to load, or "" if it was unloaded.
        self._tried: dict[int, object] = {}  # Each version's files, as they were last read.

    def refresh(self) -> None:
        """Loads the newest versions that work, and only then drops the others."""
        wanted: dict[int, Servable] = {}
        for number, path in sorted(numbered_versions(self.export_dir).items(), reverse=True):
            if servable := self._load(number, path) or self.loaded.get(number):
                wanted[number] = servable
            if len(wanted) == KEPT_VERSIONS:
                break
        if wanted:  # A folder that is being replaced must not take the model down.
            self.retired = self.retired | dict.fromkeys(self.loaded.keys() - wanted.keys(), "")
            self.loaded = wanted

    def _load(self, number: int, path: Path) -> Servable | None:
        """None if it fails, or if its files are those that are loaded or that failed before."""
        files = _listing(path)
        if self._tried.get(number) == files and (number in self.loaded or self.retired.get(number)):
            return None
        self._tried[number] = files
        try:
            servable = Servable(path)
        except Exception as error:  # TensorFlow has a dozen kinds, and none may stop the server.
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            self.retired = self.retired | {number: reason}
            warn(
                f"Can't load {path}, which is damaged, half copied or not an export of this "
                f"package. Copy or export it again, or remove it. TensorFlow says: {reason:.300}"
            )
            return None
        say(f"Loaded version {number}.")
        return servable


def _listing(folder: Path) -> list[tuple[Path, int, int]]:
    try:
        files = [(file, file.stat()) for file in sorted(folder.rglob("*"))]
    except OSError:
        return []
    return [(file, stat.st_size, stat.st_ctime_ns) for file, stat in files]
