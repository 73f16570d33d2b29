"""Trains and scores the students of docs/recipe.md, and prints each one's scores as JSON.

    python -m benchmarks.quality.distill --corpus=general/ --data_dir=senteval \
        --probing_dir=probing-novels --word_vectors=vectors.txt.gz --domains=domains/ \
        base banking77

The scores don't depend on what else the machine is doing, but the times do.
A run that is finished isn't trained again. With --dev it scores development data only, for
choosing settings. The `mpnet` and `agreement` rows need sentence-transformers.
"""

import argparse
import json
import random
import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics.pairwise import paired_cosine_distances

import fakesent_tf
from benchmarks.machine import timed_run
from benchmarks.papers.rows import FIVE
from benchmarks.quality.word_vectors import tfidf_vectorizer
from benchmarks.speed.on_onnx import minilm_on_onnx
from fakesent_tf.core import files
from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.settings import DEFAULT_VECTORS
from fakesent_tf.eval.plan import plan
from fakesent_tf.eval.validation import validation_scorer
from fakesent_tf.tables.records import read_table
from fakesent_tf.teachers.names import open_teacher

_SHORT = {"preset": "base", "max_steps": 1_200, "corpus": "sample.txt"}
_SAMPLE_SENTENCES = 20_000
RUNS = {
    "base": {"preset": "base"},
    "small": {},
    "short": _SHORT,
    "no-bilstm": _SHORT | {"hidden_size": 1},
    "no-detection": _SHORT | {"detection_weight": 0.001},
    "mpnet": _SHORT | {"teacher": "sentence-transformers/all-mpnet-base-v2"},
}


def sample(flags):
    path = flags.work_dir / _SHORT["corpus"]
    texts = [text for (text,) in fakesent_tf.preview(flags.corpus, limit=0)]
    files.write_text(path, "\n".join(random.Random(0).sample(texts, _SAMPLE_SENTENCES)))
    return path


def train(name, flags, **settings):
    folder = flags.work_dir / name
    if settings.get("corpus") == _SHORT["corpus"]:
        settings["corpus"] = sample(flags)
    cost = timed_run(folder, **{"objective": "distill", "corpus": flags.corpus} | settings)
    metrics = json.loads((folder / "metrics.json").read_bytes())
    facts = {key: metrics[key] for key in ("steps", "epochs", "validation_teacher_cosine")}
    return folder, facts | cost


def similarity(encode, flags):
    """Spearman's correlation of the cosine with STS-B's scores."""
    (job,) = plan("STS-B", flags.data_dir, folds=10)
    rows = [row for row in job.data.examples if row.part == ("validation" if flags.dev else "test")]
    these, those = encode([row.text for row in rows]), encode([row.other for row in rows])
    cosines = 1 - paired_cosine_distances(these.astype("f4"), those.astype("f4"))
    return 100 * spearmanr(cosines, [float(row.label) for row in rows])[0]


def scores(encode, flags):
    if flags.dev:
        found = validation_scorer(["BShift"], flags.probing_dir)(encode)
    else:
        results = fakesent_tf.evaluate(encode, FIVE, flags.data_dir)
        results |= fakesent_tf.evaluate(encode, "BShift", flags.probing_dir)
        found = {task: result["accuracy"] for task, result in results.items()}
        found["mean"] = np.mean([found[task] for task in FIVE])
    return found | {"STS-B": similarity(encode, flags)}


def precision_at_10(encode, path):
    """The share of each text's ten nearest others that have its label."""
    texts, labels = zip(
        *((row["text"], row["label"]) for _, row in read_table(path).rows), strict=True
    )
    vectors, labels = unit_length(np.float32(encode(list(texts)))), np.array(labels)
    cosines = vectors @ vectors.T - 9 * np.eye(len(texts))
    return 100 * (labels[np.argsort(-cosines, axis=1)[:, :10]] == labels[:, None]).mean()


def agreement(flags):
    """The cosines between our run of the default teacher and sentence-transformers' own."""
    sys.modules.setdefault("triton", None)  # Importing it after TensorFlow would crash.
    from sentence_transformers import SentenceTransformer

    texts = plan("MR", flags.data_dir, folds=10)[0].data.sentences[::20]
    texts.append(" ".join(texts))  # Both must clip it alike.
    theirs = SentenceTransformer(DEFAULT_VECTORS).encode(texts)
    cosines = (open_teacher(DEFAULT_VECTORS, None)(texts) * theirs).sum(axis=1)
    return {"texts": len(texts), "mean": cosines.mean(), "least": cosines.min()}


def baselines(flags):
    """TF-IDF is fitted to the training and dev sentences of STS-B."""
    (job,) = plan("STS-B", flags.data_dir, folds=10)
    return {
        "teacher, int8": minilm_on_onnx(int8=True),
        "teacher, float32": minilm_on_onnx(int8=False),
        "TF-IDF": tfidf_vectorizer().fit(job.data.without_test().sentences).transform,
    }


def measure(name, flags):
    """Yields the rows that one run gives."""
    if name == "agreement":
        yield name, agreement(flags)
    elif name == "teacher":
        yield name, scores(open_teacher(DEFAULT_VECTORS, None), flags)
    elif name == "baselines":
        for baseline, encode in baselines(flags).items():
            yield baseline, {"STS-B": similarity(encode, flags)}
    elif name == "table":
        folder, _ = train("short", flags, **_SHORT)
        twin = fakesent_tf.load(folder).untrained_twin()
        yield name, scores(lambda texts: twin.encode(texts)[:, : twin.teacher_dim], flags)
    elif name == "base":
        # Word vectors take no part in training and come last, so one run gives both students.
        folder, facts = train(name, flags, word_vectors=flags.word_vectors, **RUNS[name])
        model = fakesent_tf.load(folder)
        yield "base, with word vectors", facts | scores(model.encode, flags)
        yield name, scores(fakesent_tf.load(folder, dim=model.dim - 300).encode, flags)
    elif name in RUNS:
        folder, facts = train(name, flags, **RUNS[name])
        yield name, facts | scores(fakesent_tf.load(folder).encode, flags)
    else:
        folder, facts = train(name, flags, corpus=flags.domains / name / "train.tsv.gz")
        path = flags.domains / name / f"{'dev' if flags.dev else 'test'}.tsv.gz"
        student, teacher = fakesent_tf.load(folder).encode, open_teacher(DEFAULT_VECTORS, None)
        both = {"student": student, "teacher": teacher}
        yield name, facts | {who: precision_at_10(encode, path) for who, encode in both.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "corpus", "word_vectors", "data_dir", "probing_dir", "domains":
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--work_dir", type=Path, default=Path("runs/students"))
    parser.add_argument("--dev", action="store_true")
    rows = f"{', '.join(RUNS)}, table, teacher, baselines, agreement, or a folder of --domains"
    parser.add_argument("rows", nargs="+", help=rows)
    flags = parser.parse_args()
    for name in flags.rows:
        for label, record in measure(name, flags):
            print(json.dumps({"row": label} | record, default=float), flush=True)


if __name__ == "__main__":
    main()
