"""The probing tasks' optional classifier: one hidden layer of sigmoid units. Internal."""

import itertools
from collections.abc import Callable

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from fakesent_tf.eval.classifiers.selection import SEED, Outcome, Score, Trial

_HIDDEN, _BATCH, _EPOCHS, _PATIENCE = 100, 128, 200, 5
_PENALTIES = (1e-2, 1e-3, 1e-4)


def perceptron(
    features: np.ndarray,
    labels: np.ndarray,
    trial: Trial,
    score: Score,
    report: Callable[[str], None],
) -> Outcome:
    """Chooses the penalty and the epoch on the trial's one validation split."""
    ((train, held),) = trial.splits
    features = StandardScaler().fit(features[train]).transform(features)
    inputs, classes, batch = features[train], np.arange(labels.max() + 1), min(_BATCH, len(train))
    outcomes = []
    with threadpool_limits(1):  # These products are too small to repay sharing out.
        for penalty in _PENALTIES:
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
                if epoch - last_gain >= max(_PATIENCE, 200 * batch / len(train)) or epoch > _EPOCHS:
                    break
            outcomes.append(best)
    return max(outcomes, key=lambda outcome: outcome.validation)
