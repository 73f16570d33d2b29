"""BM25 over the sections of documents, by tantivy."""

import itertools
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fakesent_tf.search.literals import literals_in
from fakesent_tf.search.terms import Analyzer, tantivy

_TEXT, _SECTION, _ANALYZER = "text", "section", "terms"
_WRITER_BYTES = 64_000_000
_MOST_TERMS = 256  # Of a query. The rarest are kept.
_MOST_TO_READ = 50_000  # Sections. A phrase whose every word is in more is slow to look for.


class Question(NamedTuple):
    """A query as keywords."""

    weights: dict[str, float]  # Each term's inverse document frequency.
    pairs: list[tuple[str, str]]  # The terms that follow each other in it.
    literals: list[list[str]]  # The terms of each literal that a few sections hold.
    holders: list[np.ndarray]  # Those sections.

    @property
    def total(self) -> float:
        """The BM25 of a section of usual length that has each term once."""
        return sum(self.weights.values()) or 1

    def closeness(self, terms: list[str]) -> float:
        """From 0 to 1. Two thirds are for the terms in a passage, and a third for their pairs."""
        held = {term: self.weights[term] for term in terms if term in self.weights}
        closeness = math.fsum(held.values())
        if len(held) > 1:
            in_passage = set(itertools.pairwise(terms))
            pairs = [pair for pair in self.pairs if pair in in_passage]
            closeness += sum(held.get(this, 0) + held.get(then, 0) for this, then in pairs) / 4
        return min(1, closeness / (1.5 * self.total))


class KeywordWriter:
    def __init__(self, writer: tantivy.IndexWriter, analyzer: Analyzer) -> None:
        self._writer, self._analyzer = writer, analyzer

    def add(self, section: int, text: str) -> None:
        document = tantivy.Document()
        document.add_unsigned(_SECTION, section)
        document.add_text(_TEXT, self._analyzer.prepared(text))
        with _as_os_error():
            self._writer.add_document(document)


@contextmanager
def writing(folder: Path, analyzer: Analyzer) -> Iterator[KeywordWriter]:
    schema = tantivy.SchemaBuilder()
    schema.add_text_field(_TEXT, tokenizer_name=_ANALYZER)
    schema.add_unsigned_field(_SECTION, indexed=True, fast=True)
    folder.mkdir()
    with _as_os_error():
        index = tantivy.Index(schema.build(), str(folder))
        index.config_reader("manual")
        index.register_tokenizer(_ANALYZER, analyzer.of_prepared)
        writer = index.writer(_WRITER_BYTES, num_threads=1)
    try:
        yield KeywordWriter(writer, analyzer)
        with _as_os_error():
            writer.commit()
    finally:
        with _as_os_error():
            writer.wait_merging_threads()  # Nothing may write once the folder is moved or deleted.
    for path in folder.iterdir():  # tantivy keeps its list of segments from other users.
        path.chmod(folder.stat().st_mode & 0o666)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """tantivy reports a full disk as a ValueError."""
    try:
        yield
    except ValueError as error:
        raise OSError(str(error)) from error


class Keywords:
    def __init__(self, folder: Path, analyzer: Analyzer) -> None:
        self.analyzer = analyzer
        # A reader writes a lock file beside the data, which may be on a read-only disk.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            (links := Path(scratch, "open")).mkdir()
            for path in folder.glob("[!.]*"):
                (links / path.name).symlink_to(path.absolute())
            index = tantivy.Index.open(str(links))
            index.config_reader("manual")
            self._schema, self._searcher = index.schema, index.searcher()
            links.rename(links.with_name("closed"))  # A thread of tantivy's may yet write there.
        self.count = self._searcher.num_docs

    def question(self, query: str) -> Question:
        in_order = self.analyzer.query_terms(query)
        counts = {term: self._frequency(term) for term in in_order}
        known = sorted(filter(counts.get, counts), key=counts.__getitem__)[:_MOST_TERMS]
        weights = {
            term: math.log(1 + (self.count - counts[term] + 0.5) / (counts[term] + 0.5))
            for term in known
        }
        question = Question(weights, list(dict.fromkeys(itertools.pairwise(in_order))), [], [])
        for literal, most in literals_in(query)[:_MOST_TERMS]:
            terms = self.analyzer.terms(literal)
            if terms not in question.literals and len(holders := self._holders(terms, most)):
                question.literals.append(terms)
                question.holders.append(holders)
        return question

    def scores(
        self, question: Question, count: int, others: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best `count` sections and the others, all in order, and their BM25."""
        query = self._any_term(question)
        found = [self._search(query, count)]
        unscored = np.setdiff1d(others, found[0][0]).tolist()
        if unscored and len(found[0][0]) == count:  # Or else none of them has any term.
            wanted = tantivy.Query.term_set_query(self._schema, _SECTION, unscored)
            query = tantivy.Query.const_score_query(wanted, 0).and_must_match(query)
            found.append(self._search(query, len(unscored)))
        sections = np.union1d(others, found[0][0])
        all_scores = np.zeros(len(sections), np.float32)
        for some, scores in found:
            all_scores[np.searchsorted(sections, some)] = scores
        return sections, all_scores

    def _any_term(self, question: Question) -> tantivy.Query:
        terms = [(tantivy.Occur.Should, self._term(term)) for term in question.weights]
        return tantivy.Query.boolean_query(terms)

    def _holders(self, terms: list[str], most: int) -> np.ndarray:
        if 0 < min(map(self._frequency, terms), default=0) <= _MOST_TO_READ:
            phrase = self._term(terms[0])
            if len(terms) > 1:
                phrase = tantivy.Query.phrase_query(self._schema, _TEXT, [*terms])
            sections, _ = self._search(phrase, most + 1)
            if len(sections) <= most:
                return sections
        return np.zeros(0, np.int64)

    def _term(self, term: str) -> tantivy.Query:
        return tantivy.Query.term_query(self._schema, _TEXT, term, "freq")

    def _frequency(self, term: str) -> int:
        return self._searcher.doc_freq(_TEXT, term)

    def _search(self, query: tantivy.Query, count: int) -> tuple[np.ndarray, np.ndarray]:
        hits = self._searcher.search(query, max(1, min(count, self.count)), count=False).hits
        sections = self._searcher.fast_field_values(_SECTION, [address for _, address in hits])
        return np.array(sections, np.int64), np.array([score for score, _ in hits], np.float32)
