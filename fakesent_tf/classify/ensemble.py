"""A classifier's teachers: a transformer and TF-IDF, mixed as the validation rows bear out."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.classify.fine_tuning import can_fine_tune, fine_tuned
from fakesent_tf.classify.mix import Prior, best_mix, stacked
from fakesent_tf.classify.plan import Plan
from fakesent_tf.classify.split import truth_of
from fakesent_tf.core.messages import say
from fakesent_tf.core.settings import Config
from fakesent_tf.teachers.classifiers import Logits
from fakesent_tf.teachers.label_thresholds import decided
from fakesent_tf.teachers.ngram_svm import NgramSvm, Weights, tfidf_for
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.teachers.unit_logistic import tuned_logistic

_PRIOR, _MULTILABEL_PRIOR = Prior((0.8, 1.2), (0.4, 1.0)), Prior((0.7, 1.2), (0.2, 0.4))
_MOST_NBSVM_CLASSES = 32  # Its counts need many rows a class.


class LabelledRows(NamedTuple):
    texts: list[str]
    labels: np.ndarray  # As in `Labelled`.


class Ensemble:
    """Call `fit_tfidf`, then perhaps `fit_encoder` or `add_classifier`, and then `fit_mix`.

    Attributes:
      encoder: The teacher whose vectors the student learns, if there is one.
      baselines: For the report, each member's validation predictions and its training rows.
    """

    def __init__(
        self,
        training: LabelledRows,
        validation: LabelledRows,
        classes: int,
        encoder: Teacher | None,
    ) -> None:
        self._training, self._validation, self._classes = training, validation, classes
        self._known, self._truth = (truth_of(x.labels, classes) for x in (training, validation))
        self._multilabel, self.encoder = self._truth.ndim == 2, encoder
        self.baselines: dict[str, dict[str, Any]] = {}
        self._head: np.ndarray | None = None
        self._classifier: Logits | None = None
        self._mix = np.array([1.0, 0.0, 0.0][: 2 + self._multilabel])
        self._held_logits = np.zeros((len(self._truth), classes))

    def fit_tfidf(self, config: Config) -> None:
        say(f"Fitting TF-IDF to {len(self._known):,} labelled rows of {self._classes:,} classes.")
        self._tfidf = tfidf_for(self._classes, config.casing, config.max_tokens)
        svm = NgramSvm(self._training.texts, self._known, self._classes, self._tfidf)
        self.note("TF-IDF + SVM", svm.tune(self._validation.texts, self._truth), svm.rows)
        self._svm = self._with_naive_bayes(svm)

    def fit_other_svm(self, features: Any) -> Weights:
        """An SVM that is no member, on the features of another vectorizer."""
        svm = NgramSvm(self._training.texts, self._known, self._classes, features)
        svm.tune(self._validation.texts, self._truth)
        return self._with_naive_bayes(svm)

    def fit_encoder(self, config: Config, plan: Plan, folder: Path) -> bool:
        """Puts a linear head on the encoder. Returns whether the two are now fine-tuned."""
        assert self.encoder
        rows = min(plan.frozen_rows, len(self._known))
        vectors, held = (
            self.encoder.with_progress(texts).astype(np.float32)
            for texts in (self._training.texts[:rows], self._validation.texts)
        )
        head = tuned_logistic(vectors, self._known[:rows], self._classes, held, self._truth)
        self._head, self._held_logits = head, _logits(held, head)
        frozen = decided(self._held_logits, self._truth)
        self.note("frozen teacher", frozen, rows)
        if not (config.fine_tune and can_fine_tune(self.encoder)):
            return False
        parts = self._training, self._validation
        encoder, head, rows = fine_tuned(
            self.encoder, head, parts, config, plan.tuning_tokens, folder
        )
        logits = _logits(encoder.with_progress(self._validation.texts), head)
        tuned = decided(logits, self._truth)
        self.note("fine-tuned teacher", tuned, rows)
        if _is_clearly_worse(tuned, frozen, self._truth):
            say("Fine-tuning made the teacher worse on the validation rows, so it stays frozen.")
            return False
        self.encoder, self._head, self._held_logits = encoder, head, logits
        return True

    def add_classifier(self, logits: Logits) -> None:
        self._classifier, self._held_logits = logits, logits(self._validation.texts)

    def fit_mix(self) -> None:
        parts = stacked([self._held_logits, self._scores(self._validation.texts)], self._multilabel)
        self._mix = best_mix(parts, self._truth, _MULTILABEL_PRIOR if self._multilabel else _PRIOR)

    def __call__(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The mixed logits [texts, classes], and the encoder's vectors [texts, dim or 0]."""
        vectors = (
            self.encoder(texts).astype(np.float32) if self.encoder else np.zeros((len(texts), 0))
        )
        logits = np.zeros((len(texts), self._classes))
        if self._classifier:
            logits = self._classifier(texts)
        elif self._head is not None:
            logits = _logits(vectors, self._head)
        scores = self._scores(texts) if self._mix[1] else np.zeros_like(logits)
        logits = stacked([logits, scores], self._multilabel) @ self._mix
        if not self._multilabel:  # A softmax ignores the mean, and float16 is finest near zero.
            logits -= logits.mean(axis=1, keepdims=True)
        return logits, vectors

    def note(self, name: str, predicted: np.ndarray, rows: int) -> None:
        """Keeps a baseline. Of several labels a text, only the places of those given are kept."""
        stored = np.flatnonzero(predicted) if predicted.ndim == 2 else predicted
        self.baselines[name] = {"predicted": stored.tolist(), "rows": rows}

    def _scores(self, texts: list[str]) -> np.ndarray:
        kernel, bias = self._svm
        return self._tfidf.transform(texts) @ kernel + bias

    def _with_naive_bayes(self, svm: NgramSvm) -> Weights:
        """The SVM's weights, mixed with an NBSVM's as far as the validation rows bear that out."""
        if self._classes > _MOST_NBSVM_CLASSES:
            return svm.kernel, svm.bias
        both = (svm.kernel, svm.bias), svm.with_naive_bayes()
        features = svm.tfidf.transform(self._validation.texts)
        parts = stacked([features @ kernel + bias for kernel, bias in both], self._multilabel)
        plain, scaled = best_mix(parts, self._truth, Prior((1.5, 1.5), (1, 1)))[:2]
        share = np.float32(scaled / (plain + scaled) if scaled else 0)
        kernel, bias = ((1 - share) * one + share * other for one, other in zip(*both, strict=True))
        return kernel, bias


def _logits(vectors: np.ndarray, head: np.ndarray) -> np.ndarray:
    return vectors @ head[:-1] + head[-1]


def _is_clearly_worse(predicted: np.ndarray, other: np.ndarray, truth: np.ndarray) -> bool:
    """Whether it makes more mistakes than `other`, by over a standard error of the sign test."""
    more_mistakes = np.count_nonzero(predicted != truth) - np.count_nonzero(other != truth)
    return bool(more_mistakes > np.sqrt(np.count_nonzero((predicted == truth) != (other == truth))))
