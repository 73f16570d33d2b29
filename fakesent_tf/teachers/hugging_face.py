"""A Hugging Face model as a teacher, by its name or its folder."""

from pathlib import Path

from fakesent_tf.core.hub import Repository
from fakesent_tf.core.objective_table import MINILM
from fakesent_tf.inference import pretrained
from fakesent_tf.inference.pretrained_settings import read_settings
from fakesent_tf.nn.text.vectors import word_pieces
from fakesent_tf.teachers import torch_model
from fakesent_tf.teachers.teacher import Embed, Teacher

# An int8 copy, which is nearly twice as fast, and whose vectors have a cosine of 0.99 with these.
_ONNX_COPIES = {MINILM: "Xenova/all-MiniLM-L6-v2"}
_WITHOUT = "Or give --teacher the folder of a copy, or pass --teacher=corpus, which is weaker."


def hub_teacher(name: str) -> Teacher:
    if "/" not in name and not Path(name).expanduser().is_dir():
        name = f"sentence-transformers/{name}"
    model = Repository(name, _WITHOUT)
    settings = read_settings(model)
    weights: list[Path] = []
    if settings.pooling in pretrained.POOLINGS and (tokenizer := model.file("tokenizer.json")):
        copy = _ONNX_COPIES.get(model.name)
        weights = pretrained.fetch(Repository(copy, _WITHOUT) if copy else model)
    embed: Embed
    if weights and tokenizer:
        embed = pretrained.OnnxModel(weights[0], tokenizer, settings)
        files = [*weights, tokenizer]
    else:
        files = torch_model.fetch(model)
        embed = torch_model.load(model, settings)
    vocabulary = word_pieces(model)
    return Teacher(model.name, embed, model.name if vocabulary else None, vocabulary, files)
