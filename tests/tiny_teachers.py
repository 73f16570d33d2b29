"""Made-up teachers: a function, and a transformer's folder with a tiny ONNX graph."""

import json
import re
import shutil
import zlib

import numpy as np
import onnx
import safetensors.numpy
from samples import WORDS, write_lines

DIM = 12
PIECES = ["[UNK]", "[CLS]", "[SEP]", *WORDS, "##s"]
TABLE = np.random.default_rng(3).normal(size=(len(PIECES), DIM)).astype(np.float32)
_TIME = "<axes = [1], keepdims = 0>"


def word_vector(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=DIM)


def bag_teacher(texts):
    """The first word counts threefold, which no table alone can copy."""
    rows = [text.lower().replace(".", " .").split() or [""] for text in texts]
    return np.array([sum(map(word_vector, [row[0], row[0], *row])) for row in rows])


def write_graph(path, outputs="float[b, t, d] states", table=TABLE, ids="int64", **saving):
    """`outputs` of rank 3 are the tokens' rows of `table`, and those of rank 2 their maximum."""
    nodes = [
        f"{name} = Identity(rows)" if shape.count(",") == 2 else f"{name} = ReduceMax{_TIME}(rows)"
        for shape, name in re.findall(r"\[(.*?)\] (\w+)", outputs)
    ]
    graph = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]>
        lookup ({ids}[b, t] input_ids, {ids}[b, t] attention_mask) => ({outputs})
        {{ rows = Gather(table, input_ids) {" ".join(nodes)} }}"""
    )
    graph.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(graph, path, **saving)


def write_transformer(folder, pooling="mean_tokens", longest=64):
    """Each token's state is its row of TABLE."""
    (folder / "onnx").mkdir(parents=True)
    (folder / "1_Pooling").mkdir()
    write_graph(folder / "onnx/model.onnx")
    write_lines(folder / "vocab.txt", PIECES)
    safetensors.numpy.save_file({"word_embeddings.weight": TABLE}, folder / "model.safetensors")
    stages = {"": "Transformer", "1_Pooling": "Pooling"}
    settings = {
        "modules.json": [{"path": p, "type": f"models.{kind}"} for p, kind in stages.items()],
        "1_Pooling/config.json": {f"pooling_mode_{pooling}": True, "pooling_mode_other": False},
        "sentence_bert_config.json": {"max_seq_length": longest, "do_lower_case": True},
        "tokenizer_config.json": {"do_lower_case": True},
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "padding": None,
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "model": {
                "type": "WordPiece",
                "unk_token": "[UNK]",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": {piece: number for number, piece in enumerate(PIECES)},
            },
        },
    }
    for name, content in settings.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def write_bert(folder, classes=(), **config):
    """A BERT of one layer with random weights and no ONNX file. Returns the weights."""
    write_transformer(folder)
    shutil.rmtree(folder / "onnx")
    random, layer = np.random.default_rng(0), "encoder.layer.0."
    shapes = {f"{layer}attention.self.{name}": (DIM, DIM) for name in ("query", "key", "value")}
    shapes |= {f"{layer}attention.output.dense": (DIM, DIM), "pooler.dense": (DIM, DIM)}
    shapes |= {f"{layer}intermediate.dense": (20, DIM), f"{layer}output.dense": (DIM, 20)}
    shapes |= {"classifier": (len(classes), DIM)} if classes else {}
    weights = {"embeddings.word_embeddings.weight": TABLE}
    for name, rows in ("position", 64), ("token_type", 2):
        weights[f"embeddings.{name}_embeddings.weight"] = random.normal(0, 0.1, (rows, DIM))
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = random.normal(0, 0.3, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.1, shape[0])
    for name in "embeddings.", f"{layer}attention.output.", f"{layer}output.":
        weights[f"{name}LayerNorm.weight"] = random.normal(1, 0.1, DIM)
        weights[f"{name}LayerNorm.bias"] = random.normal(0, 0.1, DIM)
    weights = {name: np.float32(values) for name, values in weights.items()}
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    config |= {"model_type": "bert", "hidden_size": DIM, "num_attention_heads": 2}
    config |= {"num_hidden_layers": 1, "max_position_embeddings": 64}
    if classes:
        config |= {"architectures": ["BertForSequenceClassification"]}
        config |= {"id2label": dict(enumerate(classes))}
    (folder / "config.json").write_text(json.dumps(config))
    return weights


def write_tunable(folder):
    """An encoder that can be fine-tuned. Frozen, it runs as `write_transformer`'s does."""
    write_bert(folder)
    (folder / "onnx").mkdir()
    write_graph(folder / "onnx/model.onnx")
    return folder
