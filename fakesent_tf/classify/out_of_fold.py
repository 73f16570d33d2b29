"""Probabilities for labelled rows, each from quick linear classifiers that never saw that row."""

import numpy as np
from sklearn.linear_model import Ridge

from fakesent_tf.classify.mix import Prior, best_mix, stacked
from fakesent_tf.core.arrays import batched
from fakesent_tf.core.messages import Progress
from fakesent_tf.core.objective_table import MINILM
from fakesent_tf.inference.classifier import Classifier
from fakesent_tf.inference.logits import probabilities_of
from fakesent_tf.tables.labels import text_hashes
from fakesent_tf.teachers.hugging_face import hub_teacher
from fakesent_tf.teachers.ngram_svm import svm_weights, tfidf_for
from fakesent_tf.teachers.tfidf import affordable

_FOLDS, _SVM_C, _BATCH_SIZE = 5, 0.3, 4_096
_PRIOR = Prior((2.0, 2.0), (3.0, 3.0))


def out_of_fold(model: Classifier, texts: list[str], truth: np.ndarray) -> np.ndarray:
    """Probabilities [rows, classes], for `truth` of that shape.

    They mix an SVM on TF-IDF with ridge regression on the default teacher's frozen vectors, if the
    model had that teacher. The model's own vectors aren't used, since they learned these labels.
    """
    settings = model.info.settings[0]
    folds = text_hashes(texts) % _FOLDS  # Copies of a text can't vouch for each other.
    order = np.random.default_rng(0).permutation(len(texts))
    fitted = order[: affordable([texts[row] for row in order])]
    tfidf = tfidf_for(truth.shape[1], settings.casing, settings.max_tokens)
    features = tfidf.fit_transform([texts[row] for row in fitted]).astype(float)
    vectors = None
    if settings.teacher == MINILM:
        vectors = hub_teacher(MINILM).with_progress(texts).astype(np.float32)
    of_ngrams, of_vectors = np.zeros((2, *truth.shape))
    with Progress() as progress:
        for fold in range(_FOLDS):
            progress.show(f"Fold {fold + 1} of {_FOLDS}", fold / _FOLDS)
            others, own = folds[fitted] != fold, np.flatnonzero(folds == fold)
            if not (others.any() and len(own)):
                continue
            kernel, bias = svm_weights(features[others], truth[fitted[others]], _SVM_C)
            for rows in batched(own, _BATCH_SIZE):
                of_ngrams[rows] = tfidf.transform([texts[row] for row in rows]) @ kernel + bias
            if vectors is not None:
                ridge = Ridge().fit(vectors[fitted[others]], 2.0 * truth[fitted[others]] - 1)
                of_vectors[own] = ridge.predict(vectors[own])
    parts = stacked([of_ngrams, of_vectors], model.multilabel)
    labels = truth if model.multilabel else truth.argmax(axis=1)
    return probabilities_of(parts @ best_mix(parts, labels, _PRIOR), model.multilabel)
