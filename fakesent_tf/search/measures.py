"""Measures of one query's ranking, from 0 to 1, as trec_eval defines them. Internal.

`ranked` holds documents' ids, the best first. `grades` says how relevant the judged ones are: a
document is relevant if its grade is above 0.
"""

import math
from collections.abc import Iterable, Mapping, Sequence


def ndcg(ranked: Sequence[str], grades: Mapping[str, float], k: int = 10) -> float:
    best = _discounted_gain(sorted(grades.values(), reverse=True)[:k])
    found = _discounted_gain(grades.get(document, 0) for document in ranked[:k])
    return found / best if best else 0.0


def recall(ranked: Sequence[str], grades: Mapping[str, float], k: int) -> float:
    relevant = {document for document, grade in grades.items() if grade > 0}
    return len(relevant.intersection(ranked[:k])) / len(relevant) if relevant else 0.0


def _discounted_gain(grades: Iterable[float]) -> float:
    return sum(max(grade, 0) / math.log2(rank + 1) for rank, grade in enumerate(grades, 1))
