"""Before a classifier trains: its rows get labels, its teachers learn, and they label fakes."""

import base64
import dataclasses
import uuid
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.classify import answers, token_pairs
from fakesent_tf.classify.corpus import LabelledCorpus
from fakesent_tf.classify.earlier_rows import EarlierRows, earlier_rows
from fakesent_tf.classify.ensemble import Ensemble, LabelledRows
from fakesent_tf.classify.examples import VECTOR_SIZE, ExampleMaker, table_columns, token_ids
from fakesent_tf.classify.familiarity import centre_count
from fakesent_tf.classify.given_labels import checked_classes
from fakesent_tf.classify.plan import Plan, plan_for
from fakesent_tf.classify.split import (
    divide_for_teacher,
    is_labelled,
    label_array,
    label_lists,
    truth_of,
)
from fakesent_tf.classify.stored import write_notes
from fakesent_tf.classify.teacher_labels import Labeller, filled, labeller_of
from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.objective_table import MINILM, Settings
from fakesent_tf.core.settings import Config
from fakesent_tf.core.storage import layout
from fakesent_tf.distill import sources, teacher_vectors
from fakesent_tf.distill.preparation import StudentPreparation
from fakesent_tf.nn.network import Network, new_encoder
from fakesent_tf.nn.text import vocabulary
from fakesent_tf.nn.text.vocabulary import Vocabulary
from fakesent_tf.tables.labels import text_hashes
from fakesent_tf.teachers.classifiers import Logits, TeachingClassifier, find_classifier
from fakesent_tf.teachers.names import open_teacher
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.training.data.columns import ColumnIndex
from fakesent_tf.training.data.corpus import Corpus, Split
from fakesent_tf.training.data.prepared import open_texts, open_values
from fakesent_tf.training.data.statistics import CorpusStatistics

_PARTS = "training", "validation"


class ClassifierPreparation(StudentPreparation):
    """--teacher is an encoder, a classifier, or a function that labels.

    Beside either of the last two, the default teacher is the encoder.
    """

    _projects = False

    def split(self, corpus: Corpus) -> Split:
        assert isinstance(corpus, LabelledCorpus)
        config, classes = self.asked, self._teachers_classes()
        table = corpus.table(needs_labels=classes is None)
        earlier, self.facts["labelled_by"] = (
            earlier_rows(config.init_from, table.examples) if config.init_from else EarlierRows()
        )
        if classes is None:
            labelled = table.divided(corpus.name, config.seed, earlier)
        else:
            multilabel = bool(self._classifier and self._classifier.multilabel)
            labelled = divide_for_teacher(table.examples, config.seed, earlier, classes, multilabel)
        self._classes, self.facts["text_column"] = len(labelled.classes), table.text_column
        options = {"classes": labelled.classes, "multilabel": labelled.labels.ndim == 2}
        return Split(labelled.training, labelled.validation, {"labels": labelled.labels}, options)

    def plan(self, statistics: CorpusStatistics) -> tuple[Settings, int]:
        assert statistics.split
        rows = len(statistics.split.training)
        plan = plan_for(self.asked, rows, statistics.mean_words, self._classes)
        self.facts["plan"] = plan._asdict()
        return {"epochs": self.asked.epochs, "max_steps": plan.steps}, plan.real_rows

    def vocabulary(self, config: Config, words: dict[str, int]) -> Vocabulary:
        """Its table gets blank columns, for what the teachers make of each token."""
        if config.learns_vectors:
            return super().vocabulary(config, words)
        if config.subwords:
            tokens = vocabulary.of_subwords(config.subwords, words, 0, learned=False)
        else:
            tokens = vocabulary.build(config, self.token_source(config), words)
        self._projects, extra = True, table_columns(self._classes, self._vector_size(config))
        return dataclasses.replace(tokens, table=np.pad(tokens.table, [(0, 0), (0, extra)]))

    def encoder(
        self, config: Config, tokens: Vocabulary, words: dict[str, int], trained: Network | None
    ) -> dict[str, Any]:
        encoder = new_encoder(config, tokens) | {"attention": True}
        if self._projects:
            encoder |= {
                "table_size": tokens.table.shape[1],
                "embedding_size": config.embedding_size,
            }
        return encoder

    def objective_options(self, config: Config) -> dict[str, Any]:
        return {"vector_size": self._vector_size(config)}

    def finish(self, network: Network, folder: Path, index: ColumnIndex) -> Network:
        config, plan = network.settings, Plan(**self.facts["plan"])
        shards = {part: open_texts(folder, part) for part in _PARTS}
        texts = {part: rows.texts(np.arange(len(rows))) for part, rows in shards.items()}
        encoder = self._teacher(config)
        if config.is_student and not encoder:
            encoder = teacher_vectors.corpus_teacher(config, shards["training"], None)
        own = open_values(folder, "labels")
        if not texts["validation"]:
            raise InputError(
                "Every validation row repeats a training row, so none can score the classifier. "
                "Name a --validation file of other texts, and add --overwrite."
            )
        asked = texts | {"training": texts["training"][: plan.real_rows]}
        labeller, logits = self._labeller(network, [*asked["validation"], *asked["training"]])
        labels = (
            {part: filled(own[part], asked[part], labeller) for part in _PARTS} if labeller else own
        )
        training, validation = (_labelled(texts[part], labels[part]) for part in _PARTS)
        has_truth = bool(is_labelled(own["validation"]).any())

        classes = len(network.objective.classes)
        ensemble = Ensemble(training, validation, classes, encoder)
        ensemble.fit_tfidf(config)
        if labeller and has_truth:
            answered = label_array(labeller(validation.texts), network.objective.multilabel)
            ensemble.note("teacher", truth_of(answered, classes), len(training.texts))
        if logits:
            ensemble.add_classifier(logits)
        is_tuned = bool(
            logits or encoder and ensemble.fit_encoder(config, plan, folder / layout.TUNING)
        )
        if has_truth or not logits:  # A classifier's own labels would only say that it is right.
            ensemble.fit_mix()

        maker = ExampleMaker(network, ensemble, texts["training"], plan)
        maker.fill_table()
        outranking = _labelled(texts["training"], own["training"]) if logits else None
        real_rows = maker.write(folder / layout.EXAMPLES, validation.texts, outranking)
        real_rows = min(real_rows, len(training.texts))
        labelled_by = self.facts.get("labelled_by")
        if labeller:
            labelled_by = {"teacher": Path(str(config.teacher)).name, "validation": not has_truth}
        write_notes(
            folder,
            labels,
            baselines=ensemble.baselines,
            labelled=len(training.texts),
            real_rows=real_rows,
            seen=base64.b64encode(np.unique(text_hashes(training.texts)).tobytes()).decode(),
            text_column=self.facts["text_column"],
            labelled_by=labelled_by,
        )
        has_few_labels = not labeller and 2 * len(training.texts) < plan.real_rows
        network = network.with_options(
            centres=centre_count(real_rows, classes), noisy=has_few_labels
        )
        if classes <= token_pairs.MOST_CLASSES and (plan.has_long_texts or not is_tuned):
            return _with_token_pairs(network, ensemble, sum(map(len, training.texts)))
        return network

    @cached_property
    def _classifier(self) -> TeachingClassifier | None:
        if self._asks_a_function:
            return None
        return find_classifier(str(self.asked.teacher), self.request.function("teacher"))

    @property
    def _asks_a_function(self) -> bool:
        return "classes" in self.request.arguments or "answers" in self.facts

    def _teachers_classes(self) -> list[Any] | None:
        """None if the teacher gives no labels."""
        if not self._asks_a_function:
            return self._classifier.classes if self._classifier else None
        if not callable(self.request.function("teacher")):
            raise SettingsError("classes= goes with teacher=, a function that labels texts.")
        # A run that starts anew may have another function, so it never reads the last one's file.
        self.facts.setdefault("answers", layout.named(layout.ANSWERS, uuid.uuid4().hex[:8]))
        return checked_classes(self.request.arguments.get("classes", ()))

    def _labeller(
        self, network: Network, texts: list[str]
    ) -> tuple[Labeller | None, Logits | None]:
        if self._classifier:
            return labeller_of(self._classifier, texts)
        if not self._asks_a_function:
            return None, None
        classes, function = list(network.objective.classes), self.request.function("teacher")
        if checked_classes(self.request.arguments.get("classes", classes)) != classes:
            raise SettingsError(f"This run began with classes={classes!r:.300}. Pass those again.")
        path = self.request.folder.path / self.facts["answers"]
        return lambda some: label_lists(answers.ask(function, classes, some, path)), None

    @cached_property
    def _named_teacher(self) -> Teacher:
        if self._asks_a_function or self._classifier:
            return open_teacher(MINILM)
        return open_teacher(str(self.asked.teacher), self.request.function("teacher"))

    def _teacher(self, config: Config) -> Teacher | None:
        if config.subwords and (self._asks_a_function or self._classifier):
            return None  # The text isn't English, so the corpus's own teacher takes over.
        return super()._teacher(config)

    def _vector_size(self, config: Config) -> int:
        return min(VECTOR_SIZE, self._teacher_dim(config)) if config.is_student else 0

    def _sources(self, config: Config) -> sources.Sources:
        """A classifier reads one table, so a file of word vectors gives it its tokens."""
        found = super()._sources(config)
        if found.word_mean and config.subwords:
            raise SettingsError("A classifier takes --word_vectors or --subwords, and not both.")
        return sources.Sources(found.word_mean) if found.word_mean else found


def _labelled(texts: list[str], labels: np.ndarray) -> LabelledRows:
    rows = np.flatnonzero(is_labelled(labels))
    return LabelledRows([texts[row] for row in rows], labels[rows])


def _with_token_pairs(network: Network, ensemble: Ensemble, characters: int) -> Network:
    buckets = token_pairs.bucket_count(len(network.objective.classes), characters)
    features = token_pairs.PairFeatures(partial(token_ids, network.encoder.tokenizer), buckets)
    kernel, bias = ensemble.fit_other_svm(features)
    network = network.with_options(buckets=buckets)
    network.objective.pairs.set_weights([features.table(kernel), bias])
    return network
