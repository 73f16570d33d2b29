"""What the paths of labelled files say about their rows: the split, and a folder's class."""

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from operator import and_
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.core.errors import InputError

PARTS = ("train", "validation", "test")
_SPELLINGS = {
    "train": "train|training|trn|trainval",
    "validation": "validation|validate|valid|val|dev|devel|development",
    "test": "test|testing|tst|test[ab]|devtest|eval|evaluation|holdout|heldout",
}
# These are as often a subject, so they name a split only beside a file that is named as training.
_EVERYDAY_WORDS = {"evaluation", "development", "testing"}
_FILLER = "set|data|dataset|split|part|of|csv|tsv|txt|jsonl?|parquet|xlsx|gz|bz|xz|zip"
_UNLABELLED = re.compile("unsup|unsupervised|unlabell?ed", re.I)


class Marked(NamedTuple):
    path: str
    part: str | None = None
    label: str | None = None  # Only for a file that is one text. "" is no label.
    doubt: str = ""  # What the user should be warned of.


@lru_cache(maxsize=1024)
def part_named(word: str) -> str | None:
    for part, spellings in _SPELLINGS.items():
        if re.fullmatch(f"({spellings})(set|data|split)?", word, re.I):
            return part
    return None


def ends_in_test(path: str) -> bool:
    return _part_of(_words(Path(path).name)[-1:]) == "test"


def mark_tables(paths: Sequence[str], named: Sequence[str]) -> list[Marked]:
    """Finds splits as in test/0.parquet, or in notes_test.csv beside notes_train.csv.

    Args:
        paths: The tables.
        named: What the user typed, which led to them.

    Raises:
        InputError: A name such as course_evaluation.csv may give a split, or only a subject.
    """
    folders = _folders(paths, named)
    words = [[*map(_words, [*folders[path], Path(path).name])] for path in paths]
    # A word that every path has, as in ab_test_1.csv and ab_test_2.csv, tells them no split.
    shared = reduce(and_, (Counter(word for name in names for word in name) for names in words))
    words = [_without(names, shared) for names in words]
    parts_of = defaultdict(set)  # For each name without its split, the splits it comes with.
    for name in itertools.chain(*words):
        parts_of[_subject(name)].add(_part_of(name))
    has_train = any("train" in parts for parts in parts_of.values())

    def is_split(name: list[str]) -> bool:
        parts = parts_of[_subject(name)]
        if not _EVERYDAY_WORDS.isdisjoint(name):
            return "train" in parts
        return len(parts) > 1 or not _subject(name)

    typed = {os.path.expanduser(path) for entry in named for path in [entry, *entry.split(",")]}
    marked = []
    for path, names in zip(paths, words, strict=True):
        parts = filter(None, map(_part_of, filter(is_split, names)))
        part = max(parts, key=PARTS.index, default=None)
        unclear = {"validation", "test"}.intersection(map(_part_of, names))
        if unclear and not part and (has_train or path not in typed):
            rename = "rename it" if has_train else "list each file in --corpus, or rename it"
            raise InputError(
                f"It isn't clear whether {path} holds {min(unclear)} rows. If it does, name it "
                f"{min(unclear)}{Path(path).suffix}. To train on it, {rename}."
            )
        marked.append(Marked(path, part))
    return marked


def _subject(words: list[str]) -> tuple[str, ...]:
    return tuple(word for word in words if not part_named(word))


def mark_texts(paths: Sequence[str], named: Iterable[str]) -> list[Marked]:
    """Finds classes and splits as in spam/1.txt, test/spam/1.txt or spam/test/1.txt."""
    folders = _folders(paths, [os.path.dirname(n) if os.path.isfile(n) else n for n in named])
    stems = {path: part_named(Path(path).stem.rstrip("0123456789-_. ")) for path in paths}
    stems_are_splits = "train" in stems.values()
    shared = reduce(and_, map(set, folders.values()))
    folders = {path: [name for name in folders[path] if name not in shared] for path in paths}
    # Beside bus/ and tram/, train/ is a class.
    layouts = {*map(tuple, folders.values())}
    is_flat = any(len(names) == 1 and not _part_in(names[0]) for names in layouts)
    splits_are_inner = all(_part_in(names[-1]) for names in layouts if names)
    marked = []
    for path, names in folders.items():
        part, doubt = None, ""
        splits = [name for name in names if _part_in(name)]
        if splits and (len(names) > 1 or not is_flat):
            split = splits[-1] if splits_are_inner else splits[0]
            part = _part_in(split)
            names.remove(split)
        elif splits and part_named(names[0]) in ("validation", "test"):
            if names[0].lower() not in _EVERYDAY_WORDS:
                raise InputError(
                    f"It isn't clear whether the folder {names[0]!r} is a class or a split. Rename "
                    "a class, and give a split a folder for each class."
                )
        elif stems_are_splits:
            part = stems[path]
        if len(names) > 1:
            doubt = "The class folders hold further folders. Only the outer ones are classes."
        label = names[0] if names and not _UNLABELLED.fullmatch(names[0]) else ""
        marked.append(Marked(path, part, label, doubt))
    return marked


def _folders(paths: Sequence[str], named: Iterable[str]) -> dict[str, list[str]]:
    """The names of each file's folders, outermost first, that can say something about it."""
    parents = {path: Path(os.path.abspath(path)).parents[::-1] for path in paths}
    files_in = Counter(folder for folders in parents.values() for folder in folders)
    roots = {
        Path(os.path.abspath(os.path.expanduser(re.sub(r"[^/]*[*?].*", "", pattern))))
        for entry in named
        for pattern in [entry, *entry.split(",")]
    }
    # Above what was named, only a fork such as train/ beside test/ counts, and never /home/dev/.
    forks = [folder for folder, count in files_in.items() if count < files_in[folder.parent]]
    has_train = {folder.parent for folder in forks if _part_in(folder.name) == "train"}
    telling = {folder for folder in forks if folder.parent in has_train or part_named(folder.name)}
    telling |= {folder for folder in files_in if not roots.isdisjoint([folder, *folder.parents])}
    return {
        path: [
            folder.name for folder in folders if folder in telling and files_in[folder] < len(paths)
        ]
        for path, folders in parents.items()
    }


def _words(name: str) -> list[str]:
    """Those of notes_test.csv, NotesTest2.csv and the like, without numbers and suffixes."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    name = re.sub(r"(hold|held)[-_ ]out", r"\1out", name)
    return [word for word in re.findall(r"[^\W\d_]+", name) if not re.fullmatch(_FILLER, word)]


def _without(names: list[list[str]], words: Counter[str]) -> list[list[str]]:
    kept = [list(name) for name in names]
    for word in words.elements():
        next(name for name in reversed(kept) if word in name).remove(word)
    return kept


def _part_of(words: list[str]) -> str | None:
    parts = {*map(part_named, words)}
    if {"train", "test"} <= parts:
        return None
    return next((part for part in ("test", "train", "validation") if part in parts), None)


def _part_in(name: str) -> str | None:
    return _part_of(_words(name))
