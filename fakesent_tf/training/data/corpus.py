"""A run's text, from files or from Python."""

import hashlib
import itertools
import pkgutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from fakesent_tf.core.arrays import each_text
from fakesent_tf.core.messages import warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.rules import rules
from fakesent_tf.core.settings import RunOptions
from fakesent_tf.tables import beir
from fakesent_tf.tables import sentences as prose
from fakesent_tf.tables.reading import corpus_files, fingerprint, is_markdown, read_corpus


class Split(NamedTuple):
    """Rows that their corpus has divided itself, in the order to use them in."""

    training: list[str]
    validation: list[str]
    values: dict[str, np.ndarray]  # A whole number for each row of both, by name.
    options: dict[str, Any]  # Arguments for the objective.


class Corpus:
    """Running text. An objective's row may name a subclass, which mustn't import TensorFlow."""

    def __init__(
        self,
        config: RunOptions,
        files: list[str],
        fingerprint: str = "",
        spool: IO[bytes] | None = None,
    ) -> None:
        self.config, self.files, self.fingerprint, self._spool = config, files, fingerprint, spool
        self.name = files[0] if files else "sentences="
        if len(files) > 1:
            self.name += " and the rest"

    @staticmethod
    def find_files(names: Sequence[str]) -> list[str]:
        """A folder in BEIR's layout stands for its corpus, since its queries are for testing."""
        return corpus_files([_without_queries(name) for name in names])

    def take(self, **arguments: Any) -> str:
        """Gets the keywords of `train` that the row `takes`. Returns a text for the fingerprint."""
        return ""

    def sentences(self) -> Iterator[tuple[int, str]]:
        """Each sentence, after its document's number."""
        if self.files:
            return read_corpus(self.files, self.config)
        # An item is a sentence, and a blank one ends a document; or each item is a paragraph.
        documents: Iterable[Iterable[str]]
        if self.config.layout in ("auto", "lines"):
            documents = (lines for filled, lines in itertools.groupby(self.items(), bool) if filled)
        else:
            documents = (prose.split(text, self.config.language) for text in self.items())
        return ((number, text) for number, document in enumerate(documents) for text in document)

    def preview(self) -> Iterator[tuple[str, str]]:
        """Each sentence with what the corpus says of it: here, the next one."""
        sentences = itertools.chain(self.sentences(), [(-1, "")])
        for (document, text), (next_document, following) in itertools.pairwise(sentences):
            yield text, following if document == next_document else ""

    def items(self) -> Iterator[str]:
        """The texts that were given as `sentences=`."""
        assert self._spool
        self._spool.seek(0)
        return (line[:-1].decode() for line in self._spool)


def _without_queries(name: str) -> str:
    folder = Path(name).expanduser()
    return str(beir.corpus_file(folder)) if (folder / beir.QRELS).is_dir() else name


def corpus_class(config: RunOptions) -> type[Corpus]:
    return pkgutil.resolve_name(config.row.corpus)


def corpus_in_files(config: RunOptions, record: dict[str, Any] | None = None) -> Corpus:
    kind = corpus_class(config)
    files = kind.find_files(config.corpus)
    if record and record.get("may_lack_markdown") and any(map(is_markdown, files)):
        others = [file for file in files if not is_markdown(file)]
        if fingerprint(others) == record["corpus_fingerprint"]:
            files = others
    return kind(config, files, fingerprint(files))


@contextmanager
def corpus_in_memory(
    config: RunOptions, scratch: Path, sentences: Iterable[Any], **arguments: Any
) -> Iterator[Corpus]:
    """The sentences wait in a file in `scratch`, since a generator can be read only once."""
    for name in rules(ReadOptions).keys() - {"layout", "language"}:
        if getattr(config, name) != getattr(ReadOptions, name) and not config.validation:
            warn(f"{name}= has no effect: sentences= come from no file.")
    prose.check_language(config.language)
    digest = hashlib.sha256()
    with tempfile.TemporaryFile(dir=scratch) as spool:
        for text in each_text(sentences, missing=""):
            line = f"{prose.tidy(text)}\n".encode()
            digest.update(line)
            spool.write(line)
        corpus = corpus_class(config)(config, [], digest.hexdigest(), spool)
        if taken := corpus.take(**arguments):
            digest.update(taken.encode())
            corpus.fingerprint = digest.hexdigest()
        yield corpus
