"""Classifiers that learn from a slow model, or go on from an earlier one, as lines of JSON.

    python -m benchmarks.quality.replacing --domains=domains/ classifier function new_classes

`classifier` and `function` get the training texts of sst2 and no labels. `new_classes` trains on 70
classes of banking77, and goes on with the other seven and two rows of each old class.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

import numpy as np

import fakesent_tf
from benchmarks.machine import timed_run
from benchmarks.quality.classify import read, write_rows
from fakesent_tf.teachers.classifiers import find_classifier

DISTILBERT = "distilbert-base-uncased-finetuned-sst-2-english"


def accuracy(predicted, labels):
    return 100 * np.mean(np.char.lower(np.array(predicted, str)) == np.char.lower(labels))


def timed(predict, texts, labels):
    predict(texts[:64])
    began = time.perf_counter()
    predicted = predict(texts)
    rate = len(texts) / (time.perf_counter() - began)
    return {"accuracy": accuracy(predicted, labels), "texts_a_second": rate}


def classifier(flags):
    texts, labels = read(flags.domains / "sst2")
    run, corpus = flags.work_dir / "from-classifier", flags.work_dir / "sst2.txt"
    corpus.write_text("\n".join(texts[0]), "utf-8")
    facts = timed_run(run, objective="classify", corpus=corpus, teacher=DISTILBERT)
    teacher = find_classifier(DISTILBERT)
    logits, classes = teacher.load(), np.array(teacher.classes)
    return facts | {
        "student": timed(fakesent_tf.load(run / "light").predict, texts[2], labels[2]),
        "teacher": timed(lambda some: classes[logits(some).argmax(axis=1)], texts[2], labels[2]),
    }


def function(flags):
    """The function gives the true labels, so the run should equal one on the labelled table."""
    texts, labels = read(flags.domains / "sst2")
    truth, asked = dict(zip(texts[0], labels[0], strict=True)), []

    def ask(some):
        asked.extend(some)
        return [truth.get(text) for text in some]

    sources = {
        "function": {"teacher": ask, "classes": sorted(set(labels[0]))},
        "labels": {"labels": labels[0]},
    }
    found = {}
    for name, source in sources.items():
        run = flags.work_dir / f"from-{name}"
        fakesent_tf.train(sentences=texts[0], run_dir=run, **source)
        found[name] = accuracy(fakesent_tf.load(run / "light").predict(texts[2]), labels[2])
    return found | {"asked": len(asked), "rows": len(truth)}


def new_classes(flags):
    texts, labels = read(flags.domains / "banking77")
    new, seen, tables = set(sorted(set(labels[0]))[::11]), Counter(), {"old": [], "new": []}
    for row in zip(texts[0], labels[0], strict=True):
        seen[row[1]] += 1
        tables["new" if row[1] in new or seen[row[1]] <= 2 else "old"].append(row)
    is_new, found, before = np.isin(labels[2], list(new)), {}, None
    for name, rows in tables.items():
        run = flags.work_dir / f"{name}-classes"
        corpus = write_rows(run.with_suffix(".jsonl"), rows)
        found[name] = timed_run(run, objective="classify", corpus=corpus, init_from=before)
        hits = fakesent_tf.load(run / "light").predict(texts[2]) == np.array(labels[2])
        found[name] |= {"on_old": 100 * hits[~is_new].mean(), "on_new": 100 * hits[is_new].mean()}
        before = run
    return found


def main():
    jobs = {job.__name__: job for job in (classifier, function, new_classes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--domains", type=Path, required=True)
    parser.add_argument("--work_dir", type=Path, default=Path("runs/classifiers"))
    parser.add_argument("jobs", nargs="+", choices=jobs)
    flags = parser.parse_args()
    flags.work_dir.mkdir(parents=True, exist_ok=True)
    for job in flags.jobs:
        print(json.dumps({"job": job} | jobs[job](flags), default=float), flush=True)


if __name__ == "__main__":
    main()
