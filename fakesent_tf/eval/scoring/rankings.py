"""Scores rankings of documents by their queries' judgements. Internal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from fakesent_tf.core.arrays import batched
from fakesent_tf.eval.scoring.intervals import Result, bootstrap
from fakesent_tf.eval.tasks.collection import Collection
from fakesent_tf.search.measures import ndcg, recall
from fakesent_tf.tables.beir import Judged

Scorer = Callable[[list[str]], np.ndarray]  # From queries to scores [queries, documents].
_Setting = TypeVar("_Setting")
DEPTH = 101  # One more than is scored, since a query may find itself.
_SCORES = 5_000_000  # The most that are held at once.


def score(queries: list[Judged], rankings: Iterable[Sequence[object]]) -> Result:
    """Each ranking holds documents' ids, the best first."""
    measures = np.array([*map(_measures, queries, rankings)])
    names = "ndcg_at_10", "recall_at_10", "recall_at_100"

    def means(rows: np.ndarray) -> dict[str, float]:
        return dict(zip(names, 100 * measures[rows].mean(axis=0), strict=True))

    return bootstrap(means, len(queries)) | {"test_examples": len(queries)}


def of_scorer(data: Collection, scorer: Scorer, above: float = -np.inf) -> Result:
    """Only the documents that score `above` are found."""
    return score(data.test, _ranked(data, data.test, scorer, above))


def best_on_dev(
    data: Collection, settings: Sequence[_Setting], scorer_of: Callable[[_Setting], Scorer]
) -> _Setting:
    """By nDCG@10. The first wins a tie, and is the choice if there are no dev queries."""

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
    ids = np.array([document.id for document in data.documents], object)
    for batch in batched(queries, 1 + _SCORES // len(ids)):
        for scores in scorer([query.text for query in batch]):
            best = np.sort(np.argpartition(-scores, min(DEPTH, len(ids)) - 1)[:DEPTH])
            best = best[np.argsort(-scores[best], kind="stable")]
            yield ids[best[scores[best] > above]].tolist()
