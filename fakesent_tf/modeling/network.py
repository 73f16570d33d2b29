"""The Keras model inside `model.keras`: an encoder, its objective and their settings. Internal."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.config.settings import DECODER_OBJECTIVES, FORMAT_VERSION, Config
from fakesent_tf.layers import recurrent
from fakesent_tf.layers.encoder import SentenceEncoder
from fakesent_tf.objectives.base import Objective
from fakesent_tf.objectives.contrastive import Contrastive
from fakesent_tf.objectives.detection import Detection
from fakesent_tf.objectives.joint import Joint
from fakesent_tf.objectives.skip_thought import SkipThought
from fakesent_tf.storage.model_file import check_version, damaged, read_header
from fakesent_tf.support import files
from fakesent_tf.text.vectors import WordVectors
from fakesent_tf.text.vocabulary import Vocabulary


@keras.saving.register_keras_serializable("fakesent_tf")
class Network(keras.Model):
    """Strings [batch] to vectors [batch, dim]. Its config is plain data, and names no class."""

    def __init__(
        self,
        settings: dict[str, Any],
        encoder: dict[str, Any],
        decoder_classes: int = 0,
        format_version: int = FORMAT_VERSION,
    ) -> None:
        check_version("This model", format_version)
        super().__init__(name="fakesent", dtype="float32")
        self.settings = Config.from_record(settings)
        self.decoder_classes = decoder_classes
        self.encoder = SentenceEncoder(**encoder)
        self.objective = _objective(self.settings, self.encoder, decoder_classes)
        self._convert_input_args = False
        self._allow_non_tensor_positional_args = True
        self.built = True

    def call(self, inputs: Any, training: bool | None = None) -> tf.Tensor:
        return self.encoder(inputs, training=training)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "settings": self.settings.to_record(),
            "encoder": self.encoder.get_config(),
            "decoder_classes": self.decoder_classes,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Network":
        return cls(**config)

    def initialize(self) -> None:
        """Gives every trainable weight its first value, which follows from the seed alone."""
        random = np.random.default_rng(self.settings.seed)
        self.encoder.initialize(random)
        self.objective.initialize(random)

    def set_precision(self, precision: str) -> None:
        for layer in self.encoder.rnn, *self.objective.recurrent_layers():
            recurrent.set_precision(layer, precision)

    def write(self, path: files.PathLike) -> None:
        with files.atomic(path) as partial:
            self.save(partial)

    def untrained(self) -> "Network":
        """This network as it was before any training."""
        twin = Network(**self.get_config())
        copy_weights(self, twin)
        twin.initialize()
        if self.settings.learns_vectors:  # Then a table is an expansion of what was learned.
            rows, size = twin.encoder.embedding.table.shape
            random = np.random.default_rng([self.settings.seed, 1])
            twin.encoder.embedding.fill_table(recurrent.uniform((rows - 1, size), random))
        return twin

    def expanded(self, words: WordVectors) -> "Network":
        """A copy that also knows `words`, whose vectors are frozen."""
        config = self.get_config()
        config["encoder"]["tokens"] += "".join(f"\n{token}" for token in words.tokens)
        larger = Network(**config)
        for old, new in zip(self.weights, larger.weights, strict=True):
            value = old.numpy()
            if old is self.encoder.embedding.table:
                value = np.concatenate([value, words.table])
            new.assign(value)
        return larger


def _objective(config: Config, encoder: SentenceEncoder, decoder_classes: int) -> Objective:
    if config.objective in DECODER_OBJECTIVES:
        return SkipThought(config, encoder, decoder_classes)
    if config.objective == "contrastive":
        return Contrastive(config)
    return (Joint if config.objective == "joint" else Detection)(config, encoder)


def new_encoder(config: Config, vocabulary: Vocabulary) -> dict[str, Any]:
    """The config of an encoder for these settings."""
    rows, size = vocabulary.table.shape
    return {
        "name": "encoder",
        "tokens": "\n".join(vocabulary.tokens),
        "learned_tokens": len(vocabulary.tokens) - rows,
        "embedding_size": size,
        "tune_table": config.train_vectors and not config.learns_vectors,
        "tokenizer": {
            "lowercase": config.lowercase,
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
    file, config = read_header(path, verify=True)
    try:
        network = Network(**config)
        network.load_weights(file)
    except (ValueError, TypeError, KeyError, AttributeError, OSError, tf.errors.OpError) as error:
        raise damaged(file, error) from error
    return network


def copy_weights(source: keras.Layer, target: keras.Layer) -> None:
    for old, new in zip(source.weights, target.weights, strict=True):
        new.assign(old.value)
