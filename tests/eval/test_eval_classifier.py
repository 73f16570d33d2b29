import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fakesent_tf.eval.classifiers import selection
from fakesent_tf.eval.classifiers.logistic import Fits, Problem


def blobs(rows=400, dim=30, classes=2, seed=0):
    """Correlated features of unlike scales, far from zero, with a constant column."""
    random = np.random.default_rng(seed)
    hidden = random.normal(size=(rows, dim))
    labels = (hidden[:, :classes] + 0.7 * random.normal(size=(rows, classes))).argmax(axis=1)
    features = (hidden + random.normal(size=(rows, 1))) * random.lognormal(size=dim) + 50
    features[:, -1] = 3.3
    return features.astype(np.float32), labels


def run(features, labels, trials):
    return selection.logistic_regression(
        features,
        np.eye(labels.max() + 1, dtype=np.float32)[labels],
        trials,
        lambda chances, rows: np.mean(chances.argmax(axis=1) == labels[rows]),
    )


def accuracy(features, labels):
    trials = selection.nested(labels, 5)
    predicted = np.concatenate([o.probabilities for o in run(features, labels, trials)])
    return np.mean(predicted.argmax(axis=1) == labels[np.concatenate([t.test for t in trials])])


def reference(rows, penalty):
    regression = LogisticRegression(C=1 / (penalty * rows), tol=1e-9, max_iter=5000)
    return make_pipeline(StandardScaler(), regression)


@pytest.mark.parametrize(("classes", "dim"), [(2, 30), (4, 30), (2, 300)])
@pytest.mark.parametrize("penalty", [1.0, 0.01])
def test_each_fit_matches_scikit_learn_on_its_own_rows(classes, dim, penalty):
    features, labels = blobs(classes=classes, dim=dim)
    features[300:] *= 1.02  # Scaling by these rows too would move the first fit.
    subsets = [np.arange(300), np.arange(100, 400)]
    fits = Fits(Problem(features, np.eye(classes, dtype=np.float32)[labels]), subsets)
    fits.solve(np.array(penalty))
    for rows, chances in zip(subsets, fits.predict(subsets), strict=True):
        exact = features[rows].astype(float)
        expected = reference(len(rows), penalty).fit(exact, labels[rows]).predict_proba(exact)
        np.testing.assert_allclose(chances, expected, atol=0.01)


def test_soft_targets_match_weighted_copies_of_each_row():
    features, _ = blobs(rows=200)
    targets = np.random.default_rng(1).dirichlet([1, 1, 1], 200).astype(np.float32)
    rows = np.arange(200)
    fits = Fits(Problem(features, targets), [rows])
    fits.solve(np.array(0.05))
    scaled = StandardScaler().fit_transform(features.astype(float))
    expected = reference(200, 0.05)[-1].fit(
        np.tile(scaled, (3, 1)), np.repeat([0, 1, 2], 200), targets.T.ravel()
    )
    np.testing.assert_allclose(fits.predict([rows])[0], expected.predict_proba(scaled), atol=0.005)


def test_shuffled_labels_score_at_chance():
    features, labels = blobs(rows=1000, dim=300)
    assert accuracy(features, labels) > 0.7
    shuffled = np.random.default_rng(0).permutation(np.arange(1000) % 2)
    assert accuracy(features, shuffled) == pytest.approx(0.5, abs=0.05)


def test_a_folds_test_labels_change_neither_its_penalty_nor_its_predictions():
    features, labels = blobs(dim=100)
    trials = selection.nested(labels, 4)
    before = run(features, labels, trials)
    for fold, trial in enumerate(trials):
        changed = labels.copy()
        changed[trial.test] ^= 1
        after = run(features, changed, trials)
        assert after[fold][:2] == before[fold][:2]
        np.testing.assert_allclose(after[fold].probabilities, before[fold].probabilities, atol=1e-5)
        assert after[fold - 1].validation < before[fold - 1].validation


def test_the_scale_of_the_vectors_does_not_matter():
    features, labels = blobs()
    assert accuracy(features * 1e-4, labels) == pytest.approx(accuracy(features, labels), abs=0.005)


def test_fitting_in_smaller_batches_gives_the_same_outcomes(monkeypatch):
    features, labels = blobs(classes=3)
    trials = selection.nested(labels, 3)
    together = run(features, labels, trials)
    monkeypatch.setattr(selection, "_BATCH_LOGITS", 1)
    for one, other in zip(together, run(features, labels, trials), strict=True):
        assert one.penalty == other.penalty
        np.testing.assert_allclose(one.probabilities, other.probabilities, atol=0.005)
