"""Tells the user what preparation found in the corpus, and how well the vocabulary suits it."""

from typing import Any

import numpy as np

from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.settings import Config, EncoderOptions, RunOptions
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS, UNKNOWN
from fakesent_tf.nn.text.fit import looks_turkish, measure_fit
from fakesent_tf.nn.text.vocabulary import Vocabulary
from fakesent_tf.training.data.statistics import CorpusStatistics
from fakesent_tf.training.preparation import Preparation

_FEW_NEIGHBORS = 0.8  # of the sentences


def sentences(options: EncoderOptions, counts: dict[str, Any]) -> None:
    message = (
        f"{counts['sentences']:,} sentences: {counts['training']:,} to train on, "
        f"{counts['validation']:,} held out, {counts['clipped']:,} clipped to "
        f"{options.training_tokens} tokens, {sum(counts['skipped'].values()):,} skipped"
    )
    if reasons := [f"{count:,} {reason}" for reason, count in counts["skipped"].items()]:
        message += f" ({'; '.join(reasons)})"
    say(f"{message}.")
    if not counts["validation"]:
        warn("No held-out sentence can be scored, so the last weights will be kept, unvalidated.")


def tokens(
    config: Config,
    preparation: Preparation,
    words: Vocabulary,
    counts: np.ndarray,
    statistics: CorpusStatistics,
) -> dict[str, Any]:
    """Returns the vocabulary's figures. `counts` has one for each token."""
    learned, total = len(words.tokens) - len(words.table), max(counts.sum(), 1) / 100
    # The corpus's own tokens are judged on text that they weren't made from, and a pretrained
    # table without the words that the corpus added to it.
    own = bool(config.subwords or config.learns_vectors)
    judged = words.tokens[len(SPECIAL_TOKENS) if own else learned :]
    uses = {word: count for word, count in statistics.word_counts(heldout=own).items() if count}
    english = preparation.has_english_tokens
    fit = measure_fit(judged, words.subwords, words.strip_accents, english, uses)
    message = f"{len(judged):,} {'learned' if own else 'pretrained'} tokens spell the text in {fit}"
    if not own and learned > len(SPECIAL_TOKENS):
        message += f"; {learned - len(SPECIAL_TOKENS):,} more words are learned"
    say(f"Vocabulary: {message}. {counts[UNKNOWN] / total:.1f}% of the tokens are unknown.")
    if fit.is_poor and not own:
        remedy = "Train anew, with" if config.init_from else "Try"
        warn(
            f"These vectors suit the text poorly. {remedy} {preparation.remedy_for_poor_tokens}, "
            "or --word_vectors in its language."
        )
    if config.casing is True and not config.init_from and looks_turkish(uses):
        warn("This text looks Turkish. Add --language=tr, so that I and İ are lower-cased rightly.")
    return fit._asdict() | {
        "pretrained_tokens": len(words.table),
        "learned_tokens": learned - len(SPECIAL_TOKENS),
        "percent_pretrained": counts[learned:].sum() / total,
        "percent_learned": counts[len(SPECIAL_TOKENS) : learned].sum() / total,
        "percent_unknown": counts[UNKNOWN] / total,
    }


def order(config: RunOptions, counts: dict[str, Any]) -> None:
    linked = counts["with_neighbors"] / (counts["training"] + counts["validation"])
    optional = config.row.neighbors == "welcome"
    if optional and not linked:
        warn(
            f"The corpus has no sentence order, so {config.objective} learns from fakes alone. "
            "Running text would give better vectors."
        )
    elif optional and linked < _FEW_NEIGHBORS:
        say(f"Only {linked:.0%} of the sentences have a neighbour. The rest train on fakes alone.")
    elif counts["looks_shuffled"]:
        warn(
            "The corpus seems to have no sentence order: neighbours share no more words than "
            f"distant sentences do, so {config.objective} will learn little. Use running text, or "
            "--objective=mixed."
        )
