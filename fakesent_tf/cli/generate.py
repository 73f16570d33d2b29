"""Print the sentence that a skip-thought model expects after each text."""

from absl import flags

from fakesent_tf.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    chunks = options.input_chunks(values)
    with options.load_model(values) as model:
        for chunk in chunks:
            print(*model.generate(chunk), sep="\n")
