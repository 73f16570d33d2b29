"""Lines or records of text to sentences."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

import sentencex

_PIECE_CHARACTERS = 20_000  # The splitter slows down on long texts, so it gets them in pieces.
_LONG_SENTENCE = 160
_WIDEST_WRAP = 200
_COLOR_CODES = re.compile(r"\x1b\[[\d;]*m")
_BLANKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b\ufeff]")
_QUOTES = re.compile(r"""["“”«»]|(?<!\w)['‘]|['’](?!\w)""")
_ENDED = re.compile(r"""[.!?…。！？]["'”’»)\]]*$""")


def tidy(text: str) -> str:
    """Composed accents and single spaces; control characters count as spaces."""
    if not text.isprintable():
        text = _BLANKS.sub(" ", _COLOR_CODES.sub("", text))
    return " ".join(unicodedata.normalize("NFC", text).split())


def guess_layout(sample: list[str], language: str, wrappable: bool) -> str:
    """Whether the texts in `sample` are sentences ("lines"), "paragraphs" or "wrapped" lines."""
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
    return "paragraphs" if sum(counts) >= 1.25 * len(lines) else "lines"


def _margin(lines: list[str]) -> int:
    return sorted(map(len, lines))[int(0.9 * len(lines))]


def unwrap(lines: Iterable[str], sample: list[str]) -> Iterator[str]:
    """Joins hard-wrapped lines. A blank line, or a short finished one, ends a paragraph."""
    short = 0.6 * _margin([line.strip() for line in sample if line.strip()] or [""])
    paragraph: list[str] = []
    size = 0
    for line in map(str.strip, lines):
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
        *finished, unfinished = _segments(piece, language) or [""]
        yield from filter(None, map(str.strip, finished))
    if unfinished.strip():
        yield unfinished.strip()


def _segments(text: str, language: str) -> list[str]:
    segments = []
    for segment in sentencex.segment(language, text):
        if len(segment) > _LONG_SENTENCE and _QUOTES.search(segment):
            segments += _split_quotation(segment, language)
        else:
            segments.append(segment)
    return segments


def _split_quotation(text: str, language: str) -> list[str]:
    """sentencex keeps a quotation whole, though in fiction one can run for a page."""
    hidden = _QUOTES.sub(" ", text)
    pieces, start, end = [], 0, 0
    for segment in sentencex.segment(language, hidden):
        end = hidden.index(segment, end) + len(segment)
        # Cut at the space, so that each quote mark stays with the word that it touches.
        cut = text.find(" ", len(hidden[:end].rstrip()), end)
        if cut > start and not hidden[end : end + 1].islower():
            pieces.append(text[start:cut])
            start = cut
    return [*pieces, text[start:]]
