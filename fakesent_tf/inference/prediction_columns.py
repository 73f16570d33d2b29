"""A classifier's results for some texts, as the columns of a table."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fakesent_tf.inference.classifier import Abstention, Classifier, is_blank
from fakesent_tf.inference.explanation import USUAL_WORDS, explain

Results = dict[str, list[Any]]  # A value for each text, by the name of its column.


def prediction_columns(
    classifier: Classifier, texts: list[str], least: Abstention | None, top_k: int, explains: bool
) -> Results:
    """A blank text has no results. With `least`, "abstained" says why a text has no label.

    A multi-label model's labels and probabilities are lists.
    """
    found, classes = classifier.predict(texts), classifier.classes
    probabilities, chosen = found.probabilities, found.labels()
    ranks = np.argsort(-probabilities, axis=1, kind="stable")
    ranked = np.take_along_axis(probabilities, ranks, axis=1)
    results: Results = {}
    if classifier.multilabel:
        results["predicted_label"] = [[classes[n] for n in some] for some in chosen]
        rows = zip(probabilities, chosen, strict=True)
        results["probability"] = [list(row[some]) for row, some in rows]
    else:
        results["predicted_label"] = [classes[some[0]] for some in chosen]
        results["probability"] = list(ranked[:, 0])
    if found.familiarity is not None:
        results["familiarity"] = list(found.familiarity)
    for rank in range(min(top_k, len(classes))):
        results[f"top_label_{rank + 1}"] = [classes[n] for n in ranks[:, rank]]
        results[f"top_probability_{rank + 1}"] = list(ranked[:, rank])
    if explains:
        results["explanation"] = [
            ", ".join(f"{word.text} ({word.score:+.1f})" for word in words)
            for words in explain(classifier, texts, USUAL_WORDS)
        ]
    blanks = is_blank(texts)
    results = {name: _without(column, blanks) for name, column in results.items()}
    if least:
        reasons = found.reasons_to_abstain(texts, least)
        for name in ["predicted_label", *["probability"] * classifier.multilabel]:
            results[name] = _without(results[name], reasons)
        results["abstained"] = reasons
    return results


def _without(column: list[Any], is_left: Iterable[Any]) -> list[Any]:
    return [None if left else value for value, left in zip(column, is_left, strict=True)]
