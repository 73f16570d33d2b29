"""The parts of a query that must be found as they stand, and the words that may be typos."""

import itertools
import re

_QUOTED = re.compile(r'["“]([^"“”]+)["”]')
_JOINED = re.compile(r"[a-zA-Z\d]+(?:[-_./:]+[a-zA-Z\d]+)*")
# An underscore, five digits, a version, a letter and then two digits, or a name in camelCase.
_CODE = re.compile(r"_|(\d\D?){5}|\d\.\d+\.\d|[a-zA-Z]\W?\d\D*\d|^[a-z]{2,}[A-Z][a-z]")
_WORD = re.compile(r"\w+|[.!?][^\w.!?]*\w+")  # A sentence's first comes with the mark before it.
_LONGEST_CODE = 100  # Characters.
_LONGEST_NAME = 4  # Words, in a query that may be all one name.
_LONGEST_QUERY = 20  # Words. In a longer one, such as a pasted log, most codes are incidental.
# The less sure it is that some words are a literal, the fewer sections may hold them.
_MOST_WITH_A_CODE, _MOST_WITH_THE_QUERY, _MOST_WITH_CAPITALS = 100, 10, 1


def literals_in(query: str) -> list[tuple[str, int]]:
    """The quotations, codes and names in a query, each with the most sections that may hold it."""
    if len(query.split()) > _LONGEST_QUERY:
        return []
    codes = [word for word in _JOINED.findall(query) if _CODE.search(word[:_LONGEST_CODE])]
    literals = [(literal, _MOST_WITH_A_CODE) for literal in (*_QUOTED.findall(query), *codes)]
    if len(query.split()) <= _LONGEST_NAME:
        literals.append((query, _MOST_WITH_THE_QUERY))
    later_words = _WORD.findall(query)[1:]
    runs = itertools.groupby(later_words, lambda word: word.isalpha() and word.istitle())
    return literals + [(" ".join(run), _MOST_WITH_CAPITALS) for is_name, run in runs if is_name]


def plain_words(query: str) -> list[str]:
    """The words that are no part of a quotation, a code or a path, and aren't in capitals."""
    pieces = (piece.strip(".,;:!?()'¿¡") for piece in _QUOTED.sub(" ", query).split())
    compounds = (piece.split("-") for piece in pieces if piece.replace("-", "").isalpha())
    return [word for words in compounds for word in words if not word.isupper()]
