"""A pinned light model, and documents for it."""

import zipfile

import numpy as np
from samples import ROOT, sentences

from fakesent_tf.search.encoder import Encoder


class FunctionEncoder(Encoder):
    def __init__(self, function):
        self.function = function

    def run(self, texts):
        return self.function(texts), np.zeros(len(texts), bool)


def light_models(folder):
    """A student, and another model."""
    with zipfile.ZipFile(ROOT / "tests/formats/light-1.zip") as archive:
        archive.extractall(folder)
    return folder / "student", folder / "classifier"


def prose(count, seed=0):
    return " ".join(sentences(count, seed))
