"""Turns the scores of results.py into the tables of README.md and docs/results.md, and a plot."""

import json
import re

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers.rows import FIVE, ROWS, Trained
from fakesent_tf.core import files
from fakesent_tf.eval.reports.published import published
from fakesent_tf.eval.tasks.catalog import TASKS

_PAIRS = {
    "MRPC": ("MRPC", "accuracy"),
    "SICK-E": ("SICKEntailment", "accuracy"),
    "SICK-R": ("SICKRelatedness", "pearson"),
    "STS-B": ("STSBenchmark", "pearson"),
    "STS-B by cosine": ("STSBenchmark", "cosine_spearman"),
}
_PROBES = {
    task.aliases[-1] if task.aliases[1:] else task.name: (task.name, "accuracy")
    for task in TASKS
    if task.group == "probing"
}
_SINGLES = {task: (task, "accuracy") for task in FIVE}
_RULES = "agreement", "word_order", "missing_words"


def write(page, folder):
    """Fills what lies between <!-- name --> and <!-- end -->. The rest of the page stays."""
    paths = {name: folder / f"{name}.json" for name in ROWS}
    records = {name: json.loads(path.read_bytes()) for name, path in paths.items() if path.exists()}
    text = page.read_text("utf-8")
    for table in downstream, pairs, probing, training, wellformed, papers:
        header, *rows = table(records)
        lines = [header, ["---", *["---:"] * len(header[1:])], *rows]
        body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        text = re.sub(
            rf"(?s)(<!-- {table.__name__} -->\n).*?(?=<!-- end)", rf"\g<1>\n{body}\n", text
        )
    files.write_text(page, text)
    if page.with_suffix(".svg").name in text:
        plot(records, page.with_suffix(".svg"))


def downstream(records):
    yield ["Encoder", *FIVE, "Mean", "Over its twin"]
    for name, record in records.items():
        twin = _twin(name, records)
        mean, spread = _mean(record)
        gain = f"{mean - _mean(twin)[0]:+.1f}" if twin else ""
        yield [ROWS[name].label, *_cells(record, _SINGLES), f"**{mean:.1f}** ±{spread:.1f}", gain]


def pairs(records):
    yield ["Encoder", *_PAIRS]
    for name, record in records.items():
        yield [ROWS[name].label, *_cells(record, _PAIRS)]


def probing(records):
    yield ["Encoder", *_PROBES, "Above its twin"]
    for name, record in records.items():
        twin, wins = _twin(name, records), ""
        if twin:
            ours, its = (_scores(each, _PROBES)[:, 0] for each in (record, twin))
            wins = f"{(ours > its).sum()} of {len(ours)}"
        yield [ROWS[name].label, *_cells(record, _PROBES), wins]


def training(records):
    yield [
        "Encoder",
        "Dim",
        "Steps",
        "Detection accuracy",
        "Neighbours picked",
        "Perplexity",
        "CPU",
    ]
    formats = {
        "steps": "{:,}",
        "validation_accuracy": "{:.1f}%",
        "validation_neighbor_accuracy": "{:.1f}%",
        "validation_perplexity": "{:.1f}",
    }
    for name, record in records.items():
        if isinstance(ROWS[name], Trained):
            cells = [
                ", ".join(form.format(run[key]) for run in record["runs"] if key in run)
                for key, form in formats.items()
            ]
            cpu = f"{record['hardware']}, {record['runs'][0]['precision']}"
            yield [ROWS[name].label, f"{record['dim']:,}", *cells, cpu]


def wellformed(records):
    yield ["Detector, sentences", "Agreement", "Word order", "Missing words", "Score with length"]
    for name, record in records.items():
        for source, scores in record.get("wellformed", {}).items():
            rows = (scores[rule] for rule in _RULES)
            cells = [_cell(row["accuracy"], *row["intervals"]["accuracy"]) for row in rows]
            yield [f"{ROWS[name].label}; {source}", *cells, f"{scores['length_correlation']:+.2f}"]


def papers(records):
    yield ["Published", *FIVE, "Mean"]
    for system in published("MR"):
        scores = [published(task)[system]["accuracy"] for task in FIVE]
        yield [system, *(f"{score:.1f}" for score in [*scores, np.mean(scores)])]


def plot(records, path):
    shown = [name for name in records if not name.endswith("-twin")][::-1]
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0", "font.size": 10}):
        figure = Figure(figsize=(7, 1.2 + 0.3 * len(shown)), layout="constrained")
        axes = figure.subplots()
        means, spreads = np.reshape([_mean(records[name]) for name in shown], (-1, 2)).T
        labels = [ROWS[name].label for name in shown]
        axes.errorbar(means, labels, xerr=spreads, fmt="o", label="with its 95% interval")
        twins = [
            (_mean(twin)[0], ROWS[name].label) for name in shown if (twin := _twin(name, records))
        ]
        if twins:
            axes.scatter(*zip(*twins, strict=True), c="grey", marker="x", label="untrained twin")
        axes.set_xlabel(f"Mean accuracy on {', '.join(FIVE)} (%)")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        figure.legend(frameon=False, loc="outside upper right", ncols=2)
        with files.atomic(path) as partial:
            figure.savefig(partial, format="svg", metadata={"Date": None})


def _twin(name, records):
    return records.get(ROWS[name].twin) if isinstance(ROWS[name], Trained) else None


def _scores(record, columns):
    """Each column's (score, low, high)."""
    return np.array([record["tasks"][task][metric] for task, metric in columns.values()])


def _mean(record):
    """Over the five tasks, and half its interval. Their test sets are independent."""
    scores, lows, highs = _scores(record, _SINGLES).T
    return scores.mean(), np.linalg.norm((highs - lows) / 2) / len(scores)


def _cells(record, columns):
    scales = [1 if metric == "accuracy" else 100 for _, metric in columns.values()]
    return [
        _cell(*scale * row) for scale, row in zip(scales, _scores(record, columns), strict=True)
    ]


def _cell(score, low, high):
    return f"{score:.1f} ±{(high - low) / 2:.1f}"
