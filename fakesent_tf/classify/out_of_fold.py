"""Probabilities for labelled rows, each from quick linear classifiers that never saw that row."""

import numpy as np
from sklearn.linear_model import Ridge

from fakesent_tf.classify.mix import Prior, best_mix, stacked
from fakesent_tf.core.arrays import batched, unit_length
from fakesent_tf.core.messages import Progress
from fakesent_tf.inference.classifier import probabilities
from fakesent_tf.model import Model, info_of
from fakesent_tf.tables.labels import text_hashes
from fakesent_tf.teachers.ngram_svm import svm_weights, tfidf_for
from fakesent_tf.teachers.tfidf import affordable

_FOLDS, _SVM_COST, _BATCH_SIZE = 5, 0.3, 4_096
_PRIOR = Prior((2.0, 2.0), (3.0, 3.0))


def out_of_fold(model: Model, texts: list[str], truth: np.ndarray) -> np.ndarray:
    """[rows, classes], as `truth` is. The parts are an SVM on TF-IDF, and ridge on the vectors."""
    settings = info_of(model).settings[0]
    folds = text_hashes(texts) % _FOLDS  # Copies of a text can't vouch for each other.
    order = np.random.default_rng(0).permutation(len(texts))
    fitted = order[: affordable([texts[row] for row in order])]
    tfidf = tfidf_for(truth.shape[1], settings.casing, settings.max_tokens)
    features = tfidf.fit_transform([texts[row] for row in fitted]).astype(float)
    vectors = unit_length(model.encode(texts)[:, : model.teacher_dim])
    of_ngrams, of_vectors = np.zeros((2, *truth.shape))
    with Progress() as progress:
        for fold in range(_FOLDS):
            progress.show(f"Fold {fold + 1} of {_FOLDS}", fold / _FOLDS)
            others = folds[fitted] != fold
            if not others.any():
                continue
            kernel, bias = svm_weights(features[others], truth[fitted[others]], _SVM_COST)
            ridge = Ridge().fit(vectors[fitted[others]], 2.0 * truth[fitted[others]] - 1)
            for rows in batched(np.flatnonzero(folds == fold), _BATCH_SIZE):
                of_ngrams[rows] = tfidf.transform([texts[row] for row in rows]) @ kernel + bias
                of_vectors[rows] = ridge.predict(vectors[rows])
    parts = stacked([of_ngrams, of_vectors], model.multilabel)
    labels = truth if model.multilabel else truth.argmax(axis=1)
    return probabilities(parts @ best_mix(parts, labels, _PRIOR), model.multilabel)
