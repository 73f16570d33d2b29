"""What a finished classifier tells its user."""

from pathlib import Path
from typing import Any

from fakesent_tf.classify.calibration import calibrate
from fakesent_tf.classify.split import FEWEST_ROWS
from fakesent_tf.model import Model, classifier_of
from fakesent_tf.training.outcome import Outcome, near_chance

_WIDTH = 22  # Of a column.
_NAMES = {"accuracy": "accuracy", "micro_f1": "micro-F1", "macro_f1": "macro-F1"}


def scores(metrics: dict[str, Any]) -> list[str]:
    source, name = metrics.get("labelled_by"), _NAMES[_main_metric(metrics)]
    lines = (
        [f"The rows that had no labels are model-labelled, by {source['teacher']}."]
        if source
        else []
    )
    if source and source["validation"]:
        name = "agreement"
        lines.append(
            "So these figures show agreement with that teacher, which is not accuracy. To measure "
            f"accuracy, give {FEWEST_ROWS} or more rows their true labels."
        )
    rows = metrics.get("validation_rows", metrics["corpus"]["validation"])
    lines += [
        f"On {rows:,} validation rows, with 95% intervals:",
        _row(["", name, "macro-F1"]),
        *(_scores_row(name, result) for name, result in metrics["comparison"].items()),
        "Those rows also tuned all of these, so a test set may score a little lower.",
    ]
    if (error := metrics.get("validation_calibration_error")) is not None:
        lines.append(f"Expected calibration error: {error:.3f}.")
    if rows := metrics.get("abstention"):
        lines += [
            "",
            "`predict --abstain=PROBABILITY,FAMILIARITY` leaves texts below either for a person:",
            _row(["", "of all the rows", "of the mistakes", f"{name} of the rest"]),
            *map(_abstention_row, rows),
            "A threshold on familiarity is mainly for off-topic text, which these rows may lack.",
        ]
    return lines


def at_chance(metrics: dict[str, Any]) -> list[str]:
    score, guess = (metrics[f"validation_{x}"] for x in (_main_metric(metrics), "commonest_class"))
    if not near_chance(
        score, guess, metrics.get("validation_rows") or metrics["heldout_sentences"]
    ):
        return []
    return [
        f"The classifier can't be told from always naming the commonest class ({guess:.1f}%). "
        "Check --text_column and --label_column, or add labelled rows."
    ]


def predictions(model: Model, texts: list[str]) -> list[str]:
    lines = ["Validation rows, with their predicted labels and probabilities:"]
    results = classifier_of(model).predict(texts)
    for text, row, labels in zip(texts, results.probabilities, results.labels(), strict=True):
        found = ", ".join(f"{model.classes[n]}  {row[n]:.2f}" for n in labels)
        lines.append(f"  {found or '(none)'}  {text}")
    return [*lines, ""]


def _main_metric(metrics: dict[str, Any]) -> str:
    return "micro_f1" if "validation_micro_f1" in metrics else "accuracy"


def _abstention_row(row: dict[str, float]) -> str:
    flag = "--abstain={probability:g},{familiarity:g}".format(**row)
    shares = (f"{row[name]:.0f}%" for name in ("rows_left", "mistakes_left"))
    return _row([flag, *shares, f"{row['score']:.1f}"])


def _scores_row(name: str, result: dict[str, Any]) -> str:
    cells = [name]
    for metric, (low, high) in result["intervals"].items():
        cells.append(f"{result[metric]:.1f} [{low:.1f}, {high:.1f}]")
    if rows := result.get("fitted_rows"):
        cells.append(f"fitted to only {rows:,} rows")
    elif lead := next(iter(result.get("differences", {}).values()), None):
        noise = "within noise" if lead["within_noise"] else "beyond noise"
        side = "behind" if lead["difference"] < 0 else "ahead"
        cells.append(f"the model is {abs(lead['difference']):.1f} {side}, {noise}")
    return _row(cells)


def _row(cells: list[str]) -> str:
    return "  " + "".join(cell.ljust(_WIDTH) for cell in cells).rstrip()


class ClassifierOutcome(Outcome):
    def finish(self, folder: Path) -> dict[str, Any]:
        return calibrate(self.network, folder)

    def scores(self, metrics: dict[str, Any]) -> list[str]:
        return scores(metrics)

    def examples(self, model: Model, texts: list[str]) -> list[str]:
        return predictions(model, texts)

    def at_chance(self, metrics: dict[str, Any]) -> list[str]:
        return at_chance(metrics)
