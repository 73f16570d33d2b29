"""Ranks documents by a mix of their vectors' and their keywords' scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fakesent_tf.search.documents import Id
from fakesent_tf.search.encoder import Encode
from fakesent_tf.search.keywords import Keywords, Question
from fakesent_tf.search.passages import titled
from fakesent_tf.search.terms import Analyzer
from fakesent_tf.search.texts import Texts
from fakesent_tf.search.vectors import Vectors
from fakesent_tf.storage import layout

_CANDIDATES = 200  # From each of the two searches. Every candidate then gets both scores.
_LITERAL_BONUS = 1.0


class Candidates(NamedTuple):
    """The sections that may answer a query, in order, and each one's scores."""

    vector: np.ndarray  # The query's.
    question: Question
    sections: np.ndarray
    cosines: np.ndarray
    keywords: np.ndarray  # BM25, where 1 is a section of usual length that has each term once.
    literals: np.ndarray  # The share of the query's literals that it holds.


class Ranker:
    """A `weight` is the keywords' share of the score: 0 for vectors alone, 1 for keywords alone."""

    def __init__(self, data: Path, encode: Encode, language: str) -> None:
        self.encode = encode
        self.texts, self.vectors = Texts(data), Vectors(data)
        self.keywords = Keywords(data / layout.SEARCH_KEYWORDS, Analyzer(language))

    def rankings(
        self, queries: list[str], weights: Sequence[float], top_k: int
    ) -> dict[float, list[list[Id]]]:
        """For each weight, the ids of each query's best documents."""
        rankings: dict[float, list[list[Id]]] = {weight: [] for weight in weights}
        for query, vector in zip(queries, self.encode(queries), strict=True):
            found = self.candidates(query, vector, top_k)
            for weight in rankings:
                sections, _ = self.best(found, weight, top_k)
                rankings[weight].append(self.texts.ids(self.texts.owners[sections].tolist()))
        return rankings

    def candidates(self, query: str, vector: np.ndarray, top_k: int) -> Candidates:
        question, vector = self.keywords.question(query), vector.astype(np.float32)
        count = max(_CANDIDATES, 3 * top_k)
        while True:  # Long documents may take up most of the places.
            passages = self.vectors.nearest(vector, count)
            near = np.searchsorted(self.texts.starts, passages, "right") - 1
            if len(passages) < count or len(np.unique(self.texts.owners[near])) >= top_k:
                break
            count *= 4
        matching, _ = self.keywords.best(question, count)
        sections = np.unique(np.concatenate([near, matching, *question.holders]))
        keywords = self.keywords.scores(question, sections) / (sum(question.weights.values()) or 1)
        held = sum((np.isin(sections, some) for some in question.holders), np.zeros(len(sections)))
        literals = held / max(1, len(question.holders))
        cosines = self._cosines(vector, sections)
        return Candidates(vector, question, sections, cosines, keywords, literals)

    def best(self, found: Candidates, weight: float, top_k: int) -> tuple[np.ndarray, np.ndarray]:
        """The best section of each of the best documents, and its score. Ties go to the earlier."""
        scores = _mixed(found.cosines, found.keywords, found.literals, weight)
        order = np.argsort(-scores, kind="stable")
        if weight == 1:
            order = order[scores[order] > 0]
        _, firsts = np.unique(self.texts.owners[found.sections[order]], return_index=True)
        order = order[np.sort(firsts)[:top_k]]
        return found.sections[order], scores[order]

    def best_passage(self, found: Candidates, section: int, weight: float) -> tuple[Id, str]:
        first, end = self.texts.starts[section : section + 2]
        passages, question = self.texts.passages(first, end), found.question
        keywords, literals = np.zeros((2, len(passages)))
        for place, passage in enumerate(passages):
            terms = self.keywords.analyzer.terms(titled(passage.title, passage.text))
            keywords[place] = sum(question.weights.get(term, 0) for term in sorted(set(terms)))
            literals[place] = sum(_spaced(some) in _spaced(terms) for some in question.literals)
        cosines = self.vectors.cosines(found.vector, slice(first, end))
        keywords /= sum(question.weights.values()) or 1
        best = passages[np.argmax(_mixed(cosines, keywords, literals, weight))]
        return best.id, best.text

    def _cosines(self, vector: np.ndarray, sections: np.ndarray) -> np.ndarray:
        """Those of the sections' best passages."""
        firsts = self.texts.starts[sections]
        sizes = self.texts.starts[sections + 1] - firsts
        places = np.cumsum(sizes) - sizes
        passages = np.repeat(firsts - places, sizes) + np.arange(sizes.sum())
        return np.maximum.reduceat(self.vectors.cosines(vector, passages), places)


def _mixed(
    cosines: np.ndarray, keywords: np.ndarray, literals: np.ndarray, weight: float
) -> np.ndarray:
    bonus = _LITERAL_BONUS if 0 < weight < 1 else 0
    return (1 - weight) * cosines + weight * keywords + bonus * literals


def _spaced(terms: list[str]) -> str:
    return f" {' '.join(terms)} "
