"""Probing tasks that need no labels, built from a run's held-out sentences. Internal."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from fakesent_tf.eval.classifiers.selection import SEED
from fakesent_tf.eval.tasks.dataset import Dataset, Example, in_senteval_order

Labelled = Iterator[tuple[str, str]]  # (label, sentence)
_TURNS = ("train", "train", "train", "validation", "test")
_FEWEST = 10  # Sentences in a class.
_LENGTH_BINS, _WORDS = 6, 20


def build(label: Callable[[list[str]], Labelled], sentences: list[str]) -> Dataset | None:
    """Splits each class 3:1:1. Gives None if too few sentences suit the probe."""
    sentences = [text for text in dict.fromkeys(sentences) if 4 <= len(text.split()) <= 40]
    random.Random(SEED).shuffle(sentences)
    classes: dict[str, list[str]] = {}
    for name, text in label(sentences) if sentences else ():
        classes.setdefault(name, []).append(text)
    classes = {name: texts for name, texts in classes.items() if len(texts) >= _FEWEST}
    if len(classes) < 2:
        return None
    examples = (
        Example(_TURNS[turn % len(_TURNS)], name, text)
        for name, texts in classes.items()
        for turn, text in enumerate(texts)
    )
    return Dataset(in_senteval_order(examples))


def length(sentences: list[str]) -> Labelled:
    """Which of six about equally common ranges of length is the sentence in?"""
    lengths = [len(text.split()) for text in sentences]
    edges = np.quantile(lengths, np.arange(1, _LENGTH_BINS) / _LENGTH_BINS)
    return zip(map(str, edges.searchsorted(lengths)), sentences, strict=True)


def word_content(sentences: list[str]) -> Labelled:
    """Which one of twenty mid-frequency words does the sentence hold?"""
    bags = [dict.fromkeys(re.findall(r"\w{4,}", text.lower())) for text in sentences]
    counts = Counter(word for bag in bags for word in bag)
    ceiling = max(3 * _FEWEST, len(sentences) // 50)
    targets = [word for word, count in counts.most_common() if count <= ceiling][:_WORDS]
    for bag, text in zip(bags, sentences, strict=True):
        if len(found := [word for word in targets if word in bag]) == 1:
            yield found[0], text


def bigram_shift(sentences: list[str]) -> Labelled:
    """Have two adjacent words been swapped?"""
    chooser = random.Random(SEED)
    swappable = (text.split() for text in sentences if _swaps(text.split()))
    for turn, words in enumerate(swappable):
        if turn % 2:
            i = chooser.choice(_swaps(words))
            words[i : i + 2] = words[i + 1], words[i]
        yield "swapped" if turn % 2 else "original", " ".join(words)


def _swaps(words: list[str]) -> list[int]:
    # Moving the first word's capital or any punctuation would give the answer away.
    def plain(pair: Iterable[str]) -> bool:
        return len({word.lower() for word in pair if word.isalpha()}) == 2

    return [i for i in range(1, len(words) - 2) if plain(words[i : i + 2])]


PROBES = {
    "HeldoutLength": length,
    "HeldoutWordContent": word_content,
    "HeldoutBigramShift": bigram_shift,
}
