"""A Hugging Face model as a teacher, by its name or its folder."""

from fakesent_tf.inference import pretrained
from fakesent_tf.inference.pretrained_settings import read_settings
from fakesent_tf.nn.text.vectors import word_pieces
from fakesent_tf.teachers import torch_model
from fakesent_tf.teachers.teacher import Embed, Teacher

_WITHOUT = "Or give --teacher the folder of a copy, or pass --teacher=corpus, which is weaker."


def hub_teacher(name: str) -> Teacher:
    model = pretrained.repository(name, _WITHOUT)
    settings = read_settings(model)
    embed: Embed
    if files := pretrained.onnx_files(model, settings):
        embed = pretrained.OnnxModel(files[0], files[-1], settings)
    else:
        files = torch_model.fetch(model)
        embed = torch_model.load(model, settings)
    vocabulary = word_pieces(model)
    return Teacher(model.name, embed, model.name if vocabulary else None, vocabulary, files)
