"""A run's text, from files or from Python."""

import hashlib
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from fakesent_tf.config.rules import rules
from fakesent_tf.config.settings import Config, ReadOptions
from fakesent_tf.objectives.classify.corpus import (
    label_values,
    labels_in_memory,
    labels_of_files,
    table_files,
)
from fakesent_tf.objectives.classify.split import Labelled
from fakesent_tf.readers import sentences as prose
from fakesent_tf.readers.reading import corpus_files, fingerprint, is_markdown, read_corpus
from fakesent_tf.support.arrays import each_text
from fakesent_tf.support.messages import warn


class Corpus(NamedTuple):
    name: str
    files: list[str]
    fingerprint: str
    read: Callable[[], Iterator[tuple[int, str]]]  # Each sentence, after its document's number.
    labelled: Callable[[], Labelled] | None = None  # For a classifier, which reads this instead.


@contextmanager
def open_corpus(
    config: Config,
    scratch: Path,
    given: Iterable[Any] | None = None,
    labels: Iterable[Any] | None = None,
    record: dict[str, Any] | None = None,
) -> Iterator[Corpus]:
    """`given` sentences wait in a file in `scratch`, since a generator can be read only once."""
    if given is None:
        paths = (table_files if config.row.labels else corpus_files)(config.corpus)
        if record and record.get("may_lack_markdown") and any(map(is_markdown, paths)):
            others = [path for path in paths if not is_markdown(path)]
            paths = others if fingerprint(others) == record["corpus_fingerprint"] else paths
        name = paths[0] + " and the rest" * (len(paths) > 1)
        labelled = partial(labels_of_files, config, name, paths) if config.row.labels else None
        yield Corpus(name, paths, fingerprint(paths), partial(read_corpus, paths, config), labelled)
        return
    for name in rules(ReadOptions).keys() - {"layout", "language"}:
        if getattr(config, name) != getattr(ReadOptions, name) and not config.validation:
            warn(f"{name}= has no effect: sentences= come from no file.")
    prose.check_language(config.language)
    digest = hashlib.sha256()
    with tempfile.TemporaryFile(dir=scratch) as spool:
        for text in each_text(given, missing=""):
            line = f"{prose.tidy(text)}\n".encode()
            digest.update(line)
            spool.write(line)
        labelled = None
        if labels is not None:
            values = label_values(labels)
            digest.update(repr(values).encode())
            labelled = partial(labels_in_memory, config, _lines(spool), values)
        read = partial(_read_back, spool, config)
        yield Corpus("sentences=", [], digest.hexdigest(), read, labelled)


def _lines(spool: IO[bytes]) -> Iterator[str]:
    spool.seek(0)
    yield from (line[:-1].decode() for line in spool)


def _read_back(spool: IO[bytes], options: ReadOptions) -> Iterator[tuple[int, str]]:
    """An item is a sentence, and a blank one ends a document; or each item is a paragraph."""
    texts = _lines(spool)
    documents: Iterable[Iterable[str]]
    if options.layout in ("auto", "lines"):
        documents = (lines for filled, lines in itertools.groupby(texts, bool) if filled)
    else:
        documents = (prose.split(text, options.language) for text in texts)
    return ((number, text) for number, document in enumerate(documents) for text in document)
