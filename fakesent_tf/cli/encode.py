"""Write a vector for each line or record of a file, as a float32 .npy array."""

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.arrays import write_rows
from fakesent_tf.core.messages import say


def define(values: flags.FlagValues) -> None:
    options.define_model(values, dim=True)
    flags.DEFINE_string("output", None, "The .npy file to write.", flag_values=values)
    flags.DEFINE_bool("normalize", False, "Scale vectors to unit length.", flag_values=values)
    flags.DEFINE_enum(
        "precision",
        "float32",
        ["float32", "bfloat16"],
        "Of matrix products; bfloat16 is faster on hardware that has it.",
        flag_values=values,
    )
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    output = options.output_file(values)
    chunks = options.input_chunks(values)
    with options.load_model(values) as model:
        count = write_rows(output, (model.encode(chunk, values.normalize) for chunk in chunks))
    say(f"Wrote {count:,} vectors of {model.dim} floats to {output}.")
