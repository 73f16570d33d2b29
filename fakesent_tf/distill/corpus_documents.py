"""A corpus as the documents that an index would make of it, and whether it has any."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from fakesent_tf.search import passages
from fakesent_tf.search.documents import Document, documents_of, file_document, table_documents
from fakesent_tf.tables import sentences
from fakesent_tf.tables.reading import is_markdown
from fakesent_tf.tables.records import Table, columns_of, read_table
from fakesent_tf.tables.streams import peek
from fakesent_tf.training.data.corpus import Corpus

_FEWEST_DOCUMENTS = 8
_SHORTEST = 150  # Characters. Two short sentences are a message, and no document.
_LONGEST_PAGE = 30_000  # Characters of plain text. A longer file is a speech or a book.
_MOST_LINES = 50  # With more, a file that has a sentence a line is a list of them.
_SAMPLED_FILES, _SAMPLED_ROWS = 40, 300


def has_documents(corpus: Corpus) -> bool:
    """Whether most of a sample of the corpus's rows or files hold several sentences."""
    config = corpus.config
    if config.layout == "lines":
        return False
    if corpus.files:
        files = corpus.files[:: 1 + len(corpus.files) // _SAMPLED_FILES]
        verdicts = [verdict for file in files for verdict in _verdicts(file, corpus)]
    else:
        verdicts = _row_verdicts(corpus.items(), config.language)
    return len(verdicts) >= _FEWEST_DOCUMENTS and 2 * sum(verdicts) > len(verdicts)


def holds_sentences(text: str, language: str) -> bool:
    """Whether a text has several sentences. Any long text counts, since Thai has no full stops."""
    if (width := passages.width(text[: passages.SIZE + 1])) > passages.SIZE:
        return True
    return width >= _SHORTEST and len(list(sentences.split(text, language))) > 1


def each_document(
    corpus: Corpus, with_ids: bool, is_wanted: Callable[[str], bool]
) -> Iterator[Document]:
    """Every row or file. A file whose id isn't wanted is left unread, and comes blank."""
    config = corpus.config
    if not corpus.files:
        yield from documents_of(corpus.items(), None, None)
    for file in corpus.files:
        table = read_table(file, config)
        if _is_page(file, table, corpus):
            id = _path_id(file, config.corpus)
            yield (
                file_document(file, id, config.encoding) if is_wanted(id) else Document(id, "", "")
            )
        elif table.sample:
            texts = table.text_column(config.text_column)
            if not with_ids:  # A fault in a column of ids doesn't matter then.
                kept = [name for name in table.columns if not name.strip().lower().endswith("id")]
                table = table._replace(columns=[*kept, *columns_of(texts)])
            yield from table_documents(table, texts, config.id_column if with_ids else None)


def _is_page(file: str, table: Table, corpus: Corpus) -> bool:
    """Whether the file is one document. A lone file of plain text has one on each line."""
    return is_markdown(file) or (table.format == "text" and len(corpus.files) > 1)


def _verdicts(file: str, corpus: Corpus) -> list[bool]:
    """Whether the file is a document, or for a table, whether each of its first rows is one."""
    config = corpus.config
    table = read_table(file, config)
    _, texts = table.texts(config.text_column)
    if table.format != "text":
        return _row_verdicts(texts, config.language)
    lines = [line for line in peek(texts, len, 2 * _LONGEST_PAGE)[0] if line.strip()]
    if not lines or not _is_page(file, table, corpus):  # Its lines may be a book's paragraphs.
        return []
    if is_markdown(file):
        return [True]
    layout = sentences.guess_layout(lines, config.language, wrappable=True)
    is_list = layout == "lines" and len(lines) > _MOST_LINES
    is_page = not is_list and sum(map(len, lines)) <= _LONGEST_PAGE
    return [is_page and holds_sentences(" ".join(lines), config.language)]


def _row_verdicts(texts: Iterator[str], language: str) -> list[bool]:
    sample = itertools.islice(filter(str.strip, texts), _SAMPLED_ROWS)
    return [holds_sentences(text, language) for text in sample]


def _path_id(file: str, names: tuple[str, ...]) -> str:
    """A file's path within the folder that the user named, or else its name."""
    path = Path(os.path.abspath(file))
    for name in names:
        if (folder := Path(os.path.abspath(os.path.expanduser(name)))) in path.parents:
            return str(path.relative_to(folder))
    return path.name
