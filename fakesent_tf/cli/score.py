"""Print each text's probability of being a real sentence, a tab, and the text."""

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.support.messages import one_line


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    chunks = options.input_chunks(values)
    with options.load_model(values) as model:
        for chunk in chunks:
            for probability, text in zip(model.score(chunk), chunk, strict=True):
                print(f"{probability:.6f}\t{one_line(text)}")
