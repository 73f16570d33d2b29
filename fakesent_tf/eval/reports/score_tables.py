"""Lays results out as tables, for the terminal and the HTML report alike. Internal."""

from collections.abc import Iterator
from typing import NamedTuple

from fakesent_tf.eval.encoding import MODEL
from fakesent_tf.eval.reports.published import PAPERS
from fakesent_tf.eval.scoring.intervals import Result

_TITLES = {
    "downstream": "Downstream tasks",
    "custom": "Your tasks",
    "retrieval": "Caption and image retrieval",
    "probing": "Probing tasks",
    "heldout": "Probes on held-out sentences",
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]  # Two cells of words, then numbers.


def encoders(result: Result) -> dict[str, Result]:
    return {MODEL: result, **result["controls"]}


def tables(results: dict[str, Result]) -> Iterator[Table]:
    for group, title in _TITLES.items():
        members = {task: result for task, result in results.items() if result["group"] == group}
        rows = [
            [task, metric, *(_with_interval(row, metric) for row in encoders(result).values())]
            for task, result in members.items()
            for metric in result["intervals"]
        ]
        if rows:
            header = ["task", "metric", *encoders(members[rows[0][0]])]
            yield Table(f"{title}, with 95% intervals", header, rows)
    for paper, (systems, scores) in PAPERS.items():
        rows = [
            [task, metric, *(_number(value, metric) for value in (results[task][metric], *values))]
            for (task, metric), values in scores.items()
            if results.get(task, {}).get("published")
        ]
        if rows:
            header = ["task", "metric", MODEL, *(f"published {system}" for system in systems)]
            yield Table(f"Published, not measured here: {paper}", header, rows)


def format_results(results: dict[str, Result]) -> str:
    """The results of `evaluate` as plain-text tables.

    >>> results = fakesent_tf.evaluate(model, "tickets.csv", folds=2, controls=False)
    >>> print(fakesent_tf.eval.format_results(results))
    Your tasks, with 95% intervals...
    """
    blocks = []
    for title, header, rows in tables(results):
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if column < 2 else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            for row in [header, ["-" * width for width in widths], *rows]
        ]
        blocks.append("\n".join([title, *lines]))
    return "\n\n".join(blocks)


def _number(value: float, metric: str) -> str:
    return f"{value:.3f}" if metric.endswith(("pearson", "spearman", "mse")) else f"{value:.1f}"


def _with_interval(result: Result, metric: str) -> str:
    low, high = (_number(end, metric) for end in result["intervals"][metric])
    return f"{_number(result[metric], metric)} [{low}, {high}]"
