"""A model as a SavedModel that needs neither Keras nor this package. Internal."""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from fakesent_tf.layers.recurrent import Engine
from fakesent_tf.model import Model
from fakesent_tf.objectives.detection import Detection

_SENTENCES = tf.TensorSpec([None], tf.string, name="sentences")
# TF-Serving links TensorFlow's own ops, and these of tensorflow-text.
_TEXT_OPS = {"CaseFoldUTF8", "NormalizeUTF8", "WordpieceTokenizeWithOffsets"}
_NEEDS_PYTHON_OR_GPU = ("PyFunc", "EagerPyFunc", "Cudnn", "Nccl", "Xla")


def write(model: Model, folder: Path) -> list[str]:
    """Returns the names of the signatures."""
    encoder, (network, *others) = model._encoder, model._networks
    # Hub wants these lists on the root, and a tf.Module has no setters for them.
    root = tf.__internal__.tracking.AutoTrackable()
    root.variables = [variable.value for variable in encoder.variables]
    root.trainable_variables = [variable.value for variable in encoder.trainable_variables]
    root.regularization_losses = []
    root.tables = [part.encoder.tokenizer.table for part in model._networks]

    def serve(sentences: tf.Tensor) -> tf.Tensor:
        return encoder.embed_any(sentences, Engine.SCAN)

    root.serve = tf.function(serve, input_signature=[_SENTENCES], autograph=False)

    def call(sentences: tf.Tensor, training: bool = False) -> tf.Tensor:
        return root.serve(sentences)  # There is no dropout, so training changes nothing.

    root.__call__ = tf.function(call, autograph=False)
    for training in False, True, tf.TensorSpec([], tf.bool):
        root.__call__.get_concrete_function(_SENTENCES, training)

    outputs = {"serving_default": lambda sentences: {"embeddings": root.serve(sentences)}}
    if not others and isinstance(detector := network.objective, Detection):
        root.detector = [variable.value for variable in detector.variables]
        outputs["score"] = lambda sentences: {
            "probabilities": detector.probabilities(network.encoder, sentences, Engine.SCAN)
        }
    signatures = {
        name: tf.function(function, input_signature=[_SENTENCES], autograph=False)
        for name, function in outputs.items()
    }
    tf.saved_model.save(root, str(folder), signatures)
    return list(signatures)


def unservable_ops(folder: Path) -> list[str]:
    """The ops of a SavedModel that stock TF-Serving can't run on a CPU."""
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    graph = saved.meta_graphs[0].graph_def
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    ops = {node.op for node in nodes} - {body.signature.name for body in graph.library.function}
    return sorted(
        op
        for op in ops - _TEXT_OPS
        if op.startswith(_NEEDS_PYTHON_OR_GPU) or not hasattr(tf.raw_ops, op)
    )
