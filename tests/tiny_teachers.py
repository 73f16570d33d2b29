"""Made-up teachers: a function, and a transformer's folder with a tiny ONNX graph."""

import json
import re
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
