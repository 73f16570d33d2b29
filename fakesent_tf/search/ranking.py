"""Ranks documents by a mix of their vectors' and their keywords' scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fakesent_tf.core.forks import delaying_forks
from fakesent_tf.search.documents import Id
from fakesent_tf.search.encoder import Encoder
from fakesent_tf.search.keywords import Keywords, Question
from fakesent_tf.search.passages import titled, width
from fakesent_tf.search.texts import Passage, Texts
from fakesent_tf.search.vectors import Vectors

_CANDIDATES = 200  # From each of the two searches. Every candidate then gets both scores.
_FINALISTS = 20  # The candidates whose passages are read for their closeness.
_FIRST_WEIGHT = 0.6  # The mix that picks them.
_CLOSENESS_SHARE = 0.6  # Of the keywords' score. BM25 has the rest.
_LITERAL_BONUS = 2.0  # It outweighs the other scores.


class Scores(NamedTuple):
    """The parts of a score, for each of some sections or passages."""

    cosines: np.ndarray
    bm25: np.ndarray  # As a share of the question's total.
    closeness: np.ndarray
    literals: np.ndarray  # How many of the query's literals it holds.

    def mixed(self, weight: float) -> np.ndarray:
        """`weight` is the keywords' share. 0 gives the plain cosines, and 1 plain BM25."""
        if weight in (0, 1):
            return self.bm25 if weight else self.cosines
        keywords = (1 - _CLOSENESS_SHARE) * self.bm25 + _CLOSENESS_SHARE * self.closeness
        return (1 - weight) * self.cosines + weight * keywords + _LITERAL_BONUS * self.literals


class Candidates(NamedTuple):
    """The sections that may answer a query, in order."""

    vector: np.ndarray  # The query's.
    question: Question
    sections: np.ndarray
    scores: Scores


class Ranker:
    def __init__(
        self, encoder: Encoder, texts: Texts, vectors: Vectors, keywords: Keywords
    ) -> None:
        self.encoder, self.texts, self.vectors, self.keywords = encoder, texts, vectors, keywords

    def rankings(
        self, queries: list[str], weights: Sequence[float], top_k: int
    ) -> dict[float, list[list[Id]]]:
        """For each weight, the ids of each query's best documents."""
        rankings: dict[float, list[list[Id]]] = {weight: [] for weight in weights}
        for query, vector in zip(queries, self.encoder(queries), strict=True):
            found = self.candidates(query, vector, top_k)
            for weight in rankings:
                sections, _ = self.best(found, weight, top_k)
                rankings[weight].append(self.texts.ids(self.texts.owners[sections].tolist()))
        return rankings

    def search(
        self, query: str, weight: float, top_k: int, among: np.ndarray | None
    ) -> list[tuple[int, Passage, float]]:
        """The best documents' numbers, passages and scores. `among` are the sections to search."""
        [vector] = self.encoder([query])  # An int8 model's vectors depend on the rest of a batch.
        with delaying_forks():
            found = self.candidates(query, vector, top_k, among)
            return [
                (int(self.texts.owners[section]), self._best_passage(found, section, weight), score)
                for section, score in zip(*self.best(found, weight, top_k), strict=True)
            ]

    def candidates(
        self, query: str, vector: np.ndarray, top_k: int, among: np.ndarray | None = None
    ) -> Candidates:
        question = self.keywords.question(query, self.encoder.knows, among)
        count, vector = max(_CANDIDATES, 3 * top_k), vector.astype(np.float32)
        passages_among = None if among is None else self.texts.passages_of(among)
        while True:  # Long documents may take up most of the places.
            near = self.texts.sections_of(self.vectors.nearest(vector, count, passages_among))
            if len(near) < count or len(np.unique(self.texts.owners[near])) >= top_k:
                break
            count *= 4
        others = np.concatenate([near, *question.holders])
        sections, bm25 = self.keywords.scores(question, count, others, among)
        scores = Scores(
            self._cosines(vector, sections),
            bm25 / question.total,
            np.zeros(len(sections)),
            sum((np.isin(sections, some) for some in question.holders), np.zeros(len(sections))),
        )
        if width(query) > 2 * len(query):  # With no spaces, BM25's terms are pairs already.
            return Candidates(vector, question, sections, scores._replace(closeness=scores.bm25))
        for place in np.argsort(-scores.mixed(_FIRST_WEIGHT), kind="stable")[:_FINALISTS]:
            passages = self.texts.section(sections[place])
            scores.closeness[place] = max(self._closeness(question, passages))
        return Candidates(vector, question, sections, scores)

    def best(self, found: Candidates, weight: float, top_k: int) -> tuple[np.ndarray, np.ndarray]:
        """The best section of each of the best documents, and its score. Ties go to the earlier."""
        scores = found.scores.mixed(weight)
        order = np.argsort(-scores, kind="stable")
        if weight == 1:
            order = order[scores[order] > 0]
        _, firsts = np.unique(self.texts.owners[found.sections[order]], return_index=True)
        order = order[np.sort(firsts)[:top_k]]
        return found.sections[order], scores[order]

    def _best_passage(self, found: Candidates, section: int, weight: float) -> Passage:
        passages, first = self.texts.section(section), self.texts.starts[section]
        literals = np.zeros(len(passages))
        for literal in map(_spaced, found.question.literals):
            literals += [literal in _spaced(self.keywords.analyzer.terms(p.text)) for p in passages]
        cosines = self.vectors.cosines(found.vector, slice(first, first + len(passages)))
        closeness = np.array(self._closeness(found.question, passages))
        return passages[np.argmax(Scores(cosines, closeness, closeness, literals).mixed(weight))]

    def _closeness(self, question: Question, passages: list[Passage]) -> list[float]:
        texts = (titled(passage.title, passage.text) for passage in passages)
        return [question.closeness(self.keywords.analyzer.query_terms(text)) for text in texts]

    def _cosines(self, vector: np.ndarray, sections: np.ndarray) -> np.ndarray:
        """The cosine of each section's best passage."""
        sizes = self.texts.starts[sections + 1] - self.texts.starts[sections]
        cosines = self.vectors.cosines(vector, self.texts.passages_of(sections))
        return np.maximum.reduceat(cosines, np.cumsum(sizes) - sizes)


def _spaced(terms: list[str]) -> str:
    return f" {' '.join(terms)} "
