"""A model as a SavedModel that needs neither Keras nor this package. Internal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from fakesent_tf.core.storage import layout
from fakesent_tf.inference.backend import EMBED
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.tokenizer import CORE_OPS
from fakesent_tf.nn.token_tables import ByteTable

CLASSES = "classes"  # The signature that names a classifier's columns.

_SENTENCES = tf.TensorSpec([None], tf.string, name="sentences")
# With a signature, a list of strings becomes a tensor. Without, each new list would be traced anew.
_ANY_STRINGS = tf.TensorSpec(None, tf.string, name="sentences")
_NEEDS_PYTHON_OR_GPU = ("PyFunc", "EagerPyFunc", "Cudnn", "Nccl", "Xla")


def write(model: KerasBackend, folder: Path, tables: Sequence[ByteTable] = ()) -> dict[str, str]:
    """Returns the name of each signature, with a description of its outputs."""
    encoder = model.encoder
    # Hub wants these lists on the root, and a tf.Module has no setters for them.
    root = tf.__internal__.tracking.AutoTrackable()
    root.variables = [variable.value for variable in encoder.variables]
    root.trainable_variables = [variable.value for variable in encoder.trainable_variables]
    root.regularization_losses = []
    root.byte_tables = list(tables)
    root.tables = [table for part in model.networks for table in part.encoder.lookup_tables()]

    def serve(sentences: tf.Tensor) -> tf.Tensor:
        texts = tf.reshape(sentences, tf.shape(sentences)[:1])  # Keras 2 feeds [batch, 1].
        return encoder.embed(tf.ensure_shape(texts, [None]), Engine.SCAN_OR_FUSED, CORE_OPS)

    def call(sentences: tf.Tensor, training: bool = False) -> tf.Tensor:
        return root.serve(sentences)  # There is no dropout, so training changes nothing.

    root.serve = tf.function(serve, input_signature=[_ANY_STRINGS], autograph=False)
    specs = [_ANY_STRINGS, tf.TensorSpec([], tf.bool, name="training")]
    root.__call__ = tf.function(call, input_signature=specs, autograph=False)

    added = {name: s.description for name, s in model.signatures.items() if s.description}
    if added:
        root.head = [variable.value for variable in model.networks[0].objective.variables]

    def signature(name: str) -> Any:
        def compute(sentences: tf.Tensor) -> dict[str, tf.Tensor]:
            if name == EMBED:
                return {"embeddings": root.serve(sentences)}
            if name == CLASSES:  # TF-Serving's batcher needs a row for each text.
                names = [str(label) for label in model.info.classes]
                return {"classes": tf.tile([names], [tf.size(sentences), 1])}
            return model.outputs(name, sentences, Engine.SCAN_OR_FUSED, CORE_OPS)

        return tf.function(compute, input_signature=[_SENTENCES], autograph=False)

    described = {EMBED: f"`embeddings`: float32 [batch, {encoder.dim}]"} | added
    if model.info.classes:
        described[CLASSES] = "`classes`: string [batch, classes], the same for any text"
    tf.saved_model.save(root, str(folder), {name: signature(name) for name in described})
    return described


def width(folder: Path) -> int | None:
    """The size of an export's vectors, if that can be read."""
    try:
        outputs = _meta_graph(folder).signature_def[EMBED].outputs
        return outputs["embeddings"].tensor_shape.dim[1].size
    except (OSError, DecodeError, IndexError):
        return None


def unservable_ops(folder: Path) -> list[str]:
    """The ops of a SavedModel that aren't TensorFlow's own, or that need Python or a GPU."""
    graph = _meta_graph(folder).graph_def
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    ops = {node.op for node in nodes} - {body.signature.name for body in graph.library.function}
    return sorted(
        op for op in ops if op.startswith(_NEEDS_PYTHON_OR_GPU) or not hasattr(tf.raw_ops, op)
    )


def _meta_graph(folder: Path) -> Any:
    saved = saved_model_pb2.SavedModel.FromString((folder / layout.SAVED_MODEL).read_bytes())
    return saved.meta_graphs[0]
