"""Documents, queries and judgements in BEIR's layout: corpus, queries and qrels/SPLIT."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.marks import part_named
from fakesent_tf.tables.records import Table, read_table, suffix_format
from fakesent_tf.tables.sentences import tidy
from fakesent_tf.tables.streams import WORKBOOK_SUFFIXES

CORPUS, QUERIES, QRELS = "corpus", "queries", "qrels"
_QUERY_ID, _DOCUMENT_ID = ("query-id", "qid"), ("corpus-id", "doc-id", "document-id", "pid")
_GRADE = "score", "relevance", "grade"
_NUMBER = re.compile(r"-?\d{1,9}(\.\d+)?(e[-+]?0?\d)?", re.I)


class Judged(NamedTuple):
    """A query, and the grade of each document that was judged for it."""

    id: str
    text: str
    grades: dict[str, float]

    def without_itself(self, ranked: Iterable[str]) -> list[str]:
        """As in BEIR, the document with a query's id is that query, unless it is an answer."""
        return [name for name in ranked if name != self.id or self.grades.get(name, 0) > 0]


def is_beir(folder: Path) -> bool:
    """Two of its three parts are enough, so that the lack of the third can be named."""
    tables = _files(folder, CORPUS), _files(folder, QUERIES)
    if (folder / QRELS).is_dir():
        return any(tables)
    return all(tables) and not _files(folder, "test")  # That would be a labelled task's.


def files_of(folder: Path) -> list[Path]:
    return [*_files(folder, CORPUS), *_files(folder, QUERIES), *(folder / QRELS).glob("*")]


def corpus_file(folder: Path) -> Path:
    return _required(folder, CORPUS)


def read_split(folder: Path, split: str, options: ReadOptions | None = None) -> list[Judged]:
    """The judged queries of "train", "dev" or "test", or none if the folder lacks that split."""
    if not (found := _files(folder / QRELS, split)):
        return []
    return read_judged(_required(folder, QUERIES), _only(found), options)


def read_judged(
    queries: PathLike, qrels: PathLike, options: ReadOptions | None = None
) -> list[Judged]:
    texts = _queries(read_table(queries, options))
    table = read_table(qrels, options)
    columns = [_column(table, names) for names in (_QUERY_ID, _DOCUMENT_ID, _GRADE)]
    judged: dict[str, Judged] = {}
    for place, row in _filled_rows(table):
        query, document, grade = (row.get(column, "").strip() for column in columns)
        if not (query and document and _NUMBER.fullmatch(grade)):
            raise InputError(
                f"{place}: a judgement needs a query's id, a document's id and a number, but "
                f"this is {[query, document, grade]!r:.200}. Mend the row, or remove it."
            )
        if not texts.get(query):
            raise InputError(
                f"{place}: {queries} has no text for the query {query!r:.80}. Add it there, or "
                "remove its judgements."
            )
        grades = judged.setdefault(query, Judged(query, texts[query], {})).grades
        if grades.setdefault(document, float(grade)) != float(grade):
            raise InputError(
                f"{place}: an earlier row gives this query and document another grade. Keep one."
            )
    if not judged:
        raise InputError(f"{table.name} has no judgements. Add some, or remove the file.")
    return list(judged.values())


def _queries(table: Table) -> dict[str, str]:
    id_column = _column(table, ("_id", "id", *_QUERY_ID))
    text_column = _column(table, ("text",))
    texts: dict[str, str] = {}
    for place, row in _filled_rows(table):
        if not (name := row.get(id_column, "").strip()):
            raise InputError(f"{place}: {id_column!r} is empty. Give each row an id.")
        text = tidy(table.cell(row, text_column))
        if texts.setdefault(name, text) != text:
            raise InputError(f"{place}: an earlier row has the id {name!r:.80}. Give each its own.")
    return texts


def _filled_rows(table: Table) -> Iterator[tuple[str, dict[str, str]]]:
    for line, row in table.rows:
        if "".join(row.values()).strip():
            yield f"{table.name}, line {line}", row


def _column(table: Table, names: tuple[str, ...]) -> str:
    columns = {_key(column): column for column in table.columns}
    for name in names:
        if _key(name) in columns:
            return columns[_key(name)]
    found = ", ".join(table.columns[:30]) if table.sample else "none, since it has no rows"
    raise InputError(
        f"{table.name} has no column {names[0]!r}. Its columns are {found}. In BEIR's layout, "
        "documents and queries have _id and text, and judgements have a header of query-id, "
        "corpus-id and score."
    )


def _key(name: str) -> str:
    return re.sub(r"[-_\s]", "", name.lower())


def _files(folder: Path, stem: str) -> list[Path]:
    """Tables of any format. The splits go by their other names too, such as valid for dev."""

    def meaning(name: str) -> str:
        return part_named(name) or name

    def is_table(file: Path) -> bool:
        return suffix_format(file.name) not in (None, "text") or file.suffix in WORKBOOK_SUFFIXES

    files = sorted(file for file in folder.glob("*") if file.is_file() and is_table(file))
    return [f for f in files if meaning(f.name.partition(".")[0].lower()) == meaning(stem)]


def _required(folder: Path, stem: str) -> Path:
    if not (found := _files(folder, stem)):
        raise InputError(
            f"{folder} has no {stem}.jsonl. BEIR's layout is corpus.jsonl, queries.jsonl and "
            "qrels/test.tsv."
        )
    return _only(found)


def _only(files: list[Path]) -> Path:
    if len(files) > 1:
        names = " and ".join(file.name for file in files)
        raise InputError(f"{files[0].parent} has both {names}. Keep one of them there.")
    return files[0]
