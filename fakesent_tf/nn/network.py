"""The Keras model inside `model.keras`: an encoder, its objective and their settings. Internal."""

import json
import pkgutil
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core import files
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.settings import Config, EncoderOptions, RunOptions
from fakesent_tf.core.storage.migrations import FORMAT_VERSION, check_options, current_network
from fakesent_tf.core.storage.model_file import damaged, read_header, unpacked_weights
from fakesent_tf.nn import recurrent
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.objective import Objective
from fakesent_tf.nn.text.vectors import WordVectors
from fakesent_tf.nn.text.vocabulary import Vocabulary
from fakesent_tf.nn.weights import copy_weights


@keras.saving.register_keras_serializable("fakesent_tf")
class Network(keras.Model):
    """Strings [batch] to vectors [batch, dim]. Its config is plain data, and names no class.

    `objective` and `findings` are what the objective's `options` and `findings` gave. A `retired`
    network has the objective's earlier design, which runs but can't be trained.
    """

    def __init__(
        self,
        settings: dict[str, Any],
        encoder: dict[str, Any],
        objective: dict[str, Any] | None = None,
        findings: dict[str, Any] | None = None,
        retired: bool = False,
    ) -> None:
        super().__init__(name="fakesent", dtype="float32")
        self.settings = Config.from_record(settings)
        # These are kept as text, since Keras would wrap a dictionary in order to track it.
        self._options, self._findings = json.dumps(objective or {}), json.dumps(findings or {})
        self.encoder = SentenceEncoder.from_config(encoder)
        self.retired, row = retired, self.settings.row
        build = pkgutil.resolve_name(row.retired if retired else row.implementation)
        check_options(build, objective or {})
        self.objective = build(self.settings, self.encoder, **objective or {})
        self.precision = "float32"
        self._convert_input_args = False
        self._allow_non_tensor_positional_args = True
        self.built = True

    def findings(self) -> dict[str, Any]:
        return json.loads(self._findings)

    def store_findings(self, findings: dict[str, Any]) -> None:
        self._findings = json.dumps(findings)

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        return self.encoder(inputs, training=training)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "settings": self.settings.to_record(),
            "encoder": self.encoder.get_config(),
            "objective": json.loads(self._options),
            "findings": self.findings(),
            "retired": self.retired,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Network":
        arguments = current_network(config)
        check_options(cls, arguments)
        return cls(**arguments)

    def initialize(self) -> None:
        """Gives every trainable weight its first value, which follows from the seed alone."""
        random = np.random.default_rng(self.settings.seed)
        self.encoder.initialize(random)
        self.objective.initialize(random)

    def set_precision(self, precision: str) -> None:
        self.precision = precision
        for layer in self.encoder.rnn, *self.objective.recurrent_layers():
            recurrent.set_precision(layer, precision)

    def write(self, path: files.PathLike) -> None:
        with files.atomic(path) as partial:
            self.save(partial)

    def with_options(self, **options: Any) -> "Network":
        """A copy whose objective has other options. Weights whose shapes change are blank."""
        config = self.get_config()
        changed = Network.from_config(config | {"objective": config["objective"] | options})
        for old, new in zip(self.weights, changed.weights, strict=True):
            if old.shape == new.shape:
                new.assign(old.value)
        return changed

    def folded(self) -> "Network":
        """The same function, with any projection and offsets folded into one narrow table."""
        config, embedding = self.get_config(), self.encoder.embedding
        if embedding.projection is None:
            return self
        config["encoder"] |= {"table_size": None, "tune_table": False}
        narrow = Network.from_config(config)
        rows = embedding.all_vectors()
        narrow.encoder.embedding.offsets.assign(rows[: embedding.learned])
        narrow.encoder.embedding.fill_table(rows[embedding.learned :])
        for part in "rnn", "attention":
            copy_weights(getattr(self.encoder, part), getattr(narrow.encoder, part))
        copy_weights(self.objective, narrow.objective)
        return narrow

    def expanded(self, words: WordVectors) -> "Network":
        """A copy that also knows `words`, whose vectors are frozen."""
        config = self.get_config()
        config["encoder"]["tokens"] += "".join(f"\n{token}" for token in words.tokens)
        larger = Network.from_config(config)
        for old, new in zip(self.weights, larger.weights, strict=True):
            value = old.numpy()
            if old is self.encoder.embedding.table:
                value = np.concatenate([value, words.table])
            new.assign(value)
        return larger


def objective_class(config: RunOptions) -> type[Objective]:
    return pkgutil.resolve_name(config.row.implementation)


def new_encoder(config: EncoderOptions, vocabulary: Vocabulary) -> dict[str, Any]:
    """The config of an encoder for these settings."""
    rows, size = vocabulary.table.shape
    return {
        "name": "encoder",
        "tokens": "\n".join(vocabulary.tokens),
        "learned_tokens": len(vocabulary.tokens) - rows,
        "embedding_size": size,
        "tune_table": config.train_vectors and not config.learns_vectors,
        "tokenizer": {
            "lowercase": config.casing,
            "subwords": vocabulary.subwords,
            "strip_accents": vocabulary.strip_accents,
            "max_tokens": config.max_tokens,
        },
        "encoder": config.encoder,
        "hidden_size": config.hidden_size,
        "gru": config.gru,
        "mean_vectors": config.mean_vectors,
        "mean_states": config.mean_states,
    }


def read_network(path: files.PathLike) -> Network:
    """Loads a run folder or a .keras file. It builds known classes only, so no code in it runs."""
    file, config = read_header(path)
    try:
        network = Network.from_config(config)
        with unpacked_weights(file) as weights:
            network.load_weights(weights)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, OSError, tf.errors.OpError) as error:
        raise damaged(file, error) from error
    return network
