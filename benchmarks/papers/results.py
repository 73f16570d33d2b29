"""Trains and scores every row of docs/results.md, and writes its tables and its plot.

    python -m benchmarks.papers.results --corpus=novels/ --word_vectors=vectors.txt.gz \
        --data_dir=senteval --probing_dir=probing-novels

It takes over three hours on two cores. Stop it at any time: the same command goes on from there.
A row is done once it has a file in --scores, so name an empty folder there to measure
again. The MiniLM row needs `torch` and `transformers`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import fakesent_tf
from benchmarks.machine import MAIN, hardware
from benchmarks.papers import page as results_page
from benchmarks.papers import wellformed
from benchmarks.papers.rows import DOWNSTREAM, ROWS, Control, Pretrained
from fakesent_tf.core import files
from fakesent_tf.core.objective_table import OBJECTIVES
from fakesent_tf.core.settings import DEFAULT_VECTORS
from fakesent_tf.eval.plan import plan

_TRAINING = ("steps", "epochs", "seconds", "precision")


def train(name, flags):
    """Each run has a process of its own, so that none inherits another's memory."""
    folders = []
    for number, settings in enumerate(ROWS[name].runs):
        folders.append(folder := flags.work_dir / f"{name}-{number}")
        paths = {"corpus": flags.corpus, "word_vectors": flags.word_vectors, "run_dir": folder}
        arguments = [f"--{flag}={value}" for flag, value in (paths | settings).items()]
        if not (folder / "metrics.json").exists():
            subprocess.run([sys.executable, MAIN, *arguments], check=True)
    return folders


def minilm():
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_VECTORS)
    model = transformers.AutoModel.from_pretrained(DEFAULT_VECTORS).eval()

    @torch.inference_mode()
    def encode_batch(texts):
        batch = tokenizer(texts, padding=True, truncation=True, max_length=256, return_tensors="pt")
        mask = batch["attention_mask"][..., None]
        sums = (model(**batch).last_hidden_state * mask).sum(dim=1)
        return torch.nn.functional.normalize(sums).numpy()

    return lambda texts: np.concatenate(
        [encode_batch(texts[start : start + 64]) for start in range(0, len(texts), 64)]
    )


def task_scores(encode, flags):
    results = fakesent_tf.evaluate(encode, DOWNSTREAM, flags.data_dir)
    results |= fakesent_tf.evaluate(encode, "probing", flags.probing_dir)
    return {
        task: {metric: [result[metric], *ends] for metric, ends in result["intervals"].items()}
        for task, result in results.items()
    }


def wellformedness(model, run_dir, flags):
    (sick,) = plan("SICKEntailment", flags.data_dir, folds=10)
    captions = {f"{row.text.rstrip('. ')}." for row in sick.data.examples if row.part == "test"}
    texts = {
        "held-out": (run_dir / "heldout.txt").read_text("utf-8").splitlines(),
        "SICK": sorted(captions),
    }
    return {name: wellformed.measure(model.score, sentences) for name, sentences in texts.items()}


def measure(name, flags):
    row = ROWS[name]
    if isinstance(row, Pretrained):
        return {"tasks": task_scores(minilm(), flags)}
    if isinstance(row, Control):
        twin = fakesent_tf.load(train(row.of, flags)).untrained_twin()
        encode = twin.mean_word_vectors if row.mean_only else twin.encode
        return {"tasks": task_scores(encode, flags)}
    folders = train(name, flags)
    model = fakesent_tf.load(folders)
    runs = [json.loads((folder / "metrics.json").read_bytes()) for folder in folders]
    record = {
        "dim": model.dim,
        "hardware": hardware(),
        "runs": [
            {key: x for key, x in run.items() if key.startswith((*_TRAINING, "validation"))}
            for run in runs
        ],
    }
    if OBJECTIVES[row.runs[0]["objective"]].fakes:
        record["wellformed"] = wellformedness(model, folders[0], flags)
    return record | {"tasks": task_scores(model.encode, flags)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "corpus", "word_vectors", "data_dir", "probing_dir":
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--work_dir", type=Path, default=Path("runs/results"))
    parser.add_argument("--scores", type=Path, default=MAIN.parent / "benchmarks/scores/papers")
    pages = MAIN.parent / "docs/results.md", MAIN.parent / "benchmarks/papers/README.md"
    parser.add_argument("--pages", type=Path, nargs="+", default=pages)
    parser.add_argument("--rows", nargs="*", choices=list(ROWS), default=list(ROWS))
    flags = parser.parse_args()

    for name in flags.rows:
        if not (path := flags.scores / f"{name}.json").exists():
            files.write_json(path, measure(name, flags))
        for page in flags.pages:
            results_page.write(page, flags.scores)


if __name__ == "__main__":
    main()
