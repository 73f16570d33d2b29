"""A classifier's results for some texts, as the columns of a table."""

from typing import Any

import numpy as np

from fakesent_tf.inference.classifier import Classifier, Cuts, is_blank
from fakesent_tf.inference.explanation import USUAL_WORDS, explain

Results = dict[str, list[Any]]  # A value for each text, by the name of its column.


def prediction_columns(
    classifier: Classifier, texts: list[str], cuts: Cuts | None, top_k: int, explains: bool
) -> Results:
    """A cut text's label is None. A multi-label model's labels and probabilities are lists."""
    judged, classes = classifier.judge(texts), classifier.classes
    chances, chosen = judged.probabilities, classifier.choose(texts, judged, cuts)
    ranks = np.argsort(-chances, axis=1, kind="stable")
    ranked = np.take_along_axis(chances, ranks, axis=1)
    results: Results = {}
    if classifier.multilabel:
        results["predicted_label"] = [some and [classes[n] for n in some] for some in chosen]
        results["probability"] = [
            x and list(row[x]) for row, x in zip(chances, chosen, strict=True)
        ]
    else:
        results["predicted_label"] = [classes[some[0]] if some else None for some in chosen]
        results["probability"] = list(ranked[:, 0])
    if judged.familiarity is not None:
        results["familiarity"] = list(judged.familiarity)
    for rank in range(min(top_k, len(classes))):
        results[f"top_label_{rank + 1}"] = [classes[n] for n in ranks[:, rank]]
        results[f"top_probability_{rank + 1}"] = list(ranked[:, rank])
    if explains:
        results["explanation"] = [
            ", ".join(f"{word.text} ({word.score:+.1f})" for word in words)
            for words in explain(classifier, texts, USUAL_WORDS)
        ]
    return results


def without_blanks(results: Results, texts: list[str]) -> Results:
    """A blank text has no results at all."""
    blanks = is_blank(texts)
    return {
        name: [None if blank else value for value, blank in zip(column, blanks, strict=True)]
        for name, column in results.items()
    }
