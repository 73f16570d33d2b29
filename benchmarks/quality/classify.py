"""The tables of docs/classify.md and docs/languages.md, as one line of JSON for each row.

    python -m benchmarks.quality.classify --domains=domains/ banking77 banking77:770 smsa_id
    python -m benchmarks.quality.classify --domains=domains/ --distill smsa_id

A set is a folder with train.tsv.gz, dev.tsv.gz and test.tsv.gz. With ":N", only the first N
training rows keep their labels. Our runs get the training table and no flags. The
rivals are scikit-learn's own, and get the dev table too, to choose their cost by.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import fakesent_tf
from benchmarks.machine import timed_run
from benchmarks.quality.word_vectors import tfidf_vectorizer
from fakesent_tf.config.objective_table import CORPUS_TEACHER, MINILM
from fakesent_tf.eval.scoring.intervals import compared, stored
from fakesent_tf.eval.scoring.predictions import accuracy_and_f1, calibration_error
from fakesent_tf.readers.tables import read_table
from fakesent_tf.teachers.names import open_teacher


def read(folder):
    """The texts and the labels of the train, dev and test tables."""
    tables = (read_table(folder / f"{part}.tsv.gz") for part in ("train", "dev", "test"))
    rows = [[(row["text"], row["label"]) for _, row in table.rows] for table in tables]
    texts, labels = zip(*(zip(*part, strict=True) for part in rows), strict=True)
    return [*map(list, texts)], [*map(np.array, labels)]


@threadpool_limits.wrap(1)
def tuned(models, features, labels):
    """The test predictions of the model that does best on dev."""
    fitted = (model.fit(features[0], labels[0]) for model in models)
    return max(fitted, key=lambda model: model.score(features[1], labels[1])).predict(features[2])


def tfidf(texts, labels):
    vectorizer = tfidf_vectorizer()
    features = [vectorizer.fit_transform(texts[0]), *map(vectorizer.transform, texts[1:])]
    models = (LinearSVC(C=cost, tol=0.01, random_state=0) for cost in (0.03, 0.1, 0.3, 1, 3))
    return tuned(models, features, labels)


def teacher(texts, labels):
    features = [np.float32(vectors) for vectors in map(open_teacher(MINILM), texts)]
    models = (LogisticRegression(C=cost, max_iter=500) for cost in (1, 3, 10, 30, 100, 300))
    return tuned(models, features, labels)


def classifier(name, flags):
    folder, _, kept = name.partition(":")
    texts, labels = read(flags.domains / folder)
    corpus, run = flags.domains / folder / "train.tsv.gz", flags.work_dir / name.replace(":", "-")
    if kept:
        rows = enumerate(zip(texts[0], labels[0].tolist(), strict=True))
        lines = [json.dumps({"text": x, "label": y if n < int(kept) else ""}) for n, (x, y) in rows]
        (corpus := run.with_suffix(".jsonl")).write_text("\n".join(lines))
        texts[0], labels[0] = texts[0][: int(kept)], labels[0][: int(kept)]
    facts, model = timed_run(run, objective="classify", corpus=corpus), fakesent_tf.load(run)
    predicted, confidence = model.predict(texts[2]), model.predict_proba(texts[2]).max(axis=1)
    ours = accuracy_and_f1(labels[2], predicted)
    facts["calibration_error"] = calibration_error(confidence, predicted == labels[2])
    is_english = json.loads((run / "config.json").read_bytes())["settings"]["teacher"] == MINILM
    for rival in (tfidf, teacher) if is_english else (tfidf,):
        if not (saved := flags.work_dir / f"{run.name}-{rival.__name__}.npy").exists():
            np.save(saved, rival(texts, labels))
        facts[rival.__name__] = compared(ours, accuracy_and_f1(labels[2], np.load(saved)))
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
