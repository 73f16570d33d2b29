"""How much keywords count beside vectors: by default, or as judged queries show."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.search.documents import Id
from fakesent_tf.search.measures import ndcg
from fakesent_tf.search.passages import width
from fakesent_tf.search.ranking import Ranker
from fakesent_tf.tables import beir
from fakesent_tf.tables.beir import Judged
from fakesent_tf.tables.questions import read_questions

# Never 0 or 1, so that a code still finds its document, and so does a query in other words.
_WEIGHTS = tuple(step / 20 for step in range(1, 20))
_LENGTHS, _DEFAULTS = (100, 400), (0.25, 0.4)  # Characters, and the default weight for them.
_BESIDE_WEAK_VECTORS = 0.9  # They then mostly break ties, and rank what has no keyword.
_MOST_QUERIES = 1_000
_RESAMPLES = 200


def default_weight(ranker: Ranker) -> float:
    """Keywords count for more in longer documents, whose vectors hold less of what they say."""
    if not ranker.encoder.is_pretrained or readable_share(ranker) < 0.5:
        return _BESIDE_WEAK_VECTORS
    length = np.median([sum(width(p.text) for p in some) for some in ranker.texts.sample()])
    return round(float(np.interp(length, _LENGTHS, _DEFAULTS)), 2)


def readable_share(ranker: Ranker) -> float:
    """The share of a sample of the documents that the encoder can read."""
    sample = [section[0].text for section in ranker.texts.sample()]
    return ranker.encoder.readable_share(sample, ranker.keywords.analyzer.language)


def choose_weight(ranker: Ranker, judged: list[Judged]) -> float:
    """The mean of the best weights by nDCG@10 in resamples of the queries.

    That is steadier than the best weight. Of weights that tie, the nearest to the default wins.
    """
    random, default = np.random.default_rng(0), default_weight(ranker)
    judged = [judged[place] for place in random.permutation(len(judged))[:_MOST_QUERIES]]
    weights = sorted({default, *_WEIGHTS}, key=lambda weight: abs(weight - default))
    rankings = ranker.rankings([query.text for query in judged], weights, 11)
    scores = np.zeros((len(judged), len(weights)))
    for column, weight in enumerate(weights):
        for row, (query, ids) in enumerate(zip(judged, rankings[weight], strict=True)):
            scores[row, column] = ndcg(query.without_itself(map(str, ids)), query.grades)
    samples = random.integers(len(judged), size=(_RESAMPLES, len(judged)))
    best = [weights[np.argmax(scores[sample].sum(axis=0))] for sample in samples]
    return round(float(np.mean(best)), 2)


def from_pairs(pairs: Iterable[tuple[str, Id]]) -> list[Judged]:
    """Each pair is a query and the id of a document that answers it."""
    judged: dict[str, Judged] = {}
    for query, id in pairs:
        judged.setdefault(query, Judged("", query, {})).grades[str(id)] = 1
    return list(judged.values())


def read_judged(path: PathLike) -> list[Judged]:
    """A table of queries and ids, or BEIR's folder, whose test queries are left for testing."""
    if os.path.isdir(folder := Path(path).expanduser()):
        judged = beir.read_split(folder, "dev") or beir.read_split(folder, "train")
        if not judged:
            raise InputError(
                f"{folder} has no qrels/dev.tsv or qrels/train.tsv. Give --judged a folder that "
                "has one, or a table with the columns query and id."
            )
        return judged
    return from_pairs(read_questions(path).pairs)
