"""The network that training starts from, and the corpus as shards in its vocabulary."""

from collections.abc import Set
from pathlib import Path
from typing import Any

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say
from fakesent_tf.core.settings import Config, EncoderOptions
from fakesent_tf.core.storage import layout
from fakesent_tf.nn.network import Network, objective_class, read_network
from fakesent_tf.nn.sizing import check_memory
from fakesent_tf.nn.text import vocabulary
from fakesent_tf.nn.text.focus import read_focus_words
from fakesent_tf.nn.text.tokenizer import Tokenizer
from fakesent_tf.nn.text.vectors import WordVectors, locate
from fakesent_tf.nn.transfer import vocabulary_of
from fakesent_tf.training import corpus_report
from fakesent_tf.training.data import prepared
from fakesent_tf.training.data.statistics import CorpusStatistics
from fakesent_tf.training.preparation import Preparation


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
    if config.expand_vectors:  # Better to fail now than after the training.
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
    corpus_report.sentences(config, counts)
    coverage = corpus_report.tokens(config, preparation, tokens, lexicon.token_counts, statistics)
    corpus_report.order(config, counts)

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
