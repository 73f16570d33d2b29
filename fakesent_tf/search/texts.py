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

from fakesent_tf.core.arrays import batched
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.forks import delaying_forks
from fakesent_tf.core.messages import Progress, warn
from fakesent_tf.core.storage import index_folder, layout
from fakesent_tf.search.documents import Document, Id
from fakesent_tf.search.markup import Heading
from fakesent_tf.search.passages import cut

_SECTION_PASSAGES = 12
_SAMPLE = 100
_CHUNK = 2_048  # Passages.
_MOST_VALUES = 900  # SQLite limits how many a query may have.

# `id` has no type, so that a number stays one. A failed build is deleted, so it needs no journal.
_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -32000;
    CREATE TABLE documents (number INTEGER PRIMARY KEY, id NOT NULL UNIQUE, title TEXT);
    CREATE TABLE passages (
        number INTEGER PRIMARY KEY, document INTEGER, text TEXT, digest BLOB, heading, anchor
    );
"""
_PASSAGES = """
    SELECT id, title, text, digest, {headings}
    FROM passages JOIN documents ON documents.number = document
    WHERE passages.number >= ? AND passages.number < ? ORDER BY passages.number
"""


class Passage(NamedTuple):
    id: Id
    title: str
    text: str
    digest: bytes  # Of all that its vector is made from.
    heading: str
    anchor: str

    @property
    def context(self) -> str:
        """The title and heading, which say what the passage is about."""
        return _context(self.title, self.heading)


def write_texts(data: Path, documents: Iterable[Document]) -> "Texts":
    """Stores the documents as passages. Blank ones keep their numbers, but are left out."""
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
    if blanks:
        warn(f"{blanks:,} blank document(s) were left out, so they are never found.")
    return Texts(data)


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
    passages = list(_passages(document)) or [(text, "", "") for text in cut(title)]
    rows = [
        (place, number, text, _digest(_context(title, heading), text), heading, anchor)
        for place, (text, heading, anchor) in enumerate(passages, first)
    ]
    store.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)", rows)
    return len(rows)


def _passages(document: Document) -> Iterator[tuple[str, str, str]]:
    """Each with its heading and anchor. An edit under one heading changes no other's passages."""
    headings = [Heading(0, "", ""), *document.headings]
    ends = [*(heading.start for heading in document.headings), len(document.text)]
    start = 0
    for heading, end in zip(headings, ends, strict=True):
        # A heading with nothing of its own below it goes with the next.
        if document.text[heading.start : end].strip() != heading.text or end == ends[-1]:
            yield from (
                (text, heading.text, heading.anchor) for text in cut(document.text[start:end])
            )
            start = end


def _context(title: str, heading: str) -> str:
    return ": ".join(filter(None, [title, heading]))


def _digest(context: str, text: str) -> bytes:
    return hashlib.blake2b(f"{context}\n{text}".encode(), digest_size=12).digest()


class Texts:
    """Threads may share it, and it goes on working when its files are deleted."""

    def __init__(self, data: Path) -> None:
        self._folder = data.parent
        address = f"{(data / layout.SEARCH_TEXTS).absolute().as_uri()}?immutable=1"
        self._store = sqlite3.connect(
            address, uri=True, check_same_thread=False, cached_statements=0
        )
        # Each section's first passage and its document. `starts` ends in the count of passages.
        self.starts, owners = np.asarray(np.load(data / layout.SEARCH_SECTIONS, "r"))
        self.owners = owners[:-1]
        self.passage_count = int(self.starts[-1])
        columns = [row[1] for row in self._select("PRAGMA table_info(passages)", [])]
        headings = "heading, anchor" if "heading" in columns else "'', ''"  # Format 1 has none.
        self._passages = _PASSAGES.format(headings=headings)

    def __del__(self) -> None:
        if hasattr(self, "_store"):
            self._store.close()

    def document_count(self) -> int:
        return 1 + int(np.count_nonzero(self.owners[1:] != self.owners[:-1]))

    def passages(self, first: int, end: int) -> list[Passage]:
        return list(map(Passage._make, self._select(self._passages, [int(first), int(end)])))

    def chunks(self) -> Iterator[list[Passage]]:
        """All the passages, in order."""
        for first in range(0, self.passage_count, _CHUNK):
            yield self.passages(first, first + _CHUNK)

    def section(self, number: int) -> list[Passage]:
        return self.passages(*self.starts[number : number + 2])

    def sections_of(self, passages: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, passages, "right") - 1

    def sections_within(self, prefix: str) -> np.ndarray:
        """Those of the documents whose id starts with `prefix`."""
        # Numbers sort before all texts, so both conditions can use the index of ids.
        query = """
            SELECT number FROM documents WHERE id >= ?1 AND id < ?1 || char(1114111) UNION ALL
            SELECT number FROM documents WHERE id < '' AND substr(id, 1, length(?1)) = ?1
        """
        documents = [number for (number,) in self._select(query, [prefix])]
        return np.flatnonzero(np.isin(self.owners, documents))

    def passages_of(self, sections: np.ndarray) -> np.ndarray:
        """The numbers of the sections' passages, one section's after another's."""
        firsts = self.starts[sections]
        sizes = self.starts[sections + 1] - firsts
        return np.repeat(firsts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())

    def keyword_texts(self) -> Iterator[str]:
        """Each section's text, after its title."""
        passages = itertools.chain.from_iterable(self.chunks())
        for size in np.diff(self.starts):
            section = list(itertools.islice(passages, size))
            title, body = section[0].title, " ".join(passage.text for passage in section)
            yield body if body == title else f"{title}\n{body}"

    def sample(self) -> list[list[Passage]]:
        """Some sections, evenly spread."""
        numbers = np.unique(np.linspace(0, len(self.owners) - 1, _SAMPLE, dtype=int))
        return [self.section(number) for number in numbers]

    def ids(self, documents: Sequence[int]) -> list[Id]:
        found = dict(self._among("SELECT number, id FROM documents WHERE number", documents))
        return [found[number] for number in documents]

    def known_ids(self, ids: Sequence[Id]) -> set[Id]:
        return {id for (id,) in self._among("SELECT id FROM documents WHERE id", ids)}

    def ids_not_in(self, other: "Texts") -> list[Id]:
        missing = []
        for documents in batched(map(int, np.unique(self.owners)), _MOST_VALUES):
            ids = self.ids(documents)
            kept = other.known_ids(ids)
            missing += [id for id in ids if id not in kept]
        return missing

    def numbers(self, digests: Sequence[bytes]) -> dict[bytes, int]:
        """A passage for each of the digests that one has."""
        query = "SELECT digest, MIN(number) FROM passages WHERE digest"
        return dict(self._among(query, digests, "GROUP BY digest"))

    def _among(self, query: str, values: Sequence[Any], ending: str = "") -> Iterator[Any]:
        for some in batched(values, _MOST_VALUES):
            yield from self._select(f"{query} IN ({','.join('?' * len(some))}) {ending}", some)

    def _select(self, query: str, values: Sequence[Any]) -> list[Any]:
        try:
            with delaying_forks():
                return self._store.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise index_folder.damaged(self._folder, error) from error
