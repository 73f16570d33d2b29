"""Show the corpus's sentences as training reads them, one a line.

With --objective, each is followed by a tab and a fake of it, the next sentence or its label.
"""

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.objective_table import OBJECTIVES
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.rules import rules
from fakesent_tf.core.settings import Config


def define(values: flags.FlagValues) -> None:
    options.define_settings(values, Config, ["corpus"])
    flags.DEFINE_enum(
        "objective", None, list(OBJECTIVES), "Whose examples to show.", flag_values=values
    )
    flags.DEFINE_integer("limit", 20, "Sentences to show; 0 for all.", 0, flag_values=values)
    names = ["seed", "focus_words", "label_column", "label_separator", *rules(ReadOptions)]
    options.define_settings(values, Config, names)


def run(values: flags.FlagValues) -> None:
    from fakesent_tf.training.previews import preview

    for row in preview(limit=values.limit, **options.given(values, Config)):
        print(*row, sep="\t")
