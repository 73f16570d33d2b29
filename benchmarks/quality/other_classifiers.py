"""fastText, model2vec's classifier and SetFit on one set: accuracy, size, speed and training time.

    python -m venv others && others/bin/pip install torch fasttext-numpy2-wheel setfit \\
        'model2vec[distill,train]' 'transformers<5'
    others/bin/python benchmarks/quality/other_classifiers.py domains/banking77

The set is a folder with train.tsv.gz, dev.tsv.gz and test.tsv.gz. Each is tuned on the dev table.
model2vec and SetFit start from our default teacher. It prints a line of JSON for each.
"""

import argparse
import csv
import gzip
import json
import re
import tempfile
import time
from pathlib import Path

import numpy as np

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def read(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def fasttext(training, dev, folder):
    """Its own search for hyperparameters, for two minutes."""
    import fasttext

    def spaced(text):
        return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))

    for name, part in ("training", training), ("dev", dev):
        lines = (f"__label__{label} {spaced(text)}\n" for text, label in zip(*part, strict=True))
        (folder.parent / name).write_text("".join(lines), "utf-8")
    model = fasttext.train_supervised(
        str(folder.parent / "training"),
        autotuneValidationFile=str(folder.parent / "dev"),
        autotuneDuration=120,
        thread=2,
        verbose=0,
    )
    model.save_model(str(folder / "model.bin"))
    return lambda texts: [
        found[0].removeprefix("__label__") for found in model.predict([*map(spaced, texts)])[0]
    ]


def model2vec(training, dev, folder):
    """Distilled with its defaults, and trained until the dev accuracy stops rising."""
    from model2vec.distill import distill
    from model2vec.train import StaticModelForClassification

    model = StaticModelForClassification.from_static_model(model=distill(MINILM))
    model.fit(*training, X_val=dev[0], y_val=dev[1])
    pipeline = model.to_pipeline()
    pipeline.save_pretrained(str(folder))
    return pipeline.predict


def setfit(training, dev, folder):
    """500 steps of 16 pairs, and then a logistic regression whose C is chosen on the dev table."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments
    from sklearn.linear_model import LogisticRegression

    model = SetFitModel.from_pretrained(MINILM)
    arguments = TrainingArguments(
        str(folder.parent / "work"),
        max_steps=500,
        num_iterations=1,
        save_strategy="no",
        report_to="none",
    )
    table = Dataset.from_dict({"text": training[0], "label": training[1]})
    Trainer(model, arguments, train_dataset=table).train_embeddings(*training, args=arguments)
    vectors, held = model.encode(training[0]), model.encode(dev[0])
    heads = (LogisticRegression(C=C, max_iter=500).fit(vectors, training[1]) for C in (1, 10, 100))
    model.model_head = max(heads, key=lambda head: head.score(held, dev[1]))
    model.save_pretrained(str(folder))
    return model.predict


def main():
    every = {train.__name__: train for train in (fasttext, model2vec, setfit)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", type=Path)
    parser.add_argument("--only", default=",".join(every))
    flags = parser.parse_args()
    training, dev, test = (read(flags.set / f"{part}.tsv.gz") for part in ("train", "dev", "test"))
    for name in flags.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            folder, began = Path(scratch, "model"), time.perf_counter()
            folder.mkdir()
            predict = every[name](training, dev, folder)
            seconds = time.perf_counter() - began
            size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        predict(dev[0][:256])  # First allocations are not timed.
        began = time.perf_counter()
        predicted = predict(test[0])
        record = {
            "name": name,
            "texts_a_second": len(test[0]) / (time.perf_counter() - began),
            "accuracy": 100 * np.mean(np.array(predicted) == test[1]),
            "megabytes": size / 1e6,
            "training_seconds": seconds,
        }
        print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main()
