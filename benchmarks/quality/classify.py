"""The tables of docs/classify.md and docs/languages.md, as one line of JSON for each row.

    python -m benchmarks.quality.classify --domains=domains/ banking77 banking77:770 smsa_id
    python -m benchmarks.quality.classify --domains=domains/ --distill smsa_id

A set is a folder with train.tsv.gz, dev.tsv.gz and test.tsv.gz. With ":N", only the first N
training rows keep their labels, and with "@N" the others are left out. A column named `labels`
has several, joined by "|". Our runs get the training and dev tables, and no other flag but that
separator. The baselines choose their regularisation and any thresholds on the same dev table.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import fakesent_tf
from benchmarks.machine import timed_run
from benchmarks.quality.word_vectors import tfidf_vectorizer
from fakesent_tf.core.objective_table import CORPUS_TEACHER, MINILM
from fakesent_tf.eval.scoring.intervals import compared, stored
from fakesent_tf.eval.scoring.predictions import (
    accuracy_and_f1,
    calibration_error,
    micro_and_macro_f1,
)
from fakesent_tf.tables.records import read_table
from fakesent_tf.teachers.label_thresholds import best_thresholds, decided, quality
from fakesent_tf.teachers.names import open_teacher
from fakesent_tf.teachers.unit_logistic import tuned_logistic


def read(folder):
    """The texts and the labels of the train, dev and test tables. Several labels are lists."""
    texts, labels = [], []
    for part in "train", "dev", "test":
        rows = [row for _, row in read_table(folder / f"{part}.tsv.gz").rows]
        texts.append([row["text"] for row in rows])
        labels.append([row.get("label") or row["labels"].split("|") for row in rows])
    return texts, labels


def as_truth(labels, classes):
    """Classes [rows], or for several labels bool [rows, classes]."""
    if isinstance(labels[0], list):
        return np.array([[label in own for label in classes] for own in labels])
    return np.array([classes.index(label) for label in labels])


@threadpool_limits.wrap(1)
def tuned(scorers, dev, truth):
    """From functions that score features, a function that predicts as the best on `dev` does."""
    best = max(scorers, key=lambda scores: quality(decided(scores(dev), truth), truth))
    if truth.ndim == 1:
        return lambda features: best(features).argmax(axis=1)
    thresholds = best_thresholds(best(dev), truth)
    return lambda features: thresholds.apply(best(features))


def scorer(model, features, truth):
    model = (model if truth.ndim == 1 else OneVsRestClassifier(model)).fit(features, truth)

    def scores(features):
        found = model.decision_function(features)
        return np.stack([-found, found], axis=1) if found.ndim == 1 else found

    return scores


def tfidf(texts, truths):
    """A function from texts to predictions."""
    vectorizer = tfidf_vectorizer()
    training = vectorizer.fit_transform(texts[0])
    models = (LinearSVC(C=cost, tol=0.01, random_state=0) for cost in (0.03, 0.1, 0.3, 1, 3))
    scorers = (scorer(model, training, truths[0]) for model in models)
    predict = tuned(scorers, vectorizer.transform(texts[1]), truths[1])
    return lambda some: predict(vectorizer.transform(some))


def teacher(texts, truths):
    """A function from texts to predictions."""
    model = open_teacher(MINILM)
    training, dev = (np.float32(model(part)) for part in texts[:2])
    if truths[0].ndim == 2:  # scikit-learn would take a pass over the vectors for each label.
        weights = tuned_logistic(training, truths[0], truths[0].shape[1], dev, truths[1])
        scorers = [lambda vectors: expit(vectors @ weights[:-1] + weights[-1])]
    else:
        models = (LogisticRegression(C=cost, max_iter=500) for cost in (1, 3, 10, 30, 100, 300))
        scorers = (scorer(model, training, truths[0]) for model in models)
    predict = tuned(scorers, dev, truths[1])
    return lambda some: predict(np.float32(model(some)))


BASELINES = {"tfidf": tfidf, "teacher": teacher}


def trained(name, flags):
    """The run's folder and facts, and the three tables' texts and labels."""
    folder, cut, count = re.fullmatch(r"(.*?)(?:([:@])(\d+))?", name).groups()
    texts, labels = read(flags.domains / folder)
    run = flags.work_dir / re.sub(r"\W+", "-", name).strip("-")
    settings = {"corpus": flags.domains / folder / "train.tsv.gz"}
    if cut:
        kept = labels[0][: int(count)]
        rows = zip(texts[0], kept if cut == "@" else kept + [""] * len(texts[0]), strict=False)
        settings["corpus"] = write_rows(run.with_suffix(".jsonl"), rows)
        texts[0], labels[0] = texts[0][: len(kept)], kept
    elif isinstance(labels[0][0], list):
        settings["label_separator"] = "|"
    if not cut:  # A user with few labels has no large dev table either.
        settings["validation"] = flags.domains / folder / "dev.tsv.gz"
    return run, timed_run(run, objective="classify", **settings), texts, labels


def write_rows(path, rows):
    path.write_text("\n".join(json.dumps({"text": text, "label": label}) for text, label in rows))
    return path


def classifier(name, flags):
    run, facts, texts, labels = trained(name, flags)
    model, metrics = fakesent_tf.load(run / "light"), json.loads((run / "metrics.json").read_text())
    facts["megabytes"] = sum(file.stat().st_size for file in (run / "light").iterdir()) / 1e6
    metric = "micro_f1" if model.multilabel else "accuracy"
    facts["dev"] = {name: result[metric] for name, result in metrics["comparison"].items()}
    classes = sorted({x for part in labels for own in part for x in np.atleast_1d(own).tolist()})
    truths = [as_truth(part, classes) for part in labels]
    predicted = as_truth(list(model.predict(texts[2])), classes)
    score = micro_and_macro_f1 if model.multilabel else accuracy_and_f1
    ours = score(truths[2], predicted)
    if not model.multilabel:
        confidence = model.predict_proba(texts[2]).max(axis=1)
        facts["calibration_error"] = calibration_error(confidence, predicted == truths[2])
    for baseline in (BASELINES[name] for name in flags.baselines.split(",") if name):
        if not (saved := flags.work_dir / f"{run.name}-{baseline.__name__}.npy").exists():
            np.save(saved, baseline(texts, truths)(texts[2]))
        facts[baseline.__name__] = compared(ours, score(truths[2], np.load(saved)))
    return stored(ours) | facts


def student(name, flags):
    """Trains without the labels, and then scores a logistic regression on the vectors."""
    run = flags.work_dir / f"{name}-{Path(flags.teacher or CORPUS_TEACHER).name}"
    corpus = flags.domains / name / "train.tsv.gz"
    facts = timed_run(run, objective="distill", corpus=corpus, teacher=flags.teacher)
    (result,) = fakesent_tf.evaluate(run, flags.domains / name, controls=False).values()
    return {key: result[key] for key in ("accuracy", "validation", "intervals")} | facts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--domains", type=Path, required=True)
    parser.add_argument("--work_dir", type=Path, default=Path("runs/classifiers"))
    parser.add_argument("--baselines", default="tfidf", help=f"any of {[*BASELINES]}")
    parser.add_argument("--distill", action="store_true")
    parser.add_argument("--teacher", help="for --distill")
    parser.add_argument("sets", nargs="+")
    flags = parser.parse_args()
    flags.work_dir.mkdir(parents=True, exist_ok=True)
    for name in flags.sets:
        row = (student if flags.distill else classifier)(name, flags)
        print(json.dumps({"set": name} | row, default=float), flush=True)


if __name__ == "__main__":
    main()
