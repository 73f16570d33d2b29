"""Lines or records of text to sentences."""

import itertools
import locale
import re
import unicodedata
import zlib
from collections.abc import Iterator

from fakesent_tf.core.messages import warn

_SAMPLE_LINES = 300
_PIECE_CHARACTERS = 20_000  # The splitter slows down on long texts, so it gets them in pieces.
_LONG_SENTENCE = 160
_WIDEST_WRAP = 200
_COLOR_CODES = re.compile(r"\x1b\[[\d;]*m")
_BLANKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b\ufeff]")
_QUOTES = re.compile(r"""["“”«»]|(?<!\w)['‘]|['’](?!\w)""")
_ENDED = re.compile(r"""[.!?…。！？।॥؟۔։።။។]["'”’»」』)\]]*$""")


def tidy(text: str) -> str:
    """Composed accents and single spaces; control characters count as spaces."""
    if not text.isprintable():
        text = _BLANKS.sub(" ", without_colors(text))
    return " ".join(unicodedata.normalize("NFC", text).split())


def without_colors(text: str) -> str:
    """For text that was copied from a terminal."""
    return _COLOR_CODES.sub("", text)


def check_language(language: str) -> None:
    """sentencex has no list of its languages, and takes any other for English."""
    if language not in {name.partition("_")[0] for name in locale.locale_alias.values()}:
        warn(f"--language={language} is not a code such as en or de, so English rules are used.")


def guess_layout(texts: list[str], language: str, wrappable: bool) -> str:
    """Whether `texts` are sentences ("lines"), "paragraphs" or "wrapped" lines."""
    # A sample by hash is the same in any order of the texts.
    sample = sorted(set(texts), key=lambda text: (zlib.crc32(text.encode()), text))[:_SAMPLE_LINES]
    lines = [line for text in sample if (line := tidy(text[:_PIECE_CHARACTERS]))]
    if not lines:
        return "lines"
    counts = [len(list(split(line, language))) for line in lines]
    if wrappable:
        # Wrapping leaves lines unfinished at one margin, and sentences ending inside lines.
        margin = _margin(lines)
        open_ended = [line for line in lines if not _ENDED.search(line)]
        at_margin = sum(len(line) >= 0.7 * margin for line in open_ended)
        inner_ends = sum(count > 1 for count in counts)
        regular = margin <= _WIDEST_WRAP and at_margin >= max(0.3 * len(lines), len(open_ended) / 2)
        if regular and inner_ends >= 0.05 * len(lines):
            return "wrapped"
    # Short messages, one to a line, often hold a second sentence.
    fewest = 1.25 if _margin(lines) > _WIDEST_WRAP else 1.4
    return "paragraphs" if sum(counts) >= fewest * len(lines) else "lines"


def _margin(lines: list[str]) -> int:
    return sorted(map(len, lines))[int(0.9 * len(lines))]


def unwrap(lines: Iterator[str]) -> Iterator[str]:
    """Joins hard-wrapped lines. A blank line, or a short finished one, ends a paragraph."""
    sample = list(itertools.islice(lines, 500))
    short = 0.6 * _margin([line.strip() for line in sample if line.strip()] or [""])
    paragraph: list[str] = []
    size = 0
    for line in map(str.strip, itertools.chain(sample, lines)):
        paragraph.append(line)
        size += len(line)
        may_end = len(line) < short or size > _PIECE_CHARACTERS
        finished = may_end and (_ENDED.search(line) or line.isupper())
        if not line or finished or size > 10 * _PIECE_CHARACTERS:
            yield " ".join(paragraph)
            paragraph, size = [], 0
    yield " ".join(paragraph)


def split(text: str, language: str) -> Iterator[str]:
    """The sentences of a text of any length."""
    text = tidy(text)
    unfinished = ""
    for start in range(0, len(text), _PIECE_CHARACTERS):
        if len(unfinished) > _PIECE_CHARACTERS:
            yield unfinished.strip()
            unfinished = ""
        piece = unfinished + text[start : start + _PIECE_CHARACTERS]
        *finished, unfinished = list(_segments(piece, language)) or [""]
        yield from filter(None, map(str.strip, finished))
    if unfinished.strip():
        yield unfinished.strip()


def _segments(text: str, language: str) -> Iterator[str]:
    for segment in _library_split(language, text):
        quotation = len(segment) > _LONG_SENTENCE and _QUOTES.search(segment)
        yield from _split_quotation(segment, language) if quotation else [segment]


def _split_quotation(text: str, language: str) -> list[str]:
    """sentencex keeps a quotation whole, though in fiction one can run for a page."""
    hidden = _QUOTES.sub(" ", text)
    pieces, start, end = [], 0, 0
    for segment in _library_split(language, hidden):
        end = hidden.index(segment, end) + len(segment)
        # Cut at the space, so that each quote mark stays with the word that it touches.
        cut = text.find(" ", len(hidden[:end].rstrip()), end)
        if cut > start and not hidden[end : end + 1].islower():
            pieces.append(text[start:cut])
            start = cut
    return [*pieces, text[start:]]


def _library_split(language: str, text: str) -> list[str]:
    import sentencex  # Only a corpus is split, so the light install goes without.

    return sentencex.segment(language, text)
