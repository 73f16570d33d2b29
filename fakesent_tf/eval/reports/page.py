"""One HTML file that needs no other file, no network and no script. Internal."""

import base64
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

from fakesent_tf.core import files
from fakesent_tf.eval.contenders import TWIN
from fakesent_tf.eval.reports import plots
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
    parts += _figures("Accuracy by sentence length", plots.by_length(results))
    for name, metrics in runs.items():
        parts += _figures(f"Training of {name}", plots.training(metrics))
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


def _figures(title: str, figures: Iterable[plots.Plot]) -> list[str]:
    images = [
        f'<img alt="{escape(f"{plot.title}: {plot.y_label} by {plot.x_label}")}" '
        f'src="data:image/svg+xml;base64,{base64.b64encode(plots.svg(plot)).decode()}">'
        for plot in figures
    ]
    return [_tag("h2", title), *images] if images else []
