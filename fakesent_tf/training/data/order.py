"""Tells running text from a list of unrelated sentences."""

import numpy as np

from fakesent_tf.training.data.shards import Rows

_UNCOMMON = 1e-3  # A word's share of the text.
_LEAST_LIFT = 1.5  # In novels and speeches it is above 3.


def looks_shuffled(rows: Rows) -> bool:
    """Whether uncommon words clearly recur no more in the next sentence than in a distant one.

    With too little text to tell, the answer is no.
    """
    counts = np.bincount(rows.words, minlength=1)
    uncommon = rows.with_words(counts[rows.words] < _UNCOMMON * len(rows.words))
    sentence = np.repeat(np.arange(len(rows)), uncommon.lengths)
    uses = np.unique(sentence * len(counts) + uncommon.words)

    def recurrences(distance: int) -> int:
        return int(np.isin((uses + distance * len(counts)) % (len(rows) * len(counts)), uses).sum())

    near, far = recurrences(1), recurrences(len(rows) // 3)
    return bool(near + 3 * near**0.5 < _LEAST_LIFT * (far - 3 * far**0.5))
