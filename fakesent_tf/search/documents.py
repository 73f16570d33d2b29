"""Users' documents, each with its id: the rows of a table, or the files of a folder."""

import dataclasses
import itertools
import numbers
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fakesent_tf.core.arrays import Sentences, each_text
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.search import markup
from fakesent_tf.search.folders import list_folder
from fakesent_tf.tables import beir
from fakesent_tf.tables.parquet_files import is_parquet_folder
from fakesent_tf.tables.reading import is_about_data, is_markdown
from fakesent_tf.tables.records import Table, read_table, suffix_format
from fakesent_tf.tables.sentences import without_colors
from fakesent_tf.tables.streams import Lines, open_bytes

Id = str | int

_ENDED = object()
_OTHER_PAGE = re.compile(r"\.(mdx|rst|html?)$", re.I)
_COLUMNS = "text_column", "id_column", "title_column"
_ID_NAMES = ("_id", "id", "docid", "documentid", "uuid")
_TITLE_NAMES = ("title", "subject", "heading", "headline")


class Document(NamedTuple):
    id: Id
    title: str
    text: str
    headings: tuple[markup.Heading, ...] = ()

    @property
    def is_blank(self) -> bool:
        return not (self.title.strip() or self.text.strip())


class Source(NamedTuple):
    """What `index` reads."""

    documents: Iterable[Document]
    reading: dict[str, Any]  # The flags that read the next version of it in the same way.
    empty_folders: list[str]


def documents_of(
    texts: Sentences, ids: Iterable[Id] | None, titles: Sentences | None
) -> Iterator[Document]:
    """Python's arguments, lazily. A text or a title that is None or NaN counts as blank."""
    if isinstance(ids, str | bytes):
        raise TypeError("Expected an id for each text but got one string.")
    given_ids = itertools.count() if ids is None else iter(ids)
    given_titles = itertools.repeat("") if titles is None else each_text(titles, missing="")
    for place, text in enumerate(each_text(texts, missing="")):
        id, title = next(given_ids, _ENDED), next(given_titles, None)
        if id is _ENDED or title is None:
            name = "titles" if title is None else "ids"
            raise InputError(f"There are more texts than {name}. Give one for each text.")
        yield Document(_checked_id(id, place), *markup.from_cell(text, title))
    for name, given, rest in ("ids", ids, given_ids), ("titles", titles, given_titles):
        if given is not None and next(rest, _ENDED) is not _ENDED:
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


def read_documents(path: PathLike, options: ReadOptions) -> Iterator[Document]:
    """A document for each row or file, as `index` reads them."""
    flags = {field.name: getattr(options, field.name) for field in dataclasses.fields(ReadOptions)}
    return iter(read_source(path, flags, {}).documents)


def read_source(path: PathLike, flags: dict[str, Any], before: dict[str, Any]) -> Source:
    """Opens a table, a page or a folder of pages. BEIR's folder stands for its corpus.

    Args:
      path: What the user named.
      flags: The fields of `ReadOptions` that the user gave, and `id_column` and `title_column`.
      before: The `reading` of the index that is being updated. It fills in the other flags.

    Returns:
      A document for each row or file, blank ones included.
    """
    path = os.path.expanduser(path)
    if Path(path, beir.QRELS).is_dir():
        path = str(beir.corpus_file(Path(path)))
    is_parquet = is_parquet_folder(path)
    listing = list_folder(path) if os.path.isdir(path) and not is_parquet else None
    if is_parquet:
        kind = "parquet"
    elif listing or (_is_page(path) and flags.get("format", "auto") == "auto"):
        kind = "pages"
    else:
        kind = suffix_format(path) or Path(path).suffix.lower()
    flags = _with_remembered(flags, before, kind)
    reading = flags | {"kind": kind}
    ids, titles = flags.pop("id_column", None), flags.pop("title_column", None)
    options = ReadOptions(**flags)
    if kind != "pages":
        table = read_table(path, options)
        options.warn_of_unused(table.name, table.format)
        if table.sample and table.format != "text":  # An update mustn't guess the columns anew.
            texts, found_ids, found_titles = _columns(table, options.text_column, ids, titles)
            reading |= {"text_column": str(texts), "id_column": found_ids or ""}
            reading |= {"title_column": found_titles} if found_titles else {}
        documents = table_documents(table, options.text_column, ids, titles, report=True)
        return Source(documents, reading, [])
    if ids or titles or options.text_column:
        warn(f"{path} has no columns to name: each file is a document, and its path is its id.")
    if not listing:
        page = file_document(path, _spelled(Path(path).name), options.encoding)
        return Source([page], reading, [])
    pages = _pages(path, listing.files, listing.ignored)
    documents = (file_document(os.path.join(path, p), _spelled(p), options.encoding) for p in pages)
    return Source(documents, reading, list(map(_spelled, listing.empty_folders)))


def _with_remembered(flags: dict[str, Any], before: dict[str, Any], kind: str) -> dict[str, Any]:
    """Columns are kept from any table to the next, and a file's dialect only within its kind."""
    names = set(before) - {"kind"} if before.get("kind") == kind else set()
    if "pages" not in (kind, before.get("kind")) and kind != "text":
        names |= before.keys() & set(_COLUMNS)
    kept = {name: before[name] for name in sorted(names - flags.keys())}
    if shown := [f"--{name}={value}" for name, value in kept.items() if value != ""]:
        say(f"As this index was read before: {' '.join(shown)}")
    return kept | flags


def _is_page(path: str) -> bool:
    return is_markdown(path) or bool(_OTHER_PAGE.search(path))


def file_document(path: str, id: Id, encoding: str = "auto") -> Document:
    """A whole file, as its suffix says. One that has text but no title is titled by its name."""
    with open_bytes(path) as (name, stream):
        text = "\n".join(line for _, line in Lines(name, stream, encoding).numbered)
    text, suffix = without_colors(text).strip(), Path(path).suffix.lower()
    if is_markdown(path) or suffix == ".mdx":
        page = markup.from_markdown(text, is_mdx=suffix == ".mdx")
    elif suffix in (".html", ".htm"):
        page = markup.from_html(text)
    else:
        page = markup.from_rst(text) if suffix == ".rst" else markup.Page("", text)
    if page.text and not page.title:
        stem = re.sub(r"(\.[a-zA-Z]\w*)+$", "", _spelled(Path(path).name))
        page = page._replace(title=re.sub(r"[-_]+", " ", stem))
    return Document(id, *page)


def table_documents(
    table: Table,
    text_column: str | None = None,
    id_column: str | None = None,
    title_column: str | None = None,
    report: bool = False,
) -> Iterator[Document]:
    """Without a column of ids, a row's id is its number, from 1."""
    if not table.sample:
        return
    texts, ids, titles = _columns(table, text_column, id_column, title_column)
    if report:
        found = [f"column {texts!r}"] if table.format != "text" else []
        found += [f"titles in {titles!r}"] if titles else []
        found += [f"ids in {ids!r}" if ids else "the rows' numbers as ids"]
        say(f"Reading {table.name}: {table.description}, {', '.join(found)}")
    for number, (_, cells) in enumerate(table.rows, 1):
        id = table.cell(cells, ids).strip() if ids else str(number)
        title = without_colors(table.cell(cells, titles)) if titles else ""
        document = Document(id, *markup.from_cell(without_colors(table.cell(cells, texts)), title))
        if not (id or document.is_blank):
            raise InputError(
                f"{table.name}, row {number:,}: there is no id in {ids!r}. Give every document "
                "one, or name another --id_column."
            )
        yield document


def _columns(
    table: Table, text_column: str | None, id_column: str | None, title_column: str | None
) -> tuple[str, str | None, str | None]:
    """The columns of texts, ids and titles. One given as None is guessed, and "" means none."""
    ids = _column(table, id_column, "--id_column", _ID_NAMES)
    titles = _column(table, title_column, "--title_column", _TITLE_NAMES)
    others = [name for name in table.columns if name not in (ids, titles)]
    if table.format == "text":
        texts = "text"
    elif text_column is None and others:
        texts = table._replace(columns=others).text_column(None)
    else:
        texts = table.text_column(text_column)
    return texts, ids, None if titles == texts else titles


def _column(table: Table, wanted: str | None, flag: str, usual: tuple[str, ...]) -> str | None:
    if wanted is not None:
        return table.column(wanted, flag) if wanted else None
    return table.named(usual)


def _pages(folder: str, files: list[str], ignored: list[str]) -> list[str]:
    pages = [file for file in files if suffix_format(file) == "text" or _OTHER_PAGE.search(file)]
    if all(map(is_about_data, pages)):  # A README mustn't displace texts that have no suffix.
        bare = (file for file in files if re.fullmatch(r"[^._][^.]*", Path(file).name))
        pages = sorted({*pages, *bare})
    left_out = sorted(set(files).difference(pages))
    tables = list(filter(suffix_format, left_out))
    if all(map(is_about_data, pages)) and (tables or not pages):
        example = f", such as {os.path.join(folder, tables[0])}" if tables else ""
        raise InputError(
            f"{folder} has no text, Markdown or HTML documents. Name a folder of them, or one "
            f"table{example}. Convert other kinds first, as with `pandoc --to=gfm`."
        )
    say(f"Reading {folder}: {len(pages):,} file(s), with their paths as ids")
    if left_out:
        tell = warn if len(left_out) > len(pages) else say
        tell(f"Left out {len(left_out):,} file(s) of other kinds, such as {left_out[0]}.")
    if ignored:
        say(f"Left out {len(ignored):,} path(s) that .gitignore names, such as {ignored[0]}.")
    return pages


def _spelled(name: str) -> str:
    """A file's name that isn't UTF-8 gets escapes, so that it can be stored and printed."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
