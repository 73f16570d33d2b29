"""Reads images' features and captions: SentEval's COCO pickles, or three plain files. Internal."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.reading import read_rows

_PICKLES = ("train.pkl", "valid.pkl", "test.pkl")
_PLAIN = ("features.npy", "images.txt", "captions.tsv")
_FOLDERS = ("downstream/COCO", "retrieval", ".")
_REMEDY = "See the retrieval section of docs/evaluation.md for the layout."
_AS_LINES = ReadOptions(format="text")
_FEWEST_IMAGES = 10
_ALLOWED = {
    "numpy": {"ndarray", "dtype"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
    "builtins": {"set", "frozenset", "list", "dict", "tuple"},
    "collections": {"OrderedDict", "defaultdict"},
    "_codecs": {"encode"},  # How pickle's protocol 2 spells bytes.
}


class Images(NamedTuple):
    features: np.ndarray  # [images, dim]
    captions: list[list[str]]


@dataclass(frozen=True)
class Captioned:
    parts: list[Images]  # Training, validation and test.

    def __len__(self) -> int:
        return sum(len(part.captions) for part in self.parts)

    @property
    def sentences(self) -> list[str]:
        return [text for part in self.parts for captions in part.captions for text in captions]

    def without_test(self) -> "Captioned":
        return Captioned(self.parts[:2])


class CaptionFiles:
    def read(self, data_dir: Path) -> Captioned:
        paths = self.paths(data_dir)
        if paths[0].suffix == ".pkl":
            return Captioned([_read_pickle(path) for path in paths])
        features, captions = _read_plain(*paths)
        order = np.random.default_rng(1111).permutation(len(captions))
        parts = np.split(order, [len(order) * 3 // 5, len(order) * 4 // 5])
        return Captioned([Images(features[rows], [captions[i] for i in rows]) for rows in parts])

    def paths(self, data_dir: Path) -> list[Path]:
        """The files of the layout that is most nearly there."""
        layouts = [[data_dir / _FOLDERS[0] / name for name in _PICKLES]]
        layouts += [[data_dir / folder / name for name in _PLAIN] for folder in _FOLDERS]
        return max(layouts, key=lambda paths: sum(path.is_file() for path in paths))


class _DataUnpickler(pickle.Unpickler):
    """A pickle can name any function to call. This one allows only those that build data."""

    def find_class(self, module: str, name: str) -> Any:
        # Older pickles have the modules' names in NumPy 1 and Python 2.
        known = module.replace("numpy.core", "numpy._core").replace("__builtin__", "builtins")
        if name not in _ALLOWED.get(known, ()):
            raise pickle.UnpicklingError(
                f"it asks for {module}.{name}, and only arrays and plain containers are allowed"
            )
        return super().find_class(known, name)


def _read_pickle(path: Path) -> Images:
    try:
        with path.open("rb") as file:
            data = _DataUnpickler(file, encoding="latin-1").load()
        images = range(len(data["features"]))
        features = np.array([data["features"][image] for image in images], np.float32)
        ids = [data["image_to_caption_ids"][image][:5] for image in images]
        # SentEval takes five captions an image, and ends each with a full stop.
        captions = [[data["captions"][i]["cleaned_caption"] + " ." for i in five] for five in ids]
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(
            f"{path} is not one of SentEval's COCO pickles ({type(error).__name__}: {error}). "
            "Fetch it again with SentEval's get_transfer_data.bash."
        ) from error
    return _checked(path, features, captions, fewest=2)


def _read_plain(features_path: Path, names_path: Path, captions_path: Path) -> Images:
    try:
        features = np.load(features_path, allow_pickle=False).astype(np.float32)
    except (OSError, ValueError, EOFError, AttributeError) as error:
        raise InputError(f"{features_path} is not a NumPy array of numbers. {_REMEDY}") from error
    captions: dict[str, list[str]] = {}
    for number, line in enumerate(read_rows(names_path, _AS_LINES), start=1):
        if line.strip() in captions:
            raise InputError(f"{names_path}, line {number}: {line!r} is repeated. List it once.")
        if line.strip():
            captions[line.strip()] = []
    for number, line in enumerate(read_rows(captions_path, _AS_LINES), start=1):
        name, _, caption = (cell.strip() for cell in line.partition("\t"))
        if name in captions and caption:
            captions[name].append(caption)
        elif number > 1 and line.strip():
            raise InputError(
                f"{captions_path}, line {number}: expected a name from {names_path.name}, a tab "
                f"and a caption, but found {line[:80]!r}. Correct or remove the line."
            )
    for name, texts in captions.items():
        if not texts:
            raise InputError(f"{captions_path} has no caption for {name}. Give each image one.")
    return _checked(features_path, features, list(captions.values()), _FEWEST_IMAGES)


def _checked(path: Path, features: np.ndarray, captions: list[list[str]], fewest: int) -> Images:
    if features.ndim != 2 or len(features) != len(captions):
        raise InputError(
            f"{path} must hold one row of features for each of {len(captions)} images, "
            f"but its shape is {list(features.shape)}. {_REMEDY}"
        )
    if len(captions) < fewest or not all(captions) or not np.isfinite(features).all():
        raise InputError(
            f"{path} must describe at least {fewest} images, each with finite features and a "
            f"caption. {_REMEDY}"
        )
    return Images(features, captions)
