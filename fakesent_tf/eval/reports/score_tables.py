"""Lays results out as tables, for the terminal and the HTML report alike. Internal."""

from collections.abc import Iterator
from typing import NamedTuple

from fakesent_tf.core.messages import one_line
from fakesent_tf.eval.contenders import MODEL
from fakesent_tf.eval.plan import OWN_GROUPS
from fakesent_tf.eval.reports.published import PAPERS
from fakesent_tf.eval.scoring.intervals import Result

_IN_TERMINAL = 5  # Classes and confusions. The page has them all.
_DIGITS = {"pearson": 3, "spearman": 3, "mse": 3}  # The rest have 1.
_TITLES = {
    "downstream": "Downstream tasks",
    "custom": "Your tasks",
    "search": "Search",
    "retrieval": "Caption and image retrieval",
    "probing": "Probing tasks",
    "heldout": "Probes on held-out sentences",
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    words: int = 2  # How many cells come before the numbers.


def encoders(result: Result) -> dict[str, Result]:
    return {MODEL: result, **result["controls"]}


def tables(results: dict[str, Result]) -> Iterator[Table]:
    for group, title in _TITLES.items():
        if members := {task: row for task, row in results.items() if row["group"] == group}:
            yield _scores(title, members)
            if any(result["controls"] for result in members.values()):
                yield _differences(members)
    for paper, (systems, scores) in PAPERS.items():
        rows = [
            [task, metric, *(_number(value, metric) for value in (results[task][metric], *values))]
            for (task, metric), values in scores.items()
            if results.get(task, {}).get("published")
        ]
        if rows:
            header = ["task", "metric", MODEL, *(f"published {system}" for system in systems)]
            yield Table(f"Published, not measured here: {paper}", header, rows)


def details(results: dict[str, Result], most: int | None = None) -> Iterator[Table]:
    """For a user's own tasks, the model's weakest classes first, and its commonest mistakes."""
    for task, result in results.items():
        if not (classes := result.get("by_class")):
            continue
        labels, others = sorted(classes, key=lambda label: classes[label]["f1"]), result["controls"]
        rows = [
            [label, f"{classes[label]['examples']:,}"]
            + [f"{classes[label][metric]:.1f}" for metric in ("precision", "recall", "f1")]
            + [f"{other['by_class'][label]['f1']:.1f}" for other in others.values()]
            for label in labels[:most]
        ]
        which = "each class" if len(rows) == len(labels) else f"the {len(rows)} weakest classes"
        header = ["class", "rows", "precision", "recall", "F1", *(f"F1 of {x}" for x in others)]
        yield Table(f"{task}: {which}", header, rows, words=1)
        rows = [
            [row["label"], row["predicted"], _examples(row["examples"], most), str(row["count"])]
            for row in result.get("confusions", [])[:most]
        ]
        if rows:
            header = ["class", "taken for", "such as", "rows"]
            yield Table(f"{task}: the commonest confusions", header, rows, words=3)


def notes(results: dict[str, Result]) -> Iterator[str]:
    for task, result in results.items():
        for name, scores in encoders(result).items():
            yield from (f"{task}: {note}" for note in scores.get("notes", ()))
            if "calibration_error" in scores:
                yield (
                    f"{task}: {name} is scored by its own predictions. Their expected calibration "
                    f"error is {scores['calibration_error']:.3f}."
                )
            if scores.get("fitted_rows", 0) < scores.get("training_rows", 0):
                yield (
                    f"{task}: {name} was fitted to only {scores['fitted_rows']:,} of the "
                    f"{scores['training_rows']:,} training rows, so a lead over it is no fair one."
                )
        yield from (f"{task}: {warning}" for warning in result.get("warnings", ()))


def format_results(results: dict[str, Result]) -> str:
    """The results of `evaluate` as plain-text tables.

    >>> results = fakesent_tf.evaluate(model, "tickets.csv", folds=2, controls=False)
    >>> print(fakesent_tf.eval.format_results(results))
    Your tasks, with 95% intervals...
    """
    blocks = []
    for title, header, cells, words in *tables(results), *details(results, _IN_TERMINAL):
        rows = [[*map(one_line, row)] for row in cells]
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if column < words else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            for row in [header, ["-" * width for width in widths], *rows]
        ]
        blocks.append("\n".join([title, *lines]))
    return "\n\n".join(filter(None, [*blocks, "\n".join(notes(results))]))


def _scores(title: str, results: dict[str, Result]) -> Table:
    names = [*dict.fromkeys(name for result in results.values() for name in encoders(result))]
    rows = [
        [task, metric, *(_with_interval(encoders(result).get(name), metric) for name in names)]
        for task, result in results.items()
        for metric in result["intervals"]
    ]
    return Table(f"{title}, with 95% intervals", ["task", "metric", *names], rows)


def _differences(results: dict[str, Result]) -> Table:
    """Standard tasks show only their first score."""
    names = [*dict.fromkeys(name for result in results.values() for name in result["controls"])]
    rows = [
        [task, metric, *(_difference(result["controls"].get(name, {}), metric) for name in names)]
        for task, result in results.items()
        for metric in [*result["intervals"]][: None if result["group"] in OWN_GROUPS else 1]
    ]
    title = "The model minus each of the others, with paired 95% intervals"
    return Table(title, ["task", "metric", *names], rows)


def _difference(control: Result, metric: str) -> str:
    if not (lead := control.get("differences", {}).get(metric)):
        return ""
    value, low, high = (_number(x, metric, "+") for x in (lead["difference"], *lead["interval"]))
    note = " within noise" if lead["within_noise"] else ""
    return f"{value} [{low}, {high}]{note}"


def _examples(texts: list[str], brief: int | None) -> str:
    if not brief:
        return "\n".join(texts)
    return texts[0] if len(texts[0]) <= 57 else f"{texts[0][:57]}..."


def _number(value: float, metric: str, sign: str = "") -> str:
    digits = _DIGITS.get(metric.removeprefix("cosine_"), 1)
    return f"{value:{sign}.{digits}f}"


def _with_interval(result: Result | None, metric: str) -> str:
    if not result:
        return ""
    low, high = (_number(end, metric) for end in result["intervals"][metric])
    return f"{_number(result[metric], metric)} [{low}, {high}]"
