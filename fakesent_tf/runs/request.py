"""What a `train` command asks for, checked before TensorFlow is loaded. Internal."""

from typing import Any

from fakesent_tf.config.rules import checked
from fakesent_tf.config.settings import Config, resolve
from fakesent_tf.storage.model_file import read_header
from fakesent_tf.storage.run_folder import RunFolder

# What --init_from settles, and what it only suggests.
_FIXED = ("encoder", "hidden_size", "gru", "lowercase", "word_vectors", "embedding_size")
_SUGGESTED = ("objective", "mean_vectors", "mean_states", "max_tokens", "head_size")


class Request:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.named = checked(Config, settings)
        self._fixed: dict[str, Any] = {}
        self._suggested: dict[str, Any] = {}
        if source := self.named.get("init_from"):
            self._inherit(source)
        self.config = resolve(self.named, self._fixed, self._suggested)
        self.folder = RunFolder(self.config.run_dir)
        record = self.folder.read_record() or {}
        fell_back = record.get("word_vectors_unavailable") == self.config.word_vectors
        if fell_back and not self.config.overwrite:
            self.config = self.without_vectors()

    def without_vectors(self) -> Config:
        return resolve(self.named | {"word_vectors": "none"})

    def _inherit(self, source: str) -> None:
        # A run that has begun no longer needs the model that it began from.
        resuming = "run_dir" in self.named and not self.named.get("overwrite")
        record = RunFolder(self.named["run_dir"]).read_record() if resuming else None
        if record and record["settings"]["init_from"] == source:
            old = record["settings"]
        else:
            old = read_header(source)[1]["settings"]
        old = Config.from_record(old).to_record()  # With the settings that are newer than it.
        self._fixed = {name: old[name] for name in _FIXED}
        if old["train_vectors"]:
            self._fixed["train_vectors"] = True
        self._suggested = {name: old[name] for name in _SUGGESTED}
