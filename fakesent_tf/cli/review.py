"""List the rows of a table whose label is probably wrong, and those worth labelling next.

--output gets each one's number from 1, its own columns, and then predicted_label, probability and
reason. The likeliest mistakes are first. Any unlabelled rows follow them.
"""

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.cli.predict import use_trained_column
from fakesent_tf.core.messages import say
from fakesent_tf.core.settings import Config
from fakesent_tf.model import classifier_of
from fakesent_tf.tables.labels import Columns


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_output(values)
    options.define_settings(values, Config, ["label_column", "label_separator"])
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    with options.load_model(values) as model:
        classifier = classifier_of(model, "review")
        use_trained_column(model, values)
        settings = classifier.info.settings[0]
        separator = values.label_separator or settings.label_separator
        reading = options.reading(values)
        columns = Columns(reading, values.label_column, None, separator, model.multilabel)
        with options.result_table(values, first=["row"]) as table:
            records, rows = table.labelled(columns, model.classes)

            from fakesent_tf.classify.review import WRONG, review

            found = review(classifier, rows, {})
            names = "predicted_label", "probability", "reason"
            results = {name: [getattr(row, name) for row in found] for name in names}
            numbers = {"row": [row.index + 1 for row in found]}
            table.write([records[row.index] for row in found], numbers | results)
    wrong = sum(row.reason == WRONG for row in found)
    say(f"{wrong:,} have a doubtful label, and {len(found) - wrong:,} are worth labelling next.")
