"""A model as its index would rank, beside its vectors alone, BM25 and its teacher."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.storage import layout
from fakesent_tf.eval.contenders import (
    BM25,
    MODEL,
    TEACHER,
    TEACHER_AND_BM25,
    VECTORS,
    Contender,
)
from fakesent_tf.eval.encoding import Encode, Encodings
from fakesent_tf.eval.scoring import rankings
from fakesent_tf.eval.scoring.bm25 import PARAMETERS, Bm25
from fakesent_tf.eval.scoring.intervals import Result
from fakesent_tf.eval.scoring.rankings import Scorer
from fakesent_tf.eval.tasks.collection import Collection
from fakesent_tf.model import Model
from fakesent_tf.search import mix
from fakesent_tf.search.encoder import store_model
from fakesent_tf.search.index import ranker_with
from fakesent_tf.teachers.teacher import Teacher

Report = Callable[[str], None]
_WEIGHTS = 0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9, 0.0, 1.0  # The first is the default.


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
            yield name, rankings.of_scorer(data, cosines)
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
        found = ranker.rankings([query.text for query in data.test], [weight, 0], rankings.DEPTH)
    note = f"{name} ranks as its index would. Keywords make {weight:.0%} of a score, {_why(data)}."
    mixed = rankings.score(data.test, found[weight]) | {"keyword_weight": weight, "notes": [note]}
    return mixed, rankings.score(data.test, found[0])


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
    k1, b = rankings.best_on_dev(data, PARAMETERS, lambda pair: bm25.scorer(*pair))
    scorer = bm25.scorer(k1, b)
    note = f"{BM25} has k1={k1} and b={b}, {_why(data)}."
    result = rankings.of_scorer(data, scorer, above=0)
    return scorer, result | {"k1": k1, "b": b, "notes": [note]}


def _hybrid(data: Collection, cosines: Scorer, keywords: Scorer) -> Result:
    def mixed(weight: float) -> Scorer:
        def scores(queries: list[str]) -> np.ndarray:
            return (1 - weight) * _standard(cosines(queries)) + weight * _standard(
                keywords(queries)
            )

        return scores

    weight = rankings.best_on_dev(data, _WEIGHTS, mixed)
    note = f"in {TEACHER_AND_BM25}, keywords make {weight:.0%} of a score, {_why(data)}."
    return rankings.of_scorer(data, mixed(weight)) | {"keyword_weight": weight, "notes": [note]}


def _standard(scores: np.ndarray) -> np.ndarray:
    """Each query's scores in their own standard deviations. A shift wouldn't change its ranking."""
    return scores / np.maximum(scores.std(axis=1, keepdims=True), 1e-9)


def _why(data: Collection) -> str:
    return f"as chosen on {len(data.dev):,} dev queries" if data.dev else "by default"
