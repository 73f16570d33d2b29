"""What a finished classifier tells its user."""

from typing import Any

from fakesent_tf.model import Model

_WIDTH = 22  # Of a column.


def scores(metrics: dict[str, Any]) -> list[str]:
    return [
        f"On {metrics['corpus']['validation']:,} validation rows, with 95% intervals:",
        _row(["", "accuracy", "macro-F1"]),
        *(_scores_row(name, result) for name, result in metrics["comparison"].items()),
        "Those rows also tuned all of these, so a test set may score a little lower.",
        f"Expected calibration error: {metrics['validation_calibration_error']:.3f}.",
        *(
            "  Predictions of {threshold} or more are {share:.0f}% of the rows, and "
            "{accuracy:.1f}% of them are right.".format(**row)
            for row in metrics["confidence"]
        ),
    ]


def predictions(model: Model, texts: list[str]) -> list[str]:
    lines = ["Validation rows, with their predicted labels and probabilities:"]
    for text, chances in zip(texts, model.predict_proba(texts), strict=True):
        lines.append(f"  {model.classes[chances.argmax()]}  {chances.max():.2f}  {text}")
    return [*lines, ""]


def _scores_row(name: str, result: dict[str, Any]) -> str:
    cells = [name]
    for metric, (low, high) in result["intervals"].items():
        cells.append(f"{result[metric]:.1f} [{low:.1f}, {high:.1f}]")
    if rows := result.get("fitted_rows"):
        cells.append(f"not comparable: fitted to only {rows:,} rows")
    elif lead := result.get("differences", {}).get("accuracy"):
        noise = "within noise" if lead["within_noise"] else "beyond noise"
        side = "behind" if lead["difference"] < 0 else "ahead"
        cells.append(f"the model is {abs(lead['difference']):.1f} {side}, {noise}")
    return _row(cells)


def _row(cells: list[str]) -> str:
    return "  " + "".join(cell.ljust(_WIDTH) for cell in cells).rstrip()
