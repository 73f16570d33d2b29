"""The network that training starts from, and the corpus as shards in its vocabulary."""

from collections.abc import Set
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.settings import Config, EncoderOptions
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS, UNKNOWN
from fakesent_tf.core.storage import layout
from fakesent_tf.nn.network import Network, objective_class, read_network
from fakesent_tf.nn.sizing import check_memory
from fakesent_tf.nn.text import vocabulary
from fakesent_tf.nn.text.fit import looks_turkish, measure_fit
from fakesent_tf.nn.text.focus import read_focus_words
from fakesent_tf.nn.text.tokenizer import Tokenizer
from fakesent_tf.nn.text.vectors import WordVectors, locate
from fakesent_tf.nn.transfer import vocabulary_of
from fakesent_tf.training.data import prepared
from fakesent_tf.training.data.statistics import CorpusStatistics
from fakesent_tf.training.preparation import Preparation

_FEW_NEIGHBORS = 0.8  # The user is told if fewer of the sentences than this have a neighbour.


def write_initial_network(
    config: Config, preparation: Preparation, statistics: CorpusStatistics, folder: Path
) -> dict[str, Any]:
    """Fills the empty `folder`, and returns what it found."""
    trained = read_network(config.init_from) if config.init_from else None
    words = statistics.word_counts()
    if trained:
        tokens = vocabulary.extend(config, vocabulary_of(trained), words)
    else:
        tokens = preparation.vocabulary(config, words)
    if config.expand_vectors:  # A file that doesn't fit must fail now, not after the training.
        vocabulary.shared_words(tokens.tokens, outside_vectors(config))
    encoder = preparation.encoder(config, tokens, words, trained)

    focus = read_focus_words(config.focus_words, config.casing) if config.focus_words else set()
    lexicon = prepared.Lexicon(words, Tokenizer(tokens.tokens, **encoder["tokenizer"]), focus)
    if config.focus_words:
        _check_focus(config.focus_words, focus, lexicon)
    options = objective_class(config).options(config, lexicon.token_counts)
    options |= preparation.objective_options(config)
    if statistics.split:
        options |= statistics.split.options
    check_memory(config.to_record(), encoder, options)

    counts = prepared.write(folder, statistics, lexicon, config.row, config.training_tokens)
    _report_sentences(config, counts)
    coverage = _report_tokens(config, preparation, tokens, lexicon.token_counts, statistics)
    _report_order(config, counts)

    network = Network(config.to_record(), encoder, options)
    network.initialize()
    network.encoder.embedding.fill_table(tokens.table)
    network.objective.adapt(lexicon.token_counts)
    del tokens, words, lexicon
    preparation.initialize(network, trained, statistics.heldout[1])
    network.write(folder / layout.INITIAL_MODEL)
    return {"corpus": counts, "vocabulary": coverage}


def outside_vectors(config: EncoderOptions) -> WordVectors:
    assert config.expand_vectors
    source = locate(config.expand_vectors, config.casing)
    if source.subwords:
        raise InputError(f"--expand_vectors needs a file of word vectors, not {source.path}.")
    return source.read(config.expand_size, {})


def _check_focus(path: str, words: Set[str], lexicon: prepared.Lexicon) -> None:
    if not lexicon.focus:
        raise InputError(
            f"None of the {len(words):,} words of {path} is in both the corpus and the vocabulary. "
            "Give --focus_words whole words as the corpus spells them, one a line."
        )
    uses = lexicon.word_counts[list(set(lexicon.focus.values()))].sum()
    share = uses / lexicon.word_counts.sum()
    message = f"Focus words: {len(lexicon.focus):,} found, {share:.1%} of the text"
    if missing := sorted(words - lexicon.focus.keys()):
        message += f"; {len(missing):,} not found, such as {missing[:5]}"
    say(f"{message}.")


def _report_sentences(config: Config, counts: dict[str, Any]) -> None:
    message = (
        f"{counts['sentences']:,} sentences: {counts['training']:,} to train on, "
        f"{counts['validation']:,} held out, {counts['clipped']:,} clipped to "
        f"{config.training_tokens} tokens, {sum(counts['skipped'].values()):,} skipped"
    )
    if reasons := [f"{count:,} {reason}" for reason, count in counts["skipped"].items()]:
        message += f" ({'; '.join(reasons)})"
    say(f"{message}.")
    if not counts["validation"]:
        warn("No held-out sentence can be scored, so the last weights will be kept, unvalidated.")


def _report_tokens(
    config: Config,
    preparation: Preparation,
    words: vocabulary.Vocabulary,
    counts: np.ndarray,
    statistics: CorpusStatistics,
) -> dict[str, Any]:
    """Says how well the vocabulary suits the corpus. `counts` has each token's uses."""
    learned, unknown = len(words.tokens) - len(words.table), counts[UNKNOWN] / max(counts.sum(), 1)
    # The corpus's own tokens are measured on text that they weren't made from, and a pretrained
    # table without the words that the corpus added to it.
    own = bool(config.subwords or config.learns_vectors)
    tokens = words.tokens[len(SPECIAL_TOKENS) if own else learned :]
    uses = {word: count for word, count in statistics.word_counts(heldout=own).items() if count}
    english = preparation.has_english_tokens
    fit = measure_fit(tokens, words.subwords, words.strip_accents, english, uses)
    message = f"{len(tokens):,} {'learned' if own else 'pretrained'} tokens spell the text in {fit}"
    if not own and learned > len(SPECIAL_TOKENS):
        message += f"; {learned - len(SPECIAL_TOKENS):,} more words are learned"
    say(f"Vocabulary: {message}. {unknown:.1%} of the tokens are unknown.")
    if fit.is_poor and not own:
        remedy = "Train anew, with" if config.init_from else "Try"
        warn(
            f"These vectors suit the text poorly. {remedy} {preparation.remedy_for_poor_tokens}, "
            "or --word_vectors in its language."
        )
    if config.casing is True and not config.init_from and looks_turkish(uses):
        warn("This text looks Turkish. Add --language=tr, so that I and İ are lower-cased rightly.")
    return fit._asdict() | {"percent_unknown": 100 * unknown}


def _report_order(config: Config, counts: dict[str, Any]) -> None:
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
