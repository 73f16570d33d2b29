"""Print each text's likeliest label, a tab, its probability, a tab, and the text.

Several labels, and their probabilities, are joined by |. Runners-up and an explanation stand before
the text. With --output, write the input's own columns, and then predicted_label, probability and
familiarity.
"""

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.messages import one_line, say, warn

if TYPE_CHECKING:
    from fakesent_tf.inference.classifier import Cuts
    from fakesent_tf.model import Model


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_output(values)
    text = "Also give this many of the likeliest labels, each with its probability."
    flags.DEFINE_integer("top_k", None, text, 1, flag_values=values)
    text = (
        "Leave the label empty below this probability, or below a familiarity of 0.05. "
        "A second number, as in 0.7,0.01, is another cut on familiarity."
    )
    flags.DEFINE_string("abstain", None, text, flag_values=values)
    text = "Also give the words that count most for and against the likeliest label."
    flags.DEFINE_bool("explain", False, text, flag_values=values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    from fakesent_tf.inference.classifier import Cuts

    cuts = None if values.abstain is None else Cuts.checked(values.abstain)
    if values.output:
        _write(values, cuts)
    else:
        _print(values, cuts)


def line(cells: Iterable[Any], text: str) -> str:
    return "\t".join([*map(_printed, cells), one_line(text)])


def check_columns(model: "Model", values: flags.FlagValues) -> None:
    """A table's text is found by itself only if it is one column."""
    from fakesent_tf.model import info_of

    trained = info_of(model).settings[0].text_column
    if trained and "," in trained and not values.text_column:
        warn(
            f"The model was trained with --text_column={trained}. If the input has those columns, "
            "add that flag, or only one of them is read."
        )


def _write(values: flags.FlagValues, cuts: "Cuts | None") -> None:
    from fakesent_tf.inference.prediction_columns import without_blanks

    table, left = options.result_table(values), 0
    with options.load_model(values) as model, table:
        check_columns(model, values)
        # The empty chunk gives even a table with no rows its header.
        for records, texts in itertools.chain(table.chunks(), [([], [])]):
            results = without_blanks(_results(model, texts, values, cuts), texts)
            table.write(records, results)
            left += results["predicted_label"].count(None)
    if left:
        say(f"{left:,} row(s) got no label: they are blank{', or below a cut' if cuts else ''}.")


def _print(values: flags.FlagValues, cuts: "Cuts | None") -> None:
    chunks = options.input_chunks(values)
    with options.load_model(values) as model:
        check_columns(model, values)
        hidden = {"familiarity"}
        if not model.multilabel:
            hidden |= {"top_label_1", "top_probability_1"}  # They would repeat the first two.
        for texts in chunks:
            results = _results(model, texts, values, cuts)
            shown = [column for name, column in results.items() if name not in hidden]
            for *cells, text in zip(*shown, texts, strict=True):
                print(line(cells, text))


def _results(
    model: "Model", texts: list[str], values: flags.FlagValues, cuts: "Cuts | None"
) -> dict[str, list[Any]]:
    from fakesent_tf.inference.prediction_columns import prediction_columns
    from fakesent_tf.model import classifier_of

    return prediction_columns(classifier_of(model), texts, cuts, values.top_k or 0, values.explain)


def _printed(value: Any) -> str:
    import numpy as np

    if isinstance(value, list):
        return "|".join(map(_printed, value))
    if isinstance(value, np.floating):
        return f"{value:.6f}"
    return "" if value is None else one_line(str(value))
