"""One HTML file that needs no other file, no network and no script. Internal."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from fakesent_tf.core import files
from fakesent_tf.eval.contenders import TWIN
from fakesent_tf.eval.reports.score_tables import Table, details, encoders, notes, tables
from fakesent_tf.eval.scoring.intervals import Result

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Sentence encoder evaluation</title>
<style>
  body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
         max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
  h2 { font-size: 1.1rem; margin-top: 2.2rem; }
  div { overflow-x: auto; }
  table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
  th, td { padding: .3rem .7rem; border-bottom: 1px solid #dde2e8; text-align: left; }
  th { background: #f1f4f8; }
  td { white-space: pre-line; }
  .number { text-align: right; }
  td.number { white-space: nowrap; }
  img { max-width: 100%; }
</style>
<h1>Sentence encoder evaluation</h1>"""
_ABOUT_TWIN = (
    "The untrained twin is the same architecture before any training, so the gap between it and "
    "the model is what training added. "
)
_INTERVALS = "Intervals cover the choice of test examples, not of seeds."
_FEWEST = 20  # A length with fewer test sentences is mostly noise.
_OWN_TASKS = {"fake detection": "validation_accuracy", "neighbour": "validation_neighbor_accuracy"}
_STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}


class Plot(NamedTuple):
    title: str
    x_label: str
    y_label: str
    lines: dict[str, list[tuple[Any, float]]]
    mark: float | None = None  # Where on the x axis the kept checkpoint is.


def write_report(
    path: Path,
    results: dict[str, Result],
    settings: dict[str, Any],
    runs: dict[str, dict[str, Any]],
) -> None:
    """`runs` maps each run folder's name to the content of its metrics.json."""
    described = {"model": ", ".join(runs), **settings} if runs else settings
    parts = [_HEAD, _tag("p", " · ".join(f"{key}: {value}" for key, value in described.items()))]
    if columns := {name for result in results.values() for name in result["controls"]}:
        parts.append(_tag("p", _ABOUT_TWIN + _INTERVALS if TWIN in columns else _INTERVALS))
    parts += (_tag("p", note) for note in notes(results))
    parts += map(_table, [*tables(results), *details(results), *_fakes(results)])
    parts += _figures("Accuracy by sentence length", length_plots(results))
    for name, metrics in runs.items():
        parts += _figures(f"Training of {name}", training_plots(metrics))
    # A file name that isn't valid UTF-8 reaches Python as lone surrogates.
    files.write_text(path, "\n".join([*parts, "</html>\n"]).encode(errors="replace").decode())


def _fakes(results: dict[str, Result]) -> Iterator[Table]:
    for task, result in results.items():
        if result.get("examples"):
            scores = encoders(result)
            rows = [
                [example["real"], example["fake"]]
                + [str(score["examples"][row]["rank"]) for score in scores.values()]
                for row, example in enumerate(result["examples"])
            ]
            count = 2 * result["test_examples"] - 1
            title = f"{task}: the fake's rank among a real sentence's {count:,} neighbours"
            yield Table(title, ["real", "fake", *scores], rows)


def _tag(name: str, text: str, number: bool = False) -> str:
    return f"<{name}{' class=number' * number}>{escape(text)}</{name}>"


def _table(table: Table) -> str:
    rows = [
        [_tag("td" if line else "th", cell, place >= table.words) for place, cell in enumerate(row)]
        for line, row in enumerate([table.header, *table.rows])
    ]
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return f"{_tag('h2', table.title)}\n<div><table>\n{body}\n</table></div>"


def _figures(title: str, figures: Iterable[Plot]) -> list[str]:
    images = [
        f'<img alt="{escape(f"{plot.title}: {plot.y_label} by {plot.x_label}")}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(_svg(plot)).decode()}">'
        for plot in figures
    ]
    return [_tag("h2", title), *images] if images else []


def length_plots(results: dict[str, Result]) -> Iterator[Plot]:
    """The first paper's Figure 2."""
    for task, result in results.items():
        if result["group"] in ("downstream", "custom") and "by_length" in result:
            lines = {
                name: [
                    (span["words"], span["accuracy"])
                    for span in scores["by_length"]
                    if span["examples"] >= _FEWEST
                ]
                for name, scores in encoders(result).items()
            }
            if all(len(points) > 1 for points in lines.values()):
                yield Plot(task, "words in the sentence", "accuracy (%)", lines)


def training_plots(metrics: dict[str, Any]) -> Iterator[Plot]:
    """Loss curves, and the first paper's Figure 3."""
    history = [row | (row.get("downstream") or {}) for row in metrics.get("history", [])]
    tasks = {task: task for row in history for task in row.get("downstream") or {}}
    kept = next((row["epoch"] for row in history if row["step"] == metrics.get("best_step")), None)
    for title, unit, keys in [
        ("Loss", "loss", {"training": "training_loss", "validation": "validation_loss"}),
        ("Perplexity", "perplexity", {"validation": "validation_perplexity"}),
        ("Validation scores", "score (%)", _OWN_TASKS | tasks),
    ]:
        lines = {
            name: points
            for name, key in keys.items()
            if (points := [(row["epoch"], row[key]) for row in history if row.get(key) is not None])
        }
        if lines:
            yield Plot(title, "epoch", unit, lines, kept)


def _svg(plot: Plot) -> bytes:
    import matplotlib  # Here, since most callers draw nothing.
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        figure = Figure(figsize=(4.6, 3.1), layout="constrained")
        axes = figure.subplots()
        for name, points in plot.lines.items():
            axes.plot(*zip(*points, strict=True), marker="o", markersize=3, label=name)
        if plot.mark is not None:
            axes.axvline(plot.mark, color="grey", linestyle=":", label="kept checkpoint")
        axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
        drawing = io.BytesIO()
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return drawing.getvalue()
