"""Users' documents, each with its id: the rows of a table, or the files of a folder."""

import glob
import itertools
import numbers
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.core.arrays import Sentences, each_text
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.search import markdown
from fakesent_tf.tables.reading import folder_files, is_about_data, is_markdown
from fakesent_tf.tables.records import Table, read_table, suffix_format
from fakesent_tf.tables.sentences import without_colors
from fakesent_tf.tables.streams import Lines, open_bytes

Id = str | int

_ENDED = object()
_OTHER_PAGE = re.compile(r"\.(mdx|rst)$", re.I)
_ID_NAMES = ("_id", "id", "docid", "documentid", "uuid")
_TITLE_NAMES = ("title", "subject", "heading", "headline")


class Document(NamedTuple):
    id: Id
    title: str
    text: str

    @property
    def is_blank(self) -> bool:
        return not (self.title.strip() or self.text.strip())


def documents_of(
    texts: Sentences, ids: Iterable[Id] | None, titles: Sentences | None
) -> Iterator[Document]:
    """Python's arguments, lazily. A text or a title that is None or NaN counts as blank."""
    if isinstance(ids, str | bytes):
        raise TypeError("Expected an id for each text but got one string.")
    given_ids = None if ids is None else iter(ids)
    given_titles = None if titles is None else each_text(titles, missing="")
    for place, text in enumerate(each_text(texts, missing="")):
        id = place if given_ids is None else next(given_ids, _ENDED)
        title = "" if given_titles is None else next(given_titles, None)
        if id is _ENDED or title is None:
            name = "titles" if title is None else "ids"
            raise InputError(f"There are more texts than {name}. Give one for each text.")
        yield Document(_checked_id(id, place), title, text)
    for name, rest in ("ids", given_ids), ("titles", given_titles):
        if rest is not None and next(rest, _ENDED) is not _ENDED:
            raise InputError(f"There are more {name} than texts. Give one for each text.")


def _checked_id(id: object, place: int) -> Id:
    if isinstance(id, str) and id.strip():
        return id.encode("utf-8", "backslashreplace").decode()
    if isinstance(id, numbers.Integral) and -(2**63) <= int(id) < 2**63:
        return int(id)
    raise InputError(
        f"ids[{place}] is {id!r:.60}. Each must be a string that isn't blank, or a whole number of "
        "64 bits."
    )


def read_documents(
    path: PathLike,
    options: ReadOptions,
    id_column: str | None = None,
    title_column: str | None = None,
) -> Iterator[Document]:
    """A document for each row or file, blank ones included. BEIR's folder stands for its corpus."""
    path = os.path.expanduser(path)
    if os.path.isdir(os.path.join(path, "qrels")):
        path = min(glob.glob(os.path.join(glob.escape(path), "corpus.jsonl*")), default=path)
    if os.path.isdir(path) or (is_markdown(path) and options.format == "auto"):
        if id_column or title_column or options.text_column:
            warn(f"{path} has no columns to name: each file is a document, and its path is its id.")
        if os.path.isdir(path):
            return _folder_documents(path, options.encoding)
        return iter([file_document(path, _spelled(Path(path).name), options.encoding)])
    table = read_table(path, options)
    options.warn_of_unused(table.name, table.format, splits=True)
    return table_documents(table, options.text_column, id_column, title_column, report=True)


def file_document(path: str, id: Id, encoding: str = "auto") -> Document:
    """A whole file of text or Markdown. One that has text but no title is titled by its name."""
    with open_bytes(path) as (name, stream):
        text = "\n".join(line for _, line in Lines(name, stream, encoding).numbered)
    title, text = "", without_colors(text).strip()
    if is_markdown(path) or path.lower().endswith(".mdx"):
        title, text = markdown.title_and_text(text)
    if text and not title:
        title = re.sub(r"[-_]+", " ", re.sub(r"(\.[a-zA-Z]\w*)+$", "", _spelled(Path(path).name)))
    return Document(id, title, text)


def table_documents(
    table: Table,
    text_column: str | None = None,
    id_column: str | None = None,
    title_column: str | None = None,
    report: bool = False,
) -> Iterator[Document]:
    """Without a column of ids, a row's id is its number, from 1."""
    if not table.sample:
        return iter(())
    ids = _column(table, id_column, "--id_column", _ID_NAMES)
    titles = _column(table, title_column, "--title_column", _TITLE_NAMES)
    others = [name for name in table.columns if name not in (ids, titles)]
    if table.format == "text":
        texts = "text"
    elif text_column is None and others:
        texts = table._replace(columns=others).text_column(None)
    else:
        texts = table.text_column(text_column)
    if titles == texts:
        titles = None
    if report:
        found = [f"column {texts!r}"] if table.format != "text" else []
        found += [f"titles in {titles!r}"] if titles else []
        found += [f"ids in {ids!r}" if ids else "the rows' numbers as ids"]
        say(f"Reading {table.name}: {table.description}, {', '.join(found)}")
    return _row_documents(table, ids, titles, texts)


def _row_documents(
    table: Table, ids: str | None, titles: str | None, texts: str
) -> Iterator[Document]:
    for number, (_, cells) in enumerate(table.rows, 1):
        document = Document(
            table.cell(cells, ids).strip() if ids else str(number),
            without_colors(table.cell(cells, titles)) if titles else "",
            without_colors(table.cell(cells, texts)),
        )
        if document.id == "" and not document.is_blank:
            raise InputError(
                f"{table.name}, row {number:,}: there is no id in {ids!r}. Give every document "
                "one, or name another --id_column."
            )
        yield document


def _column(table: Table, wanted: str | None, flag: str, usual: tuple[str, ...]) -> str | None:
    if wanted is not None:
        return table.column(wanted, flag)
    return table.named(usual)


def _folder_documents(folder: str, encoding: str) -> Iterator[Document]:
    files = sorted(itertools.chain(*folder_files(folder)))
    pages = [file for file in files if suffix_format(file) == "text" or _OTHER_PAGE.search(file)]
    if all(map(is_about_data, pages)):  # A README mustn't displace texts that have no suffix.
        pages = sorted({*pages, *(file for file in files if not Path(file).suffix)})
    left_out = sorted(set(files).difference(pages))
    tables = list(filter(suffix_format, left_out))
    if all(map(is_about_data, pages)) and (tables or not pages):
        example = f", such as {tables[0]}" if tables else ""
        raise InputError(
            f"{folder} has no text or Markdown documents. Name a folder of them, or one "
            f"table{example}. Convert other kinds first, as with `pandoc --to=gfm`."
        )
    say(f"Reading {folder}: {len(pages):,} file(s), with their paths as ids")
    if left_out:
        tell = warn if len(left_out) > len(pages) else say
        tell(f"Left out {len(left_out):,} file(s) of other kinds, such as {left_out[0]}.")
    return (
        file_document(page, _spelled(os.path.relpath(page, folder)), encoding) for page in pages
    )


def _spelled(name: str) -> str:
    """A file's name that isn't UTF-8 gets escapes, so that it can be stored and printed."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
