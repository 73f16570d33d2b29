"""BM25 over the sections of documents, by tantivy.

A second index holds the words as they are spelled, to find those that a typo may stand for. The
stems can't serve for that, since "configuraton" is far from "configur".
"""

import itertools
import math
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tantivy

from fakesent_tf.core.storage import layout
from fakesent_tf.search.literals import literals_in, plain_words
from fakesent_tf.search.passages import UNSPACED
from fakesent_tf.search.terms import Analyzer

_TEXT, _SECTION, _WORD, _ANALYZER = "text", "section", "word", "terms"
_WRITER_BYTES = 64_000_000
_MOST_TERMS = 256  # Of a query. The rarest are kept.
_MOST_TO_READ = 50_000  # Sections. A phrase whose every word is in more is slow to look for.
_MOST_TYPOS, _MOST_GUESSES = 8, 4  # In a query, and for each of them.
_MOST_TO_JOIN = 4  # Words. In a longer query, two would too often spell a third by chance.
_SPELLED = re.compile(rf"[^\W\d_{UNSPACED}]{{3,40}}")
_SHORTEST_TYPO = 4  # A shorter word is one letter away from too many others.
_MOST_NEAR = 50  # Words that start with a typo, and words that are one edit from it.


class Question(NamedTuple):
    """A query as keywords."""

    weights: dict[str, float]  # Each term's inverse document frequency.
    pairs: list[tuple[str, str]]  # The terms that follow each other in it.
    literals: list[list[str]]  # The terms of each literal that a few sections hold.
    holders: list[np.ndarray]  # Those sections.
    total: float  # The BM25 of a section of usual length that has each of its words once.

    def closeness(self, terms: list[str]) -> float:
        """From 0 to 1. Two thirds are for the terms in a passage, and a third for their pairs."""
        held = {term: self.weights[term] for term in terms if term in self.weights}
        closeness = math.fsum(held.values())
        if len(held) > 1:
            in_passage = set(itertools.pairwise(terms))
            pairs = [pair for pair in self.pairs if pair in in_passage]
            closeness += sum(held.get(this, 0) + held.get(then, 0) for this, then in pairs) / 4
        return min(1, closeness / (1.5 * self.total))


class Keywords:
    """Made by `build` or `open`."""

    def __init__(self, sections: tantivy.Index, words: tantivy.Index, analyzer: Analyzer) -> None:
        self.analyzer = analyzer
        self._schema, self._searcher = sections.schema, sections.searcher()
        self._word_schema, self._words = words.schema, words.searcher()
        self.count = self._searcher.num_docs

    @classmethod
    def build(cls, texts: Iterable[str], analyzer: Analyzer, data: Path | None) -> "Keywords":
        """Indexes each section's text, in the folder `data` or else in memory."""
        schema = tantivy.SchemaBuilder()
        schema.add_text_field(_TEXT, tokenizer_name=_ANALYZER)
        schema.add_unsigned_field(_SECTION, indexed=True, fast=True)
        word_schema = tantivy.SchemaBuilder()
        word_schema.add_text_field(_WORD, stored=True, tokenizer_name="raw", index_option="basic")
        spelled: set[str] = set()

        def documents() -> Iterator[tantivy.Document]:
            for section, text in enumerate(texts):
                document, prepared = tantivy.Document(), " ".join(analyzer.prepared(text))
                document.add_unsigned(_SECTION, section)
                document.add_text(_TEXT, prepared)
                spelled.update(_SPELLED.findall(prepared))
                yield document

        folders = data and data / layout.SEARCH_KEYWORDS, data and data / layout.SEARCH_WORDS
        sections = _write(schema.build(), documents(), analyzer, folders[0])
        spellings = (tantivy.Document(**{_WORD: word}) for word in sorted(spelled))
        words = _write(word_schema.build(), spellings, analyzer, folders[1])
        return cls(sections, words, analyzer)

    @classmethod
    def open(cls, data: Path, analyzer: Analyzer) -> "Keywords":
        """Raises OSError if there is no temporary folder to write in."""
        # A reader writes a lock file beside the data, which may be on a read-only disk.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            links, indexes = Path(scratch, "open"), []
            for name in layout.SEARCH_KEYWORDS, layout.SEARCH_WORDS:
                (links / name).mkdir(parents=True)
                for path in (data / name).glob("[!.]*"):
                    (links / name / path.name).symlink_to(path.absolute())
                indexes.append(tantivy.Index.open(str(links / name)))
                indexes[-1].config_reader("manual")
            keywords = cls(indexes[0], indexes[1], analyzer)
            links.rename(links.with_name("closed"))  # A thread of tantivy's may yet write there.
        return keywords

    def question(
        self, query: str, is_word: Callable[[str], bool], among: np.ndarray | None = None
    ) -> Question:
        """Reads a query.

        Args:
          query: As the user typed it.
          is_word: Whether a word that no section has is spelled rightly all the same.
          among: The only sections to search, if not all.
        """
        in_order = self.analyzer.query_terms(query)
        weights = self._weights(in_order)
        total, unknown = sum(weights.values()), len(set(in_order) - weights.keys())
        for terms in self._joined_pairs(query):
            weights |= self._weights(terms)
        corrected = query
        for typo, words in self._corrections(query, is_word):
            stems = list(dict.fromkeys(self.analyzer.of_prepared.analyze(" ".join(words))))
            if len(stems) == 1:
                corrected = re.sub(rf"\b{typo}\b", words[0], corrected)
            if guessed := self._weights(stems[:_MOST_GUESSES]):
                total += max(guessed.values())  # At most one of them was meant.
                weights, unknown = weights | guessed, unknown - 1
        # A query in other words than the documents' is left more to the vectors.
        total += max(unknown, 0) * self._idf(1)
        pairs = list(dict.fromkeys(itertools.pairwise(in_order)))
        question = Question(weights, pairs, [], [], total or 1)
        for literal, most in list(dict.fromkeys(literals_in(corrected)))[:_MOST_TERMS]:
            phrase = self.analyzer.phrase(literal)
            joined = self.analyzer.of_prepared.analyze(self.analyzer.joined(literal))
            # The form that was typed goes first, since only as one word is A12 told from "a 12".
            for terms in (joined, phrase) if len(literal.split()) == 1 else (phrase, joined):
                if len(holders := self._holders(terms, most, among)):
                    if len(holders) <= most and terms not in question.literals:
                        question.literals.append(terms)
                        question.holders.append(holders)
                    break
        return question

    def scores(
        self, question: Question, count: int, others: np.ndarray, among: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best `count` sections together with `others`, by number, and their BM25."""
        terms = [(tantivy.Occur.Should, self._term(term)) for term in question.weights]
        query = tantivy.Query.boolean_query(terms)
        found = [self._search(query, count, among)]
        unscored = np.setdiff1d(others, found[0][0])
        if len(unscored) and len(found[0][0]) == count:  # Or else none of them has any term.
            found.append(self._search(query, len(unscored), unscored))
        sections = np.union1d(others, found[0][0])
        all_scores = np.zeros(len(sections), np.float32)
        for some, scores in found:
            all_scores[np.searchsorted(sections, some)] = scores
        return sections, all_scores

    def _weights(self, terms: Iterable[str]) -> dict[str, float]:
        """The IDF of those terms that some section has."""
        counts = {term: self._frequency(term) for term in dict.fromkeys(terms)}
        known = sorted(filter(counts.get, counts), key=counts.__getitem__)[:_MOST_TERMS]
        return {term: self._idf(counts[term]) for term in known}

    def _idf(self, sections: int) -> float:
        return math.log(1 + (self.count - sections + 0.5) / (sections + 0.5))

    def _joined_pairs(self, query: str) -> Iterator[list[str]]:
        """The terms of each two words as one, so that "log in" finds "login"."""
        if len(words := query.split()) <= _MOST_TO_JOIN:
            for pair in itertools.pairwise(words):
                yield self.analyzer.of_prepared.analyze(self.analyzer.joined(" ".join(pair)))

    def _corrections(
        self, query: str, is_word: Callable[[str], bool]
    ) -> Iterator[tuple[str, list[str]]]:
        """Each typo or unfinished word, with the words that may be meant."""
        stems = self.analyzer.of_prepared.analyze
        unknown = (
            word
            for word in dict.fromkeys(plain_words(query))
            if _SPELLED.fullmatch(word)
            and not all(map(self._frequency, self.analyzer.phrase(word)))
        )
        for typo in itertools.islice(itertools.filterfalse(is_word, unknown), _MOST_TYPOS):
            word = self.analyzer.joined(typo)
            near = [] if all(map(self._frequency, stems(word))) else self._near(word)
            if not any(map(self.analyzer.is_stop_word, near)):  # Or else that was likely meant.
                yield typo, near

    def _near(self, word: str) -> list[str]:
        """The words that start with `word` or are one edit or swap from it, shortest first."""
        queries = [tantivy.Query.fuzzy_term_query(self._word_schema, _WORD, word, 0, prefix=True)]
        if len(word) >= _SHORTEST_TYPO:
            queries.append(tantivy.Query.fuzzy_term_query(self._word_schema, _WORD, word, 1))
        hits = [hit for q in queries for hit in self._words.search(q, _MOST_NEAR, count=False).hits]
        near = {self._words.doc(address)[_WORD][0] for _, address in hits}
        return sorted(near, key=lambda word: (len(word), word))

    def _holders(self, terms: list[str], most: int, among: np.ndarray | None) -> np.ndarray:
        """The sections with that phrase, up to one more than `most`."""
        if not 0 < min(map(self._frequency, terms), default=0) <= _MOST_TO_READ:
            return np.zeros(0, np.int64)
        phrase = self._term(terms[0])
        if len(terms) > 1:
            phrase = tantivy.Query.phrase_query(self._schema, _TEXT, [*terms])
        return self._search(phrase, most + 1, among)[0]

    def _term(self, term: str) -> tantivy.Query:
        return tantivy.Query.term_query(self._schema, _TEXT, term, "freq")

    def _frequency(self, term: str) -> int:
        return self._searcher.doc_freq(_TEXT, term)

    def _search(
        self, query: tantivy.Query, count: int, among: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if among is not None:
            wanted = tantivy.Query.term_set_query(self._schema, _SECTION, among.tolist())
            query = tantivy.Query.const_score_query(wanted, 0).and_must_match(query)
        hits = self._searcher.search(query, max(1, min(count, self.count)), count=False).hits
        sections = self._searcher.fast_field_values(_SECTION, [address for _, address in hits])
        return np.array(sections, np.int64), np.array([score for score, _ in hits], np.float32)


def _write(
    schema: tantivy.Schema,
    documents: Iterable[tantivy.Document],
    analyzer: Analyzer,
    folder: Path | None,
) -> tantivy.Index:
    if folder:
        folder.mkdir()
    try:
        index = tantivy.Index(schema, str(folder) if folder else None)
        index.config_reader("manual")
        index.register_tokenizer(_ANALYZER, analyzer.of_prepared)
        writer = index.writer(_WRITER_BYTES, num_threads=1)
        try:
            for document in documents:
                writer.add_document(document)
            writer.commit()
        finally:
            writer.wait_merging_threads()  # Nothing may write once the folder is moved or deleted.
    except ValueError as error:  # tantivy reports a full disk so.
        raise OSError(str(error)) from error
    index.reload()
    for path in folder.iterdir() if folder else ():  # tantivy makes one file private.
        path.chmod(path.parent.stat().st_mode & 0o666)
    return index
