"""The words of an index as they are spelled, to find those that a query's typo may stand for.

The keywords can't serve for that: "configuraton" is far from the stem "configur".
"""

from collections.abc import Iterable

import tantivy

SHORTEST = 3  # Letters.

_WORD = "word"
_SHORTEST_TYPO = 4  # A shorter word is one letter away from too many others.
_MOST_FOUND = 50


def schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field(_WORD, stored=True, tokenizer_name="raw", index_option="basic")
    return builder.build()


def documents(words: Iterable[str]) -> Iterable[tantivy.Document]:
    return (tantivy.Document(**{_WORD: word}) for word in sorted(words))


def near_words(searcher: tantivy.Searcher, word: str) -> list[str]:
    """Those that are one edit or one swap of letters from `word`, or that start with it."""
    queries = [tantivy.Query.fuzzy_term_query(schema(), _WORD, word, 0, prefix=True)]
    if len(word) >= _SHORTEST_TYPO:
        queries.append(tantivy.Query.fuzzy_term_query(schema(), _WORD, word, 1))
    hits = [hit for one in queries for hit in searcher.search(one, _MOST_FOUND, count=False).hits]
    return sorted({searcher.doc(address)[_WORD][0] for _, address in hits})
