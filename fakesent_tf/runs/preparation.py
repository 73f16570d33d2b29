"""From a corpus to shards, and to the network that training starts from. Internal."""

import dataclasses
import itertools
from collections.abc import Set
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.config.settings import Config
from fakesent_tf.data import prepared
from fakesent_tf.data.census import Census
from fakesent_tf.modeling.network import Network, new_encoder, objective_class, read_network
from fakesent_tf.modeling.sizing import check_memory
from fakesent_tf.modeling.transfer import transfer, vocabulary_of
from fakesent_tf.runs.corpus import Corpus
from fakesent_tf.runs.teaching import Sources, is_student_of
from fakesent_tf.storage import layout
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say, warn
from fakesent_tf.text import vocabulary
from fakesent_tf.text.tokenizer import SPECIAL_TOKENS, UNKNOWN, Tokenizer
from fakesent_tf.text.vectors import WordVectors, locate

_POOR_COVERAGE = 80  # percent
_FEW_NEIGHBORS = 0.8  # of the sentences


def prepare(
    config: Config,
    corpus: Corpus,
    sources: Sources,
    folder: Path,
    focus: Set[str] = frozenset(),
) -> dict[str, Any]:
    """Fills the empty `folder`, and returns what it found."""
    trained = read_network(config.init_from) if config.init_from else None
    if config.expand_vectors:
        locate(config.expand_vectors, config.lowercase)
    teacher_dim = sources.teacher.dim if sources.teacher else None
    census = _census(config, corpus, folder)
    counts = census.word_counts()
    if trained:
        words = vocabulary.extend(config, vocabulary_of(trained), counts)
    else:
        words = vocabulary.build(config, sources.tokens, counts)
    if config.expand_vectors:  # Better to fail now than after the training.
        vocabulary.shared_words(words.tokens, outside_vectors(config))

    encoder = new_encoder(config, words)
    encoder["teacher_dim"] = teacher_dim
    if added := _word_mean(config, sources, trained, counts):
        encoder["word_mean"] = {"tokens": "\n".join(added.tokens), "size": added.table.shape[1]}
    lexicon = prepared.Lexicon(counts, Tokenizer(words.tokens, **encoder["tokenizer"]), focus)
    if config.focus_words:
        _check_focus(config.focus_words, focus, lexicon)
    options = objective_class(config).options(config, lexicon.token_counts)
    check_memory(config.to_record(), encoder, options)
    report = prepared.write(folder, census, lexicon, config.row, config.training_tokens)
    coverage = _coverage(lexicon.token_counts, words)
    _describe(config, report, coverage)
    _describe_order(config, report)

    network = Network(config.to_record(), encoder, options)
    network.initialize()
    network.encoder.embedding.fill_table(words.table)
    network.objective.adapt(lexicon.token_counts)
    if added and network.encoder.word_mean:
        network.encoder.word_mean.table.assign(added.table)
    del words, added, counts, lexicon
    goes_on = False
    if trained:
        texts = census.heldout()[1]
        goes_on = bool(sources.teacher and is_student_of(trained, sources.teacher, texts))
        transfer(trained, network, keep_meaning=goes_on)
    network.write(folder / layout.INITIAL_MODEL)
    needs_table = bool(teacher_dim) and not goes_on
    return {"corpus": report, "vocabulary": coverage, "needs_starting_table": needs_table}


def _word_mean(
    config: Config, sources: Sources, trained: Network | None, counts: dict[str, int]
) -> WordVectors | None:
    """The word vectors whose mean a student appends."""
    if trained and sources.teacher and (old := trained.encoder.word_mean):
        return WordVectors(old.tokens.split("\n"), old.table.numpy())
    if not sources.word_mean:
        return None
    words = vocabulary.build(dataclasses.replace(config, new_words=0), sources.word_mean, counts)
    return WordVectors(words.tokens, np.pad(words.table, [(len(SPECIAL_TOKENS), 0), (0, 0)]))


def outside_vectors(config: Config) -> WordVectors:
    assert config.expand_vectors
    source = locate(config.expand_vectors, config.lowercase)
    if source.subwords:
        raise InputError(f"--expand_vectors needs a file of word vectors, not {source.path}.")
    return source.read(config.expand_size, {})


def _census(config: Config, corpus: Corpus, folder: Path) -> Census:
    has_columns = bool(config.row.teacher or objective_class(config).columns(config))
    census = Census(folder, config.lowercase, config.training_tokens, config.seed, has_columns)
    census.read(itertools.islice(corpus.read(), config.max_sentences))
    if census.count < prepared.FEWEST_SENTENCES:
        raise InputError(
            f"Training needs at least {prepared.FEWEST_SENTENCES} sentences, and thousands to be "
            f"of use, but {corpus.name} gave {census.count}. "
            "Add text, or check how it is read with `fakesent preview`."
        )
    return census


def _check_focus(path: str, words: Set[str], lexicon: prepared.Lexicon) -> None:
    if not lexicon.focus:
        raise InputError(
            f"None of the {len(words):,} words of {path} is in both the corpus and the vocabulary. "
            "Give --focus_words whole words as the corpus spells them, one a line."
        )
    uses = lexicon.word_counts[list(set(lexicon.focus.values()))].sum()
    missing = sorted(words - lexicon.focus.keys())
    say(
        f"Focus words: {len(lexicon.focus):,} found, {uses / lexicon.word_counts.sum():.1%} of the "
        f"text{f'; {len(missing):,} not found, such as {missing[:5]}' * bool(missing)}."
    )


def _coverage(counts: np.ndarray, words: vocabulary.Vocabulary) -> dict[str, Any]:
    learned, total = len(words.tokens) - len(words.table), max(counts.sum(), 1) / 100
    return {
        "pretrained_tokens": len(words.table),
        "learned_tokens": learned - len(SPECIAL_TOKENS),
        "percent_pretrained": counts[learned:].sum() / total,
        "percent_learned": counts[len(SPECIAL_TOKENS) : learned].sum() / total,
        "percent_unknown": counts[UNKNOWN] / total,
    }


def _describe(config: Config, report: dict[str, Any], coverage: dict[str, Any]) -> None:
    skipped = "; ".join(f"{count:,} {reason}" for reason, count in report["skipped"].items())
    say(
        f"{report['sentences']:,} sentences: {report['training']:,} to train on, "
        f"{report['validation']:,} held out, {report['clipped']:,} clipped to "
        f"{config.training_tokens} tokens, {sum(report['skipped'].values()):,} skipped"
        f"{f' ({skipped})' * bool(skipped)}."
    )
    parts = [
        f"{count:,} {kind} tokens cover {coverage[f'percent_{kind}']:.1f}% of the text"
        for kind in ("pretrained", "learned")
        if (count := coverage[f"{kind}_tokens"])
    ]
    say(f"Vocabulary: {', '.join(parts)}; {coverage['percent_unknown']:.1f}% is unknown.")
    if not config.learns_vectors and coverage["percent_pretrained"] < _POOR_COVERAGE:
        warn(
            "These vectors suit the text poorly. Try some for its language, or --word_vectors=none."
        )
    if not report["validation"]:
        warn("No held-out sentence can be scored, so the last weights will be kept, unvalidated.")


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
