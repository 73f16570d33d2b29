"""A pinned light model, and documents for it."""

import zipfile

from samples import ROOT, sentences


def light_models(folder):
    """A student, and another model."""
    with zipfile.ZipFile(ROOT / "tests/formats/light-1.zip") as archive:
        archive.extractall(folder)
    return folder / "student", folder / "classifier"


def prose(count, seed=0):
    return " ".join(sentences(count, seed))
