"""Tells the user what preparation found in the corpus, and how well the vocabulary suits it."""

from typing import Any

import numpy as np

from fakesent_tf.config.settings import Config
from fakesent_tf.data.scan import Census
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say, warn
from fakesent_tf.text.fit import measure_fit
from fakesent_tf.text.tokenizer import SPECIAL_TOKENS, UNKNOWN
from fakesent_tf.text.vocabulary import Vocabulary

_FEW_NEIGHBORS = 0.8  # of the sentences


def describe(
    config: Config,
    report: dict[str, Any],
    words: Vocabulary,
    token_counts: np.ndarray,
    census: Census,
    english: bool,
) -> dict[str, Any]:
    """Returns the vocabulary's figures."""
    skipped = "; ".join(f"{count:,} {reason}" for reason, count in report["skipped"].items())
    say(
        f"{report['sentences']:,} sentences: {report['training']:,} to train on, "
        f"{report['validation']:,} held out, {report['clipped']:,} clipped to "
        f"{config.training_tokens} tokens, {sum(report['skipped'].values()):,} skipped"
        f"{f' ({skipped})' * bool(skipped)}."
    )
    figures = _describe_tokens(config, words, token_counts, census, english)
    if not report["validation"]:
        if config.row.labels:
            raise InputError(
                "Every validation row repeats a training row, so none can score the classifier. "
                "Name a --validation file of other texts."
            )
        warn("No held-out sentence can be scored, so the last weights will be kept, unvalidated.")
    _describe_order(config, report)
    return figures


def _describe_tokens(
    config: Config, words: Vocabulary, counts: np.ndarray, census: Census, english: bool
) -> dict[str, Any]:
    learned, total = len(words.tokens) - len(words.table), max(counts.sum(), 1) / 100
    # The corpus's own tokens are judged on text that they weren't made from, and a pretrained
    # table without the words that the corpus added to it.
    own = bool(config.subwords or config.learns_vectors)
    tokens = words.tokens[len(SPECIAL_TOKENS) if own else learned :]
    uses = {word: count for word, count in census.word_counts(heldout=own).items() if count}
    fit = measure_fit(tokens, words.subwords, words.strip_accents, english, uses)
    added = 0 if own else learned - len(SPECIAL_TOKENS)
    say(
        f"Vocabulary: {len(tokens):,} {'learned' if own else 'pretrained'} tokens spell the text "
        f"in {fit}{f'; {added:,} more words are learned' * bool(added)}. "
        f"{counts[UNKNOWN] / total:.1f}% of the tokens are unknown."
    )
    if fit.is_poor and not own:
        flags = "--teacher=corpus" if config.row.teacher else "--subwords=8000"
        remedy = "Train anew, with" if config.init_from else "Try"
        warn(
            f"These vectors suit the text poorly. {remedy} {flags}, or --word_vectors in its "
            "language."
        )
    return fit._asdict() | {
        "pretrained_tokens": len(words.table),
        "learned_tokens": learned - len(SPECIAL_TOKENS),
        "percent_pretrained": counts[learned:].sum() / total,
        "percent_learned": counts[len(SPECIAL_TOKENS) : learned].sum() / total,
        "percent_unknown": counts[UNKNOWN] / total,
    }


def _describe_order(config: Config, report: dict[str, Any]) -> None:
    linked = report["with_neighbors"] / (report["training"] + report["validation"])
    optional = config.row.neighbors == "welcome"
    if optional and not linked:
        warn(
            f"The corpus has no sentence order, so {config.objective} learns from fakes alone. "
            "Running text would give better vectors."
        )
    elif optional and linked < _FEW_NEIGHBORS:
        say(f"Only {linked:.0%} of the sentences have a neighbour. The rest train on fakes alone.")
    elif report["looks_shuffled"]:
        warn(
            "The corpus seems to have no sentence order: neighbours share no more words than "
            f"distant sentences do, so {config.objective} will learn little. Use running text, or "
            "--objective=mixed."
        )
