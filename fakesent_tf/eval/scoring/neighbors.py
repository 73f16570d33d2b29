"""Where a fake ranks among its source's neighbours: the first paper's Table 4. Internal."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.preprocessing import normalize

from fakesent_tf.eval.classifiers.selection import SEED
from fakesent_tf.eval.scoring.intervals import Result, bootstrap, merge, percentage

_MOST, _FEWEST, _SHOWN = 5000, 10, 8


@dataclass(frozen=True)
class Fakes:
    real: list[str]
    fake: list[str]

    def __len__(self) -> int:
        return len(self.real)

    @property
    def sentences(self) -> list[str]:
        return self.real + self.fake


def build(kind: Literal["drop", "shuffle"], sentences: list[str]) -> Fakes | None:
    """Pairs sentences with fakes of them. Gives None if too few can be corrupted."""
    sentences = list(dict.fromkeys(sentences))[:_MOST]
    if len(sentences) < _FEWEST:
        return None
    from fakesent_tf.nn.corruption import corrupt_texts  # It loads TensorFlow.

    fakes = corrupt_texts(sentences, kind, SEED)
    pairs = {real: fake for real, fake in zip(sentences, fakes, strict=True) if fake}
    return Fakes(list(pairs), list(pairs.values())) if len(pairs) >= _FEWEST else None


def score(data: Fakes, vectors: np.ndarray) -> Result:
    """Ranks by cosine among all the other real and fake sentences. The nearest has rank 1."""
    vectors, count = normalize(vectors), len(data)
    ranks = np.zeros(count, int)
    for rows in np.array_split(np.arange(count), 1 + count // 500):
        cosines, places = vectors[rows] @ vectors.T, np.arange(len(rows))
        cosines[places, rows] = -np.inf
        ranks[rows] = 1 + (cosines > cosines[places, count + rows, None] + 1e-6).sum(axis=1)
    shown = [row for row in range(count) if len(data.real[row]) <= 80][:_SHOWN]
    examples = [{"real": data.real[i], "fake": data.fake[i], "rank": int(ranks[i])} for i in shown]
    return merge(
        percentage("fake_is_nearest", ranks == 1),
        bootstrap(lambda sample: {"mean_rank": ranks[sample].mean()}, count),
        {"examples": examples, "test_examples": count},
    )
