"""A Keras model as the config and the files of a light one."""

import json
from typing import Any, NamedTuple

from fakesent_tf.core.storage import layout, light_folder
from fakesent_tf.exporting.light.tokenizer import tokenizer_files
from fakesent_tf.exporting.model_card import public_settings
from fakesent_tf.inference.backend import EMBED
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.objective import LightOutput
from fakesent_tf.nn.onnx.encoding import encode, unit_length
from fakesent_tf.nn.onnx.graph import Graph


class Assembled(NamedTuple):
    config: dict[str, Any]
    contents: light_folder.Contents
    outputs: list[LightOutput]


def assemble(model: KerasBackend, bits: int) -> Assembled:
    """`bits` are for each number of a table: 4, 5, 8 or 32."""
    graph, outputs = _graph(model, bits)
    contents = {layout.LIGHT_GRAPH: graph.model().SerializeToString()}
    contents[layout.LIGHT_FINDINGS] = json.dumps(model.info.findings).encode()
    contents |= tokenizer_files(model.networks)
    config = light_folder.sealed(_config(model, graph, outputs), contents)
    return Assembled(config, contents, outputs)


def _graph(model: KerasBackend, bits: int) -> tuple[Graph, list[LightOutput]]:
    graph, info = Graph(bits), model.info
    parts = [encode(graph, network.encoder, part) for part, network in enumerate(model.networks)]
    if info.is_combined:
        vectors = graph.Concat(*(unit_length(graph, part.vectors) for part in parts), axis=1)
        added = []
    else:
        vectors = parts[0].vectors
        added = model.networks[0].objective.light_outputs(graph, parts[0])
    if info.dim < model.encoder.full_dim:
        vectors = graph.Slice(vectors, [0], [info.dim], [1])
    embeddings = LightOutput(
        "embeddings", vectors, [info.dim], "Each text's vector", EMBED, "embeddings"
    )
    outputs = [embeddings, *added]
    for output in outputs:
        graph.output(output.name, output.value, ["batch", *output.shape])
    return graph, outputs


def _config(model: KerasBackend, graph: Graph, outputs: list[LightOutput]) -> dict[str, Any]:
    """What `LightBackend` needs to know."""
    info = model.info
    signatures: dict[str, dict[str, str]] = {}
    for output in outputs:
        signatures.setdefault(output.signature, {})[output.key] = output.name
    return {
        "dim": info.dim,
        "teacher_dim": info.teacher_dim,
        "classes": list(info.classes),
        "max_tokens": [settings.max_tokens for settings in info.settings],
        "state_size": sum(network.encoder.state_size for network in model.networks),
        "bits": graph.bits,
        "inputs": list(graph.inputs),
        "signatures": signatures,
        "training": [public_settings(settings) for settings in info.settings],
    }
