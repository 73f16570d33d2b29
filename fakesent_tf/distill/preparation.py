"""A student's preparation: its teacher, its tokens, the size of its work and its first table."""

import dataclasses
import math
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.core.errors import FetchError, InputError
from fakesent_tf.core.messages import say, silenced
from fakesent_tf.core.objective_table import CORPUS_TEACHER, MINILM, Settings
from fakesent_tf.core.settings import LIMITS, Config
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.distill import sources, teacher_vectors
from fakesent_tf.distill.pairs import gather_pairs
from fakesent_tf.distill.starting_table import start_meaning
from fakesent_tf.nn.network import Network, new_encoder
from fakesent_tf.nn.text import vocabulary
from fakesent_tf.nn.text.vectors import VectorSource, WordVectors
from fakesent_tf.nn.text.vocabulary import Vocabulary
from fakesent_tf.nn.transfer import transfer
from fakesent_tf.tables.questions import Questions
from fakesent_tf.teachers.classifiers import find_classifier
from fakesent_tf.teachers.lsa import DIM as LSA_DIM
from fakesent_tf.teachers.names import open_teacher
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.training.data import columns
from fakesent_tf.training.data.corpus import Corpus
from fakesent_tf.training.data.prepared import open_texts
from fakesent_tf.training.data.statistics import CorpusStatistics
from fakesent_tf.training.preparation import COLUMNS_SHARE, Preparation, fill_columns

_TOKENS_SHARE, _VALIDATION_SHARE = 0.2, 0.05  # The teacher may spend these shares of --max_minutes.
_EPOCHS = Config.epochs or 1


class Budget(NamedTuple):
    """The most work that a preset does. It is in words, so any machine gives the same model."""

    teacher_words: int
    training_words: int


class StudentPreparation(Preparation):
    """Chooses the teacher, the tokens and the limits, for `distill` and for `classify`."""

    has_columns = True
    remedy_for_poor_tokens = "--teacher=corpus"
    _fetch_error: FetchError | None = None

    def check_sources(self) -> None:
        try:
            self._sources(self.asked)
        except FetchError as error:
            if self.asked.teacher == MINILM:
                can_choose = self.may_choose("teacher")
            else:  # A named teacher that can't be fetched raises again here.
                can_choose = self.may_choose("word_vectors") and bool(self._teacher(self.asked))
            if not can_choose:
                raise
            self._fetch_error = error  # Only the corpus can tell whether that matters.

    def choose(self, statistics: CorpusStatistics) -> Settings:
        config, words = self.asked, statistics.word_counts()
        if self._fetch_error:
            chosen = sources.without_network(config, self._fetch_error, words)
        else:
            chosen = sources.leaving_english(config, self._sources(config), words, self.may_choose)
        limits, sentences = self.plan(statistics)
        self.facts["planned_steps"] = limits["max_steps"]
        if all(map(self.may_choose, LIMITS)):
            self.facts["planned_sentences"] = sentences
            return chosen | limits
        return chosen

    def plan(self, statistics: CorpusStatistics) -> tuple[Settings, int]:
        """The preset's limits for this corpus, and the most sentences for the teacher."""
        raise NotImplementedError

    def token_source(self, config: Config) -> VectorSource | None:
        found = self._sources(config)
        self.has_english_tokens = found.english
        return found.tokens

    @cached_property
    def _named_teacher(self) -> Teacher:
        return open_teacher(str(self.asked.teacher), self.request.function("teacher"))

    def _teacher(self, config: Config) -> Teacher | None:
        """It is None with --teacher=none, and with --teacher=corpus, which is fitted later."""
        if config.is_student and config.teacher != CORPUS_TEACHER:
            return self._named_teacher
        return None

    def _teacher_dim(self, config: Config) -> int:
        teacher = self._teacher(config)
        return teacher.dim if teacher else LSA_DIM

    def _sources(self, config: Config) -> sources.Sources:
        return sources.find_sources(config, self._teacher(config))


class DistillPreparation(StudentPreparation):
    """Keeps the pairs to learn from, runs the teacher, and makes the student's first table."""

    budgets = {"small": Budget(700_000, 4_000_000), "base": Budget(6_000_000, 22_000_000)}
    most_passages = {"small": 50_000, "base": 400_000}
    _word_mean: WordVectors | None = None

    def check_sources(self) -> None:
        name = str(self.asked.teacher)
        if find_classifier(name, self.request.function("teacher")):
            raise InputError(
                f"The teacher {name} is a classifier, and --objective=distill learns an encoder's "
                "vectors. To learn its labels, pass --objective=classify."
            )
        super().check_sources()

    def keep_documents(self, corpus: Corpus, questions: Questions | None, folder: Path) -> None:
        most = self.most_passages[self.asked.preset]
        if questions and len(questions.pairs) > most:
            say(f"Training takes a random {most:,} of the {len(questions.pairs):,} pairs.")
        with silenced():  # The corpus has been read once, with its warnings.
            pairs = gather_pairs(corpus, questions, most)
        if pairs:
            pairs.write(folder)

    def plan(self, statistics: CorpusStatistics) -> tuple[Settings, int]:
        config = self.asked
        budget, epochs = self.budgets[config.preset], config.epochs or _EPOCHS
        sentences = min(statistics.sentences, int(budget.teacher_words / statistics.mean_words))
        examples = min(epochs * sentences, budget.training_words / statistics.mean_words)
        return {"epochs": epochs, "max_steps": math.ceil(examples / config.batch_size)}, sentences

    def vocabulary(self, config: Config, words: dict[str, int]) -> Vocabulary:
        if config.subwords and not config.learns_vectors:  # The teacher fills their table later.
            return vocabulary.of_subwords(config.subwords, words, self._teacher_dim(config), False)
        return super().vocabulary(config, words)

    def encoder(
        self, config: Config, tokens: Vocabulary, words: dict[str, int], trained: Network | None
    ) -> dict[str, Any]:
        encoder = new_encoder(config, tokens)
        if old := getattr(trained and trained.encoder, "word_mean", None):
            self._word_mean = WordVectors(old.tokens.split("\n"), old.table.numpy())
        elif source := self._sources(config).word_mean:
            known = vocabulary.build(dataclasses.replace(config, new_words=0), source, words)
            table = np.pad(known.table, [(len(SPECIAL_TOKENS), 0), (0, 0)])
            self._word_mean = WordVectors(known.tokens, table)
        if mean := self._word_mean:
            encoder["word_mean"] = {"tokens": "\n".join(mean.tokens), "size": mean.table.shape[1]}
        return encoder | {"teacher_dim": self._teacher_dim(config)}

    def initialize(self, network: Network, trained: Network | None, heldout: list[str]) -> None:
        config, keeps_meaning = network.settings, False
        if self._word_mean:
            network.encoder.word_mean.table.assign(self._word_mean.table)
            self._word_mean = None
        if trained:
            if teacher := self._teacher(config):
                keeps_meaning = teacher_vectors.is_student_of(trained, teacher, heldout)
            else:
                keeps_meaning = config.teacher == trained.settings.teacher == CORPUS_TEACHER
            transfer(trained, network, keeps_meaning)
        self.facts["needs_starting_table"] = not keeps_meaning

    def finish(self, network: Network, folder: Path, index: columns.ColumnIndex) -> Network:
        config = network.settings
        training, validation = open_texts(folder, "training"), open_texts(folder, "validation")
        needs_table = self.facts["needs_starting_table"]
        teacher = self._teacher(config) or teacher_vectors.corpus_teacher(
            config, training, None if needs_table else network
        )
        most = self.facts.get("planned_sentences", math.inf)
        if "planned_sentences" not in self.facts and config.max_steps is not None:
            most = max(config.max_steps * config.batch_size, teacher_vectors.FITTED_SENTENCES)
        parts = [
            columns.Part.of_sentences("validation", validation, _VALIDATION_SHARE),
            columns.Part.of_sentences("training", training, COLUMNS_SHARE, most),
        ]
        teacher_vectors.check_same_teacher(teacher, folder, parts[0])
        if needs_table:  # A corpus's own pieces have no other table, so all of them are run.
            share = math.inf if config.subwords else _TOKENS_SHARE
            parts.insert(1, teacher_vectors.token_part(network, folder, share))
            teacher_vectors.fill_from_cache(teacher, folder, index, parts[1], config.max_minutes)
        fill_columns(folder, index, parts, {teacher_vectors.COLUMN: teacher}, config.max_minutes)
        if most < len(training):
            say(
                f"They are a random sample of the {len(training):,}. A new run with "
                "--preset=base or with --epochs learns from more, and takes longer."
            )
        if needs_table:
            start_meaning(network, folder)
        return network
