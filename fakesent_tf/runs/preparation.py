"""From a corpus to shards, and to the network that training starts from. Internal."""

import dataclasses
import itertools
from collections.abc import Set
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.config.objective_table import CORPUS_TEACHER
from fakesent_tf.config.settings import Config
from fakesent_tf.data import prepared
from fakesent_tf.data.scan import Census
from fakesent_tf.modeling.network import Network, new_encoder, objective_class, read_network
from fakesent_tf.modeling.sizing import check_memory
from fakesent_tf.modeling.transfer import transfer, vocabulary_of
from fakesent_tf.objectives.classify.split import Labelled
from fakesent_tf.runs.corpus import Corpus
from fakesent_tf.runs.describing import describe
from fakesent_tf.runs.sourcing import Sources
from fakesent_tf.runs.teaching import is_student_of
from fakesent_tf.storage import layout
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say
from fakesent_tf.teachers.corpus import DIM as LSA_DIM
from fakesent_tf.text import vocabulary
from fakesent_tf.text.tokenizer import SPECIAL_TOKENS, Tokenizer
from fakesent_tf.text.vectors import WordVectors, locate


def prepare(
    config: Config,
    census: Census,
    sources: Sources,
    folder: Path,
    focus: Set[str] = frozenset(),
) -> dict[str, Any]:
    """Fills the empty `folder`, and returns what it found."""
    trained = read_network(config.init_from) if config.init_from else None
    if config.expand_vectors:
        locate(config.expand_vectors, config.casing)
    of_corpus = config.teacher == CORPUS_TEACHER
    teacher_dim = sources.teacher.dim if sources.teacher else LSA_DIM if of_corpus else None
    counts = census.word_counts()
    if trained:
        words = vocabulary.extend(config, vocabulary_of(trained), counts)
    elif config.subwords:
        dim = config.embedding_size if config.learns_vectors else teacher_dim
        words = vocabulary.of_subwords(config.subwords, counts, dim or 0, config.learns_vectors)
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
    options |= {"classes": census.labelled.classes} if census.labelled else {}
    check_memory(config.to_record(), encoder, options)
    report = prepared.write(folder, census, lexicon, config.row, config.training_tokens)
    coverage = describe(config, report, words, lexicon.token_counts, census, sources.english)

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
        goes_on |= of_corpus and trained.settings.teacher == CORPUS_TEACHER
        transfer(trained, network, keep_meaning=goes_on)
    network.write(folder / layout.INITIAL_MODEL)
    needs_table = bool(teacher_dim) and not goes_on
    return {"corpus": report, "vocabulary": coverage, "needs_starting_table": needs_table}


def _word_mean(
    config: Config, sources: Sources, trained: Network | None, counts: dict[str, int]
) -> WordVectors | None:
    """The word vectors whose mean a student appends."""
    if trained and config.is_student and (old := trained.encoder.word_mean):
        return WordVectors(old.tokens.split("\n"), old.table.numpy())
    if not sources.word_mean:
        return None
    words = vocabulary.build(dataclasses.replace(config, new_words=0), sources.word_mean, counts)
    return WordVectors(words.tokens, np.pad(words.table, [(len(SPECIAL_TOKENS), 0), (0, 0)]))


def outside_vectors(config: Config) -> WordVectors:
    assert config.expand_vectors
    source = locate(config.expand_vectors, config.casing)
    if source.subwords:
        raise InputError(f"--expand_vectors needs a file of word vectors, not {source.path}.")
    return source.read(config.expand_size, {})


def take_census(config: Config, corpus: Corpus, labelled: Labelled | None, folder: Path) -> Census:
    has_columns = bool(config.row.teacher or objective_class(config).columns(config))
    census = Census(folder, config.casing, config.training_tokens, config.seed, has_columns)
    if labelled:
        census.read_labelled(labelled)
    else:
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
