"""Learns a WordPiece vocabulary from a corpus's word counts."""

import itertools
from collections import Counter

from tensorflow_text.tools.wordpiece_vocab import wordpiece_tokenizer_learner_lib as learner

_MOST_WORDS = 50_000  # The learner sees only the commonest, which bounds its time and memory.
_LONGEST_WORD = 30  # characters
_COVERAGE = 0.9999  # Of the corpus's characters. The rarest beyond this are unknown.


def learn_pieces(words: Counter[str], size: int) -> list[str]:
    """At most `size` pieces, unless the common characters alone are more."""
    alphabet = _alphabet(words)
    common = [pair for pair in words.most_common(_MOST_WORDS) if len(pair[0]) <= _LONGEST_WORD]
    if not common:
        return alphabet
    learned = learner.learn(
        common,
        # It adds both forms of every character, of which the alphabet needs fewer.
        size + 2 * len({letter for word, _ in common for letter in word}) - len(alphabet),
        reserved_tokens=[],
        # The search for the least count of a piece is much of the time, so it starts near.
        upper_thresh=max(2, 4 * common[min(size, len(common)) // 2][1]),
        lower_thresh=2,
        num_iterations=3,
        max_token_length=_LONGEST_WORD,
        max_unique_chars=_MOST_WORDS,
    )
    longer = [piece for piece in learned if len(piece.removeprefix("##")) > 1]
    return alphabet + longer[: max(0, size - len(alphabet))]


def _alphabet(words: Counter[str]) -> list[str]:
    """The common characters, and the ## forms of those that occur in longer words."""
    counts: Counter[str] = Counter()
    joined: set[str] = set()
    for word, count in words.items():
        for letter in word:
            counts[letter] += count
        joined.update(word if len(word) > 1 else "")
    letters, uses = zip(*counts.most_common(), strict=True) if counts else ((), ())
    enough = _COVERAGE * counts.total()
    before = itertools.accumulate(uses, initial=0)
    kept = [letter for letter, seen in zip(letters, before, strict=False) if seen < enough]
    return kept + [f"##{letter}" for letter in kept if letter in joined]
