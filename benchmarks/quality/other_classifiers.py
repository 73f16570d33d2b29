"""The usual classifiers on one set, with their accuracy, size, speed and training time.

    python -m venv others && others/bin/pip install torch fasttext-numpy2-wheel setfit \\
        'model2vec[distill,train]' 'transformers<5'
    others/bin/python benchmarks/quality/other_classifiers.py domains/banking77

The set is a folder with train.tsv.gz, dev.tsv.gz and test.tsv.gz. Each is tuned on the dev table.
The pretrained ones start from our default teacher. It prints a line of JSON for each. The
fine-tuned transformer runs in float32 here, and `benchmarks.speed.classifier` times it in int8.
"""

import argparse
import csv
import gzip
import json
import pickle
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


def tfidf(training, dev, folder):
    """Words, their pairs and runs of characters, under a linear SVM."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    rows, held = features.fit_transform(training[0]), features.transform(dev[0])
    heads = (LinearSVC(C=C, tol=0.01).fit(rows, training[1]) for C in (0.03, 0.1, 0.3, 1, 3))
    pipeline = make_pipeline(features, max(heads, key=lambda head: head.score(held, dev[1])))
    (folder / "model.pickle").write_bytes(pickle.dumps(pipeline))
    return pipeline.predict


def transformer(training, dev, folder):
    """Three epochs, under a head that starts as a logistic regression on the frozen vectors."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression
    from transformers import get_linear_schedule_with_warmup

    torch.manual_seed(0)
    model, (classes, truth) = (
        SentenceTransformer(MINILM),
        np.unique(training[1], return_inverse=True),
    )
    model[0].auto_model.embeddings.word_embeddings.requires_grad_(False)
    vectors, held = model.encode(training[0]), model.encode(dev[0])
    starts = (LogisticRegression(C=C, max_iter=500).fit(vectors, truth) for C in (1, 10, 100))
    start = max(starts, key=lambda head: np.mean(classes[head.predict(held)] == dev[1]))
    head = torch.nn.Linear(vectors.shape[1], len(classes))
    signs = np.array([[-0.5], [0.5]]) if len(classes) == 2 else np.ones((1, 1))
    head.weight.data = torch.tensor(signs * start.coef_, dtype=torch.float32)
    head.bias.data = torch.tensor(signs[:, 0] * start.intercept_, dtype=torch.float32)

    by_length = np.argsort([len(text) for text in training[0]])
    batches = np.array_split(by_length, len(by_length) // 32)
    groups = [{"params": model.parameters()}, {"params": head.parameters(), "lr": 1e-3}]
    optimizer, steps = torch.optim.AdamW(groups, lr=1e-4), 3 * len(batches)
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    model.train()
    for number in torch.cat([torch.randperm(len(batches)) for _ in range(3)]):
        rows = batches[number]
        logits = head(model(model.tokenize([training[0][n] for n in rows]))["sentence_embedding"])
        targets = torch.tensor(truth[rows])
        torch.nn.functional.cross_entropy(logits, targets, label_smoothing=0.05).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save(str(folder))
    return lambda texts: classes[head(torch.tensor(model.encode(texts))).argmax(1).numpy()]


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
    every = {train.__name__: train for train in (tfidf, fasttext, model2vec, setfit, transformer)}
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
