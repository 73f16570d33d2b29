"""Print each text's likeliest label, a tab, its probability, a tab, and the text.

Several labels, and their probabilities, are joined by |. Runners-up, an explanation and the reason
for abstaining stand before the text. With --output, write the input's own columns, and then
predicted_label, probability and familiarity.
"""

import itertools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.messages import one_line, say, silenced, warn
from fakesent_tf.inference.classifier import USUAL_FAMILIARITY, Abstention
from fakesent_tf.inference.prediction_columns import prediction_columns
from fakesent_tf.model import Model, classifier_of, info_of
from fakesent_tf.tables.records import read_table

_DRIFT_SHARE, _DRIFT_TEXTS = 0.15, 20  # Of texts like the validation rows, 5% are unfamiliar.


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_output(values)
    text = "Also give this many of the likeliest labels, each with its probability."
    flags.DEFINE_integer("top_k", None, text, 1, flag_values=values)
    text = (
        "Leave the label empty below this probability, or below a familiarity of 0.05, and say "
        "which it was. A second number, as in 0.7,0.01, is another threshold on familiarity."
    )
    flags.DEFINE_string("abstain", None, text, flag_values=values)
    text = "Also give the words that count most for and against the likeliest label."
    flags.DEFINE_bool("explain", False, text, flag_values=values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    least = None if values.abstain is None else Abstention.checked(values.abstain)
    tally: Counter[str] = Counter()

    def results(texts: list[str]) -> dict[str, list[Any]]:
        found = prediction_columns(classifier, texts, least, values.top_k or 0, values.explain)
        shares = [share for share in found.get("familiarity", ()) if share is not None]
        tally.update(texts=len(shares), drifted=sum(x < USUAL_FAMILIARITY for x in shares))
        tally.update(left=found["predicted_label"].count(None))
        return found

    with options.load_model(values) as model:
        classifier = classifier_of(model)
        use_trained_column(model, values)
        if values.output:
            with options.result_table(values) as table:
                # The empty chunk gives even a table with no rows its header.
                for records, texts in itertools.chain(table.chunks(), [([], [])]):
                    table.write(records, results(texts))
        else:
            hidden = {"familiarity"}
            if not model.multilabel:
                hidden |= {"top_label_1", "top_probability_1"}  # They would repeat the first two.
            for texts in options.input_chunks(values):
                shown = [column for name, column in results(texts).items() if name not in hidden]
                for *cells, text in zip(*shown, texts, strict=True):
                    print(line(cells, text))
    if values.output and tally["left"]:
        why = "The column `abstained` says why" if least else "They are blank"
        say(f"{tally['left']:,} row(s) got no label. {why}.")
    if tally["drifted"] >= max(_DRIFT_TEXTS, _DRIFT_SHARE * tally["texts"]):
        warn(
            f"{tally['drifted']:,} of {tally['texts']:,} texts are unfamiliar to this model, "
            "against 5% of its validation rows. If the input has drifted, label some and retrain."
        )


def line(cells: Iterable[Any], text: str) -> str:
    return "\t".join([*map(_printed, cells), one_line(text)])


def use_trained_column(model: Model, values: flags.FlagValues) -> None:
    """Reads a table's text from the column that the model was trained on, unless one is named.

    Where training found its column by itself, a table that lacks it is read in the same way.
    """
    info, path = info_of(model), options.required(values, "input")
    named = info.settings[0].text_column
    trained = named or info.findings[0].get("text_column")
    if values.text_column or not trained:
        return
    if path == "-" or not Path(path).expanduser().is_file():  # A pipe can be read only once.
        values["text_column"].value = named if values.format not in ("auto", "text") else None
        return
    with silenced():  # Any warning comes when the rows are read.
        table = read_table(path, options.reading(values))
    if table.format != "text" and len(table.columns) > 1 and (named or trained in table.columns):
        values["text_column"].value = trained


def _printed(value: Any) -> str:
    if isinstance(value, list):
        return "|".join(map(_printed, value))
    if isinstance(value, np.floating):
        return f"{value:.6f}"
    return "" if value is None else one_line(str(value))
