"""SentEval's splits, and classifiers whose L2 penalty only validation data chooses. Internal."""

import itertools
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from fakesent_tf.eval.classifiers.logistic import Fits, Problem
from fakesent_tf.eval.encoding import Report

SEED = 1111
PENALTIES = np.logspace(1, -6, 15)  # Strongest first, so that each fit starts the next.
_PATIENCE = 2  # The search ends once validation loss has been above its least this many times.
_BATCH_LOGITS = 30_000_000  # Bounds the memory of the fits that run together.
_TRIAL_LOGITS = 30_000_000  # Bounds the memory of one trial's folds, which always run together.
_HIDDEN, _BATCH, _EPOCHS, _MLP_PATIENCE = 100, 128, 200, 5
_MLP_PENALTIES = (1e-2, 1e-3, 1e-4)

Split = tuple[np.ndarray, np.ndarray]
Score = Callable[[np.ndarray, np.ndarray], float]  # (probabilities, their rows) -> higher is better


class Trial(NamedTuple):
    """Row numbers: `splits` (train, validation) choose the penalty for a fit on `train`."""

    train: np.ndarray
    test: np.ndarray
    splits: list[Split]


class Outcome(NamedTuple):
    penalty: float
    validation: float
    probabilities: np.ndarray  # [test rows, classes]


def stratified(rows: np.ndarray, labels: np.ndarray, folds: int) -> list[Split]:
    splitter = StratifiedKFold(folds, shuffle=True, random_state=SEED)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # Readers say it once.
        return [(rows[kept], rows[held]) for kept, held in splitter.split(rows, labels[rows])]


def nested(labels: np.ndarray, folds: int) -> list[Trial]:
    outer = stratified(np.arange(len(labels)), labels, folds)
    return [Trial(train, test, stratified(train, labels, folds)) for train, test in outer]


def logistic_regression(
    features: np.ndarray,
    targets: np.ndarray,
    trials: list[Trial],
    score: Score,
    report: Report = lambda status: None,
) -> list[Outcome]:
    """Runs each trial on features `[rows, dim]` and target distributions `[rows, classes]`.

    Training rows must come first.
    """
    known = 1 + max(trial.train.max() for trial in trials)
    problem = Problem(features, targets[:known])
    # A large problem is tuned on fewer folds. Its rows are enough to choose a penalty by.
    folds = max(1, _TRIAL_LOGITS // problem.targets.size)
    trials = [trial._replace(splits=trial.splits[:folds]) for trial in trials]
    size = max(1, _BATCH_LOGITS // (problem.targets.size * len(trials[0].splits)))
    outcomes: list[Outcome] = []
    for start in range(0, len(trials), size):
        batch = trials[start : start + size]
        penalties, scores, weights = _search(problem, targets, batch, score, report)
        fits = Fits(problem, [trial.train for trial in batch])
        fits.weights = weights
        fits.solve(penalties, np.array([len(trial.test) > 0 for trial in batch]))
        predicted = fits.predict([trial.test for trial in batch])
        outcomes += map(Outcome, penalties.tolist(), scores.tolist(), predicted)
    return outcomes


def _search(
    problem: Problem, targets: np.ndarray, trials: list[Trial], score: Score, report: Report
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each trial's best penalty, its validation score, and weights to start the last fit from."""
    trains, held = zip(*(split for trial in trials for split in trial.splits), strict=True)
    count, folds = len(trials), len(trials[0].splits)
    fits = Fits(problem, list(trains))
    chosen, best, least = np.zeros(count), np.full(count, -np.inf), np.full(count, np.inf)
    weights, misses = fits.weights[::folds].copy(), np.zeros(count)
    for penalty in PENALTIES:
        active = misses < _PATIENCE
        if not active.any():
            break
        report(f"fitting with penalty {penalty:.2g}")
        fits.solve(np.array(penalty), active.repeat(folds))
        predicted = fits.predict(list(held))
        measures = [
            (score(probabilities, rows), _cross_entropy(probabilities, targets[rows]))
            for probabilities, rows in zip(predicted, held, strict=True)
        ]
        scores, losses = np.reshape(measures, (count, folds, 2)).mean(axis=1).T
        better = active & (scores > best)
        chosen[better], best[better] = penalty, scores[better]
        weights[better] = fits.weights[::folds][better]
        # Loss is smooth where accuracy is flat or noisy, so it is the safer sign of overfitting.
        misses = np.where(active & (better | (losses < least)), 0, misses + 1)
        least = np.minimum(least, losses)
    return chosen, best, weights


def _cross_entropy(probabilities: np.ndarray, targets: np.ndarray) -> float:
    return float(-(targets * np.log(probabilities + 1e-12)).sum(axis=1).mean())


def perceptron(
    features: np.ndarray, labels: np.ndarray, trial: Trial, score: Score, report: Report
) -> Outcome:
    """Fits one hidden layer of sigmoid units. Validation chooses the penalty and the epoch."""
    ((train, held),) = trial.splits
    features = StandardScaler().fit(features[train]).transform(features)
    inputs, classes, batch = features[train], np.arange(labels.max() + 1), min(_BATCH, len(train))
    outcomes = []
    with threadpool_limits(1):  # These products are too small to repay sharing out.
        for penalty in _MLP_PENALTIES:
            # scikit-learn divides its penalty by the batch size.
            network = MLPClassifier(
                [_HIDDEN],
                "logistic",
                alpha=penalty * batch,
                batch_size=batch,
                random_state=np.random.RandomState(SEED),
            )
            best, last_gain = Outcome(penalty, -np.inf, np.empty(0)), 0
            for epoch in itertools.count():
                report(f"penalty {penalty:g}, epoch {epoch + 1}")
                network.partial_fit(inputs, labels[train], classes=classes)
                validation = score(network.predict_proba(features[held]), held)
                if validation > best.validation:
                    best = Outcome(penalty, validation, network.predict_proba(features[trial.test]))
                    last_gain = epoch
                # A small set's epoch is a few steps, too few to show that learning has ended.
                patience = max(_MLP_PATIENCE, 200 * batch / len(train))
                if epoch - last_gain >= patience or epoch > _EPOCHS:
                    break
            outcomes.append(best)
    return max(outcomes, key=lambda outcome: outcome.validation)
