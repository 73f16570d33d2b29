"""A model as its index would rank, beside its vectors alone, BM25 and its teacher."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from fakesent_tf.core.arrays import batched, unit_length
from fakesent_tf.core.storage import layout
from fakesent_tf.eval.contenders import BM25, MODEL, TEACHER, TEACHER_AND_BM25, VECTORS, Contender
from fakesent_tf.eval.encoding import Encode, Encodings, Report
from fakesent_tf.eval.scoring.intervals import Result, bootstrap
from fakesent_tf.eval.tasks.collection import Collection
from fakesent_tf.model import Model
from fakesent_tf.search import mix
from fakesent_tf.search.encoder import store_model
from fakesent_tf.search.index import ranker_with
from fakesent_tf.search.measures import ndcg, recall
from fakesent_tf.search.terms import Analyzer, guess_language
from fakesent_tf.tables.beir import Judged
from fakesent_tf.teachers.teacher import Teacher

Scorer = Callable[[list[str]], np.ndarray]  # From queries to scores [queries, documents].
_Setting = TypeVar("_Setting")
_WEIGHTS = 0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9, 0.0, 1.0  # The first is the default.
# Pairs of BM25's k1 and b. The usual pair is first, so it wins a tie.
_PARAMETERS = [(k1, b) for k1 in (1.2, 0.6, 0.9, 1.5, 2.0) for b in (0.75, 0.4, 0.9)]
_SAMPLE = 100  # Documents, from which the language is guessed.
_DEPTH = 101  # One more than is scored, since a query may find itself.
_SCORES = 5_000_000  # The most that are held at once.


class Bm25:
    """Lucene's formula over whole documents, with the stems and stop words that an index uses.

    An index's own BM25 has fixed parameters, and a baseline must be tuned.
    """

    def __init__(self, documents: list[str]) -> None:
        analyzer = Analyzer(guess_language(documents[:: 1 + len(documents) // _SAMPLE]))
        vectorizer = CountVectorizer(analyzer=analyzer.terms, dtype=np.float32)
        counts = vectorizer.fit_transform(documents)
        self._of_queries = vectorizer.set_params(analyzer=analyzer.query_terms).transform
        lengths = np.asarray(counts.sum(axis=1)).ravel()
        self._lengths = lengths / lengths.mean()
        self._counts = counts.T.tocsr()  # [terms, documents]

    def scorer(self, k1: float, b: float) -> Scorer:
        """A document that shares no term with a query scores 0."""
        weights = self._counts.copy()
        frequencies = np.diff(weights.indptr)
        idf = np.log1p((len(self._lengths) - frequencies + 0.5) / (frequencies + 0.5))
        saturation = weights.data + k1 * (1 - b + b * self._lengths[weights.indices])
        weights.data *= np.repeat(idf, frequencies) / saturation
        return lambda queries: (self._of_queries(queries) @ weights).toarray()


def columns(
    data: Collection,
    field: dict[str, Contender],
    controls: bool,
    report: Callable[[str, str], None],
) -> Iterator[tuple[str, Result]]:
    keywords = None
    for name, each in field.items():
        if isinstance(each.model, Model):
            mixed, alone = _indexed(data, each.model, name, partial(report, name))
            yield name, mixed
            if controls and name == MODEL:
                yield VECTORS, alone
        elif each.encode:
            cosines = _cosines(data, each.encode, partial(report, name))
            yield name, _score(data.test, _ranked(data, data.test, cosines))
            if keywords and name == TEACHER:
                yield TEACHER_AND_BM25, _hybrid(data, cosines, keywords)
        if controls and name == MODEL:
            report(BM25, "ranking")
            keywords, result = _tuned_bm25(data)
            yield BM25, result


def _indexed(data: Collection, model: Model, name: str, report: Report) -> tuple[Result, Result]:
    """The scores of its index, and of that index's vectors alone."""
    with tempfile.TemporaryDirectory(prefix="fakesent-index-") as scratch:
        encoder = store_model(model, Path(scratch, layout.SEARCH_MODEL))
        ranker = ranker_with(encoder, data.documents, Path(scratch))
        report("ranking")
        weight = mix.choose_weight(ranker, data.dev) if data.dev else mix.default_weight(ranker)
        found = ranker.rankings([query.text for query in data.test], [weight, 0], _DEPTH)
    note = f"{name} ranks as its index would. Keywords make {weight:.0%} of a score, {_why(data)}."
    mixed = _score(data.test, found[weight]) | {"keyword_weight": weight, "notes": [note]}
    return mixed, _score(data.test, found[0])


def _cosines(data: Collection, encode: Encode, report: Report) -> Scorer:
    """One vector a document, of as much as the encoder reads."""
    if isinstance(encode, Teacher):
        encode = encode.of_documents
    queries = [query.text for query in (*data.dev, *data.test)]
    # Documents go apart from queries, so that a teacher's cache serves any queries.
    encodings = Encodings(encode, [data.texts, queries])
    documents = unit_length(encodings.of_task(0, report))
    vectors = dict(zip(queries, unit_length(encodings.of_task(1, report)), strict=True))
    return lambda texts: np.stack([vectors[text] for text in texts]) @ documents.T


def _tuned_bm25(data: Collection) -> tuple[Scorer, Result]:
    bm25 = Bm25(data.texts)
    k1, b = _best_on_dev(data, _PARAMETERS, lambda pair: bm25.scorer(*pair))
    scorer = bm25.scorer(k1, b)
    note = f"{BM25} has k1={k1} and b={b}, {_why(data)}."
    result = _score(data.test, _ranked(data, data.test, scorer, above=0))
    return scorer, result | {"k1": k1, "b": b, "notes": [note]}


def _hybrid(data: Collection, cosines: Scorer, keywords: Scorer) -> Result:
    def mixed(weight: float, queries: list[str]) -> np.ndarray:
        return (1 - weight) * _standard(cosines(queries)) + weight * _standard(keywords(queries))

    weight = _best_on_dev(data, _WEIGHTS, lambda weight: partial(mixed, weight))
    note = f"in {TEACHER_AND_BM25}, keywords make {weight:.0%} of a score, {_why(data)}."
    result = _score(data.test, _ranked(data, data.test, partial(mixed, weight)))
    return result | {"keyword_weight": weight, "notes": [note]}


def _standard(scores: np.ndarray) -> np.ndarray:
    """Each query's scores in their own standard deviations. A shift wouldn't change its ranking."""
    return scores / np.maximum(scores.std(axis=1, keepdims=True), 1e-9)


def _why(data: Collection) -> str:
    return f"as chosen on {len(data.dev):,} dev queries" if data.dev else "by default"


def _score(queries: list[Judged], rankings: Iterable[Sequence[object]]) -> Result:
    """Each ranking holds documents' ids, the best first."""
    measures = np.array([*map(_measures, queries, rankings)])
    names = "ndcg_at_10", "recall_at_10", "recall_at_100"

    def means(rows: np.ndarray) -> dict[str, float]:
        return dict(zip(names, 100 * measures[rows].mean(axis=0), strict=True))

    return bootstrap(means, len(queries)) | {"test_examples": len(queries)}


def _best_on_dev(
    data: Collection, settings: Sequence[_Setting], scorer_of: Callable[[_Setting], Scorer]
) -> _Setting:
    """Chooses by nDCG@10. The first setting wins a tie, or if there are no dev queries."""

    def quality(setting: _Setting) -> float:
        found = _ranked(data, data.dev, scorer_of(setting))
        return sum(measures[0] for measures in map(_measures, data.dev, found))

    return max(settings, key=quality) if data.dev else settings[0]


def _measures(query: Judged, ranking: Sequence[object]) -> tuple[float, float, float]:
    found = query.without_itself(map(str, ranking))
    return (
        ndcg(found, query.grades),
        recall(found, query.grades, 10),
        recall(found, query.grades, 100),
    )


def _ranked(
    data: Collection, queries: list[Judged], scorer: Scorer, above: float = -np.inf
) -> Iterator[list[object]]:
    """Only the documents that score `above` are found."""
    ids = np.array([document.id for document in data.documents], object)
    for batch in batched(queries, 1 + _SCORES // len(ids)):
        for scores in scorer([query.text for query in batch]):
            best = np.sort(np.argpartition(-scores, min(_DEPTH, len(ids)) - 1)[:_DEPTH])
            best = best[np.argsort(-scores[best], kind="stable")]
            yield ids[best[scores[best] > above]].tolist()
