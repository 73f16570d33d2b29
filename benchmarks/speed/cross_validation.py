"""Times nested cross-validation on MR against SentEval's way of doing it.

    python -m benchmarks.speed.cross_validation --data_dir=senteval --word_vectors=glove.txt.gz

The features are a max-pooled random projection of word vectors, which is as wide and as
correlated as a BiLSTM-max's output. Every way gets the same features, folds and cores.
"senteval" is a cold LogisticRegression for each fold and grid value, on raw features. "matched"
is the same with our scaling and penalties, which tells the solver's effect from the protocol's.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed, parallel_config
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.quality.word_vectors import pool, read_vectors
from fakesent_tf.eval.classifiers import selection
from fakesent_tf.eval.tasks.catalog import TASKS


def pooled_projection(sentences, vectors_path, dim):
    index, table = read_vectors(vectors_path)
    bound = table.shape[1] ** -0.5
    projection = np.random.default_rng(0).uniform(-bound, bound, (table.shape[1], dim))
    used = index.keys() & " ".join(sentences).lower().split()
    projected = table[[index[word] for word in used]] @ projection.astype(np.float32)
    return pool(sentences, {word: row for row, word in enumerate(used)}, projected, np.max)


def ours(features, labels, trials):
    outcomes = selection.logistic_regression(
        features,
        np.eye(2, dtype=np.float32)[labels],
        trials,
        lambda chances, rows: np.mean(chances.argmax(axis=1) == labels[rows]),
    )
    return [
        np.mean(outcome.probabilities.argmax(axis=1) == labels[trial.test])
        for outcome, trial in zip(outcomes, trials, strict=True)
    ]


def cold(protocol, features, labels, trials):
    # Single-threaded workers are its fastest setting: threads within a fit fight each other.
    with parallel_config("loky", inner_max_num_threads=1):
        workers = Parallel(n_jobs=min(os.cpu_count(), len(trials)))
        return workers(delayed(cold_fold)(protocol, features, labels, trial) for trial in trials)


def cold_fold(protocol, features, labels, trial):
    def scores(train, test, wanted=slice(None)):
        x, held, grid = protocol(features[train], features[test])
        models = [LogisticRegression(C=c, random_state=selection.SEED) for c in grid[wanted]]
        return [model.fit(x, labels[train]).score(held, labels[test]) for model in models]

    best = np.mean([scores(*split) for split in trial.splits], axis=0).argmax()
    return scores(trial.train, trial.test, [best])[0]


def senteval_protocol(train, test):
    return train, test, 2.0 ** np.arange(-2, 4)


def our_protocol(train, test):
    """Only the six strongest penalties, so that it makes as many fits as SentEval's."""
    scaler = StandardScaler().fit(train)
    grid = 1 / (selection.PENALTIES[:6] * len(train))
    return scaler.transform(train), scaler.transform(test), grid


WAYS = {
    "ours": ours,
    "senteval": partial(cold, senteval_protocol),
    "matched": partial(cold, our_protocol),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--word_vectors", type=Path, required=True, help="GloVe's text format")
    parser.add_argument("--dim", type=int, default=4096)
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    flags = parser.parse_args()
    # SentEval leaves scikit-learn's limit of 100 iterations, which most of its fits reach.
    os.environ["PYTHONWARNINGS"] = "ignore:lbfgs failed"

    data = next(task for task in TASKS if task.name == "MR").source.read(flags.data_dir)
    features = pooled_projection(data.sentences, flags.word_vectors, flags.dim)
    labels = np.array([int(example.label) for example in data.examples])
    trials = selection.nested(labels, flags.folds)
    for name in flags.ways:
        start = time.perf_counter()
        accuracy = 100 * np.mean(WAYS[name](features, labels, trials))
        print(f"{name:9} accuracy {accuracy:.2f}  {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
