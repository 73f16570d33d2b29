"""Minimal pairs for `score`: real sentences, each with a copy that a rule has made ill-formed.

No objective trains on these rules, though replacing a word sometimes breaks agreement by chance.
"""

import re

import numpy as np
from scipy.stats import spearmanr

from fakesent_tf.eval.scoring.intervals import percentage, stored

_PLURALS = {"is": "are", "was": "were", "has": "have"}
_SINGULARS = {plural: singular for singular, plural in _PLURALS.items()}


def _changed(pattern, replacement, sentences):
    pairs = ((text, re.sub(pattern, replacement, text, count=1)) for text in sentences)
    return [(real, fake) for real, fake in pairs if real != fake]


def agreement(sentences):
    """A verb changes its number, as often one way as the other so that frequency is no help."""
    one, other = (
        _changed(rf"\b({'|'.join(verbs)})\b", lambda verb, verbs=verbs: verbs[verb[0]], sentences)
        for verbs in (_PLURALS, _SINGULARS)
    )
    return [pair for both in zip(one, other, strict=False) for pair in both]


def word_order(sentences):
    """An auxiliary moves three words to the right."""
    return _changed(r" (is|are|was|were|had)((?: \w+){3})\b", r"\2 \1", sentences)


def missing_words(sentences):
    """All that follows the last article is lost, but for the full stop."""
    return _changed(r"^(.* (?:a|an|the))(?: \w+){2,}\.$", r"\1.", sentences)


def measure(score, sentences):
    """How often the real sentence scores higher, and how its score goes with its length."""
    results = {}
    for rule in agreement, word_order, missing_words:
        real, fake = map(score, zip(*rule(sentences), strict=True))
        results[rule.__name__] = stored(percentage("accuracy", real > fake)) | {"pairs": len(real)}
    lengths = np.array([len(text.split()) for text in sentences])
    return results | {"length_correlation": spearmanr(score(sentences), lengths).statistic}
