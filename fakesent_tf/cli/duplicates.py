"""Print groups of near-identical rows: the group's number, the row's, and the text.

Rows are counted from 1, without any header. Each row of a group is near to the group's first.
"""

import itertools

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.messages import one_line, say
from fakesent_tf.core.settings import NEAR
from fakesent_tf.model import load


def define(values: flags.FlagValues) -> None:
    options.define_model(values, dim=True)
    text = "The least cosine of two rows that say the same."
    flags.DEFINE_float("threshold", NEAR, text, flag_values=values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    streamed, remembered = itertools.tee(options.input_texts(values))
    # Pairs of texts are compared one at a time, so a Keras model is worth tracing.
    model = load(options.required(values, "model"), dim=values.dim)
    groups = model.duplicates(streamed, values.threshold)
    texts = list(remembered)
    for number, rows in enumerate(groups, 1):
        for row in rows:
            print(f"{number}\t{row + 1}\t{one_line(texts[row])}")
    repeats = sum(map(len, groups)) - len(groups)
    say(f"{repeats:,} of {len(texts):,} rows repeat an earlier one, in {len(groups):,} group(s).")
