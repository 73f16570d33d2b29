"""What the rest of the package asks of an objective. Only `measure` has no default."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.settings import ObjectiveOptions
from fakesent_tf.inference.backend import ModelInfo, Outputs
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.onnx.encoding import Encoded
from fakesent_tf.nn.onnx.graph import Graph, Value
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.tokenizer import Tokens

# Each name's (sum, count). Sums add up over replicas and batches, where means wouldn't. A sum that
# is a vector, such as a histogram, reaches only `findings`.
Measures = dict[str, tuple[tf.Tensor, tf.Tensor]]


ColumnMaker = Callable[[list[str]], np.ndarray]  # From sentences to numbers [sentences, ...].
Tensors = dict[str, tf.Tensor]
Run = Callable[[tf.Tensor], Tensors]  # From strings [batch] to a signature's own outputs.


class Batch(NamedTuple):
    """Role 0 is the source sentence; the other roles are its fakes or its neighbours."""

    ids: tf.Tensor  # int32 [batch, roles, time], padded with 0: words, and at the end tokens
    present: tf.Tensor  # bool [batch, roles]
    seed: tf.Tensor  # int64 [2]
    columns: dict[str, tf.Tensor] = {}  # Numbers for each source sentence [batch, ...], by name.

    def share(self, index: tf.Tensor, count: int) -> "Batch":
        """One replica's rows. All get as many, some perhaps blank, and so never none."""

        def rows(values: tf.Tensor) -> tf.Tensor:
            blanks = [[0, -tf.shape(values)[0] % count], *[[0, 0]] * (values.shape.rank - 1)]
            return tf.pad(values, blanks)[index::count]

        ids, present, columns = tf.nest.map_structure(rows, (self.ids, self.present, self.columns))
        return Batch(ids, present, self.seed, columns)


class BatchColumns(Protocol):
    """Makes more columns for a batch of word ids, from sentences that are drawn for it."""

    def for_training(self, batch: Batch) -> Tensors: ...

    def for_validation(self, batch: Batch) -> Tensors: ...


class Signature(NamedTuple):
    """Something that a model can compute for a batch of texts, as named outputs [batch, ...]."""

    compute: Callable[[SentenceEncoder, Tokens, Engine], dict[str, tf.Tensor]]
    description: str | None  # For the model card. With None, it is left out of exports.
    finish: Callable[[Outputs], Outputs] = dict  # A last step in Python, for one that is left out.
    # For an export, the same steps that `Model` takes around a backend's run.
    around: Callable[[Run, tf.Tensor, ModelInfo], Tensors] | None = None


class LightOutput(NamedTuple):
    """An output of the light model. It equals the output `key` of a `signature`."""

    name: str  # In model.onnx.
    value: Value
    shape: list[int]  # After the batch.
    description: str  # For the model card.
    signature: str
    key: str


class Objective(keras.Layer):
    """Owns the weights that only its task needs."""

    offsets: tuple[int, ...] = (0,)  # The sentences of an example, counted from its source.
    classes: tuple[Any, ...] = ()  # What its `predict` signature chooses from.
    validation_size = 4_000  # examples
    validation_batch_size = 128

    def __init__(self, config: ObjectiveOptions, encoder: SentenceEncoder) -> None:
        super().__init__(name="objective", dtype="float32")
        self.built = True

    @staticmethod
    def columns(config: ObjectiveOptions) -> dict[str, ColumnMaker]:
        """What to compute once for each sentence. It arrives in `Batch.columns`."""
        return {}

    @staticmethod
    def options(config: ObjectiveOptions, token_counts: np.ndarray) -> dict[str, Any]:
        """More arguments for the constructor, which depend on the corpus and are stored as JSON."""
        return {}

    def initialize(self, random: np.random.Generator) -> None:
        """Gives the trainable weights their first values."""

    def adapt(self, token_counts: np.ndarray) -> None:
        """Fills the weights that come from the corpus."""

    def keep(self, source: "Objective", tokens: np.ndarray, source_tokens: np.ndarray) -> bool:
        """Takes what fits from the objective of --init_from. Returns whether it had any."""
        return False

    def recurrent_layers(self) -> list[keras.Layer]:
        return []

    def batch_columns(
        self,
        encoder: SentenceEncoder,
        spellings: tf.RaggedTensor,
        word_counts: np.ndarray,
        focus: list[int],
    ) -> BatchColumns | None:
        """What makes columns anew for each batch. The arguments describe the corpus's words."""
        return None

    def prepare(self, batch: Batch) -> Batch:
        """What to do in the input pipeline, on word ids and before any fakes are added."""
        return batch

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        """Gives at least the "loss" of a batch of token ids."""
        raise NotImplementedError

    def controls(self, encoder: SentenceEncoder, batch: Batch, engine: Engine) -> Measures:
        """Baselines for the validation measures. They are taken once, on the finished model."""
        return {}

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        """The validation metric by which weights are kept, highest first. None keeps the last."""
        return -measures["loss"] if "loss" in measures else None

    def findings(self, measures: dict[str, Any]) -> dict[str, Any]:
        """What to store with the model as JSON, from the finished model's validation measures."""
        return {}

    def signatures(self) -> dict[str, Signature]:
        return {}

    def light_outputs(self, graph: Graph, encoded: Encoded) -> list[LightOutput]:
        """What it adds to a light model, beside the vectors. Exporting checks each of them."""
        return []


def encode_roles(encoder: SentenceEncoder, batch: Batch, engine: Engine) -> tf.Tensor:
    """The vectors of all the batch's sentences [batch, roles, state size]."""
    vectors = encoder.encode_tokens(unpadded(batch.ids), engine)
    return tf.reshape(vectors, [tf.shape(batch.ids)[0], -1, encoder.state_size])


def global_batch(rows: tf.Tensor) -> tf.Tensor:
    """All the replicas' rows. Gradients flow back to the replica that a row came from."""
    return tf.distribute.get_replica_context().all_gather(rows, axis=0)


def unpadded(ids: tf.Tensor) -> tf.RaggedTensor:
    """Padded ids [..., time] as rows [all the rest, (time)]."""
    ids = tf.reshape(ids, [-1, tf.shape(ids)[-1]])
    lengths = tf.math.count_nonzero(ids, axis=1)
    return tf.RaggedTensor.from_row_lengths(ids[ids > 0], lengths, validate=False)
