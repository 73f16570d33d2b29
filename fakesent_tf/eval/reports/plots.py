"""The report's plots, as SVG. Internal."""

import io
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from fakesent_tf.eval.reports.score_tables import encoders
from fakesent_tf.eval.scoring.intervals import Result

_FEWEST = 20  # A length with fewer test sentences is mostly noise.
_OWN_TASKS = {"fake detection": "validation_accuracy", "neighbour": "validation_neighbor_accuracy"}
_STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9}


class Plot(NamedTuple):
    title: str
    x_label: str
    y_label: str
    lines: dict[str, list[tuple[Any, float]]]
    mark: float | None = None  # Where on the x axis the kept checkpoint is.


def by_length(results: dict[str, Result]) -> Iterator[Plot]:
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


def training(metrics: dict[str, Any]) -> Iterator[Plot]:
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


def svg(plot: Plot) -> bytes:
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
