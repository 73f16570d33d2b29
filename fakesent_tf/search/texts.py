"""An index's documents and passages, in SQLite.

A section is what gets ranked: a whole document, or one run of the passages of a long one.
Documents, sections and passages are each numbered from 0, in the order of the input.
"""

import hashlib
import itertools
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import Progress
from fakesent_tf.core.storage import index_folder, layout
from fakesent_tf.search.documents import Document, Id
from fakesent_tf.search.passages import cut

_SECTION_PASSAGES = 12
_SAMPLE = 100

# `id` has no type, so that a number stays one. A failed build is deleted, so it needs no journal.
_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -32000;
    CREATE TABLE documents (number INTEGER PRIMARY KEY, id NOT NULL UNIQUE, title TEXT);
    CREATE TABLE passages (number INTEGER PRIMARY KEY, document INTEGER, text TEXT, digest BLOB);
"""
_PASSAGES = """
    SELECT id, title, text, digest FROM passages JOIN documents ON documents.number = document
    WHERE passages.number >= ? AND passages.number < ? ORDER BY passages.number
"""


class Passage(NamedTuple):
    id: Id
    title: str
    text: str
    digest: bytes  # Of its title and its text.


def write_texts(data: Path, documents: Iterable[Document]) -> int:
    """Returns how many were blank. Those keep their numbers, but aren't stored."""
    starts, owners = array("q"), array("q")
    count = blanks = 0
    try:
        with closing(sqlite3.connect(data / layout.SEARCH_TEXTS)) as store, Progress() as progress:
            store.executescript(_TABLES)
            for number, document in enumerate(documents):
                if document.is_blank:
                    blanks += 1
                    continue
                added = _add(store, number, document, count)
                sections = -(-added // _SECTION_PASSAGES)
                starts.extend(count + added * part // sections for part in range(sections))
                owners.extend([number] * sections)
                count += added
                progress.show(f"Read {number + 1:,} documents")
            store.execute("CREATE INDEX digests ON passages (digest)")
            store.commit()
    except sqlite3.OperationalError as error:  # Such as a full disk.
        raise OSError(str(error)) from error
    if not count:
        raise InputError("There is nothing to index: no document has any text. Check the input.")
    starts.append(count)
    owners.append(-1)
    np.save(data / layout.SEARCH_SECTIONS, np.array([starts, owners], "<i8"))
    return blanks


def _add(store: sqlite3.Connection, number: int, document: Document, first: int) -> int:
    title = " ".join(document.title.split())
    try:
        store.execute("INSERT INTO documents VALUES (?, ?, ?)", (number, document.id, title))
    except sqlite3.IntegrityError as error:
        [earlier] = store.execute("SELECT number FROM documents WHERE id = ?", [document.id])
        raise InputError(
            f"Documents {earlier[0] + 1:,} and {number + 1:,} have the same id, "
            f"{document.id!r:.80}. Give each its own, or name another --id_column."
        ) from error
    texts = cut(document.text) or cut(title)
    rows = [(place, number, text, _digest(title, text)) for place, text in enumerate(texts, first)]
    store.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", rows)
    return len(rows)


def _digest(title: str, text: str) -> bytes:
    return hashlib.blake2b(f"{title}\n{text}".encode(), digest_size=12).digest()


class Texts:
    """Threads may share it, and it goes on working when its files are deleted."""

    def __init__(self, data: Path) -> None:
        self._folder = data.parent
        address = f"{(data / layout.SEARCH_TEXTS).absolute().as_uri()}?immutable=1"
        self._store = sqlite3.connect(
            address, uri=True, check_same_thread=False, cached_statements=0
        )
        # Each section's first passage, with the count of all after them; and its document.
        self.starts, owners = np.asarray(np.load(data / layout.SEARCH_SECTIONS, "r"))
        self.owners = owners[:-1]
        self.passage_count = int(self.starts[-1])

    def __del__(self) -> None:
        if hasattr(self, "_store"):
            self._store.close()

    def document_count(self) -> int:
        return 1 + int(np.count_nonzero(self.owners[1:] != self.owners[:-1]))

    def passages(self, first: int, end: int) -> list[Passage]:
        return list(map(Passage._make, self._select(_PASSAGES, [int(first), int(end)])))

    def section(self, number: int) -> list[Passage]:
        return self.passages(*self.starts[number : number + 2])

    def sections_of(self, passages: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, passages, "right") - 1

    def sample(self) -> list[list[Passage]]:
        """Some sections, evenly spread."""
        numbers = np.unique(np.linspace(0, len(self.owners) - 1, _SAMPLE, dtype=int))
        return [self.section(number) for number in numbers]

    def sections(self, passages: int = 4_096) -> Iterator[list[list[Passage]]]:
        """All the sections, in chunks of about that many passages."""
        section = 0
        while section < len(self.owners):
            end = int(np.searchsorted(self.starts, self.starts[section] + passages))
            starts = self.starts[section : end + 1]
            rows = self.passages(starts[0], starts[-1])
            yield [rows[first:last] for first, last in itertools.pairwise(starts - starts[0])]
            section = end

    def ids(self, documents: Sequence[int]) -> list[Id]:
        found = dict(self._among("SELECT number, id FROM documents WHERE number", documents))
        return [found[number] for number in documents]

    def known_ids(self, ids: Sequence[Id]) -> set[Id]:
        return {id for (id,) in self._among("SELECT id FROM documents WHERE id", ids)}

    def all_ids(self) -> Iterator[list[Id]]:
        for first in range(0, len(self.owners), 4_096):
            query = "SELECT id FROM documents WHERE number >= ? AND number < ?"
            end = self.owners[first + 4_096] if first + 4_096 < len(self.owners) else 2**62
            yield [id for (id,) in self._select(query, [int(self.owners[first]), int(end)])]

    def numbers(self, digests: Sequence[bytes]) -> dict[bytes, int]:
        """A passage for each of the digests that one has."""
        query = "SELECT digest, MIN(number) FROM passages WHERE digest"
        return dict(self._among(query, digests, "GROUP BY digest"))

    def _among(self, query: str, values: Sequence[Any], ending: str = "") -> Iterator[Any]:
        for first in range(0, len(values), 900):  # SQLite limits a query's values.
            some = values[first : first + 900]
            yield from self._select(f"{query} IN ({','.join('?' * len(some))}) {ending}", some)

    def _select(self, query: str, values: Sequence[Any]) -> list[Any]:
        try:
            return self._store.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise index_folder.damaged(self._folder, error) from error
