"""Cuts a document into passages that a model can read whole."""

import math
import re
import unicodedata

SIZE = 400  # Characters, or about 60 words of English.
# Thai, Lao, Burmese, Khmer, kana and Chinese characters, which a model reads one at a time.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\U00020000-\U0003134f"
)

_TITLE_SHARE = 0.3  # Of a passage's size.
_UNSPACED_WIDTH = 4  # Such a character takes a token, as about this many letters do.
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
# The places to cut, best first: after a paragraph, a sentence, a line, a clause or a word.
_BREAKS = [
    re.compile(pattern)
    for pattern in (
        r"\n\s*\n",
        r"""[.!?…।॥؟۔։።။។]["'”’»)\]]*\s+(?![a-z\s])|[。！？][」』”）]*""",
        r"\n",
        r"[,;:]\s|[，、；]",
        r"\s",
    )
]


def cut(text: str, size: int = SIZE) -> list[str]:
    """Passages of like length that hold all the text, in whole sentences where those fit."""
    text = text.strip()
    size = _characters_in(size, text)
    parts, start = [], 0
    while (left := len(text) - start) > size:
        even = left // math.ceil(left / size)
        end = _best_break(text, start + max(1, even // 2), start + even, start + size)
        parts.append(text[start:end].strip())
        start = end
    return [part for part in (*parts, text[start:].strip()) if part]


def titled(title: str, passage: str) -> str:
    """A passage after its title, which says what the passage is about."""
    if not title or title == passage:
        return passage
    return f"{title[: _characters_in(int(_TITLE_SHARE * SIZE), title)]} {passage}"


def halves(text: str) -> tuple[str, str]:
    """Both are shorter than `text`, which must have two characters or more."""
    middle = len(text) // 2
    end = _best_break(text, max(1, middle // 2), middle, min(len(text) - 1, middle + middle // 2))
    return text[:end], text[end:]


def width(text: str) -> int:
    """Its length, in characters of a script with spaces."""
    return len(text) + (_UNSPACED_WIDTH - 1) * len(_IS_UNSPACED.findall(text))


def _characters_in(size: int, text: str) -> int:
    return size if text.isascii() else max(2, size * len(text) // width(text))


def _best_break(text: str, first: int, ideal: int, last: int) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, first, last)]:
            return min(ends, key=lambda end: abs(end - ideal))
    while ideal > first and unicodedata.category(text[ideal]).startswith("M"):
        ideal -= 1  # A letter keeps its marks.
    return ideal
