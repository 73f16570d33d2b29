"""A run's text, from files or from Python."""

import hashlib
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from fakesent_tf.config.rules import rules
from fakesent_tf.config.settings import Config, ReadOptions
from fakesent_tf.readers import sentences as prose
from fakesent_tf.readers.reading import corpus_files, fingerprint, is_markdown, read_corpus
from fakesent_tf.support.arrays import each_text
from fakesent_tf.support.messages import warn


class Corpus(NamedTuple):
    name: str
    files: list[str]
    fingerprint: str
    read: Callable[[], Iterator[tuple[int, str]]]  # Each sentence, after its document's number.


@contextmanager
def open_corpus(
    config: Config, given: Iterable[Any] | None, scratch: Path, record: dict[str, Any] | None = None
) -> Iterator[Corpus]:
    """`given` sentences wait in a file in `scratch`, since a generator can be read only once."""
    if given is None:
        paths = corpus_files(config.corpus)
        if record and record.get("may_lack_markdown") and any(map(is_markdown, paths)):
            others = [path for path in paths if not is_markdown(path)]
            paths = others if fingerprint(others) == record["corpus_fingerprint"] else paths
        name = paths[0] + " and the rest" * (len(paths) > 1)
        yield Corpus(name, paths, fingerprint(paths), lambda: read_corpus(paths, config))
        return
    for name in rules(ReadOptions).keys() - {"layout", "language"}:
        if getattr(config, name) != getattr(ReadOptions, name):
            warn(f"{name}= has no effect: sentences= come from no file.")
    prose.check_language(config.language)
    digest = hashlib.sha256()
    with tempfile.TemporaryFile(dir=scratch) as spool:
        for text in each_text(given, missing=""):
            line = f"{prose.tidy(text)}\n".encode()
            digest.update(line)
            spool.write(line)
        yield Corpus("sentences=", [], digest.hexdigest(), lambda: _read_back(spool, config))


def _read_back(spool: IO[bytes], options: ReadOptions) -> Iterator[tuple[int, str]]:
    """An item is a sentence, and a blank one ends a document; or each item is a paragraph."""
    spool.seek(0)
    texts = (line[:-1].decode() for line in spool)
    documents: Iterable[Iterable[str]]
    if options.layout in ("auto", "lines"):
        documents = (lines for filled, lines in itertools.groupby(texts, bool) if filled)
    else:
        documents = (prose.split(text, options.language) for text in texts)
    return ((number, text) for number, document in enumerate(documents) for text in document)
