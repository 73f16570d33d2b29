"""Send each line or record of a file to a gRPC server, and print or save its answers.

A vector is printed as tab-separated numbers. Scores and labels are printed as `score` and `predict`
print them. --signature=classes takes no input, and prints a classifier's classes, one a line.
"""

from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np
from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.cli.predict import line
from fakesent_tf.core.arrays import write_rows
from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.messages import one_line, say
from fakesent_tf.core.rules import rules
from fakesent_tf.serving.client_options import ClientOptions

if TYPE_CHECKING:
    from fakesent_tf.serving.connection import Answer, Connection


def define(values: flags.FlagValues) -> None:
    options.define_settings(values, ClientOptions, rules(ClientOptions))
    names = ["serving_default", "predict", "classes", "familiarity", "score"]
    text = "Vectors, labels, the list of labels, familiarity, or the probability of being real."
    flags.DEFINE_enum("signature", names[0], names, text, flag_values=values)
    text = "A .npy file to write instead of printing, with a row for each line or record."
    flags.DEFINE_string("output", None, text, flag_values=values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    settings = ClientOptions(**options.given(values, ClientOptions))
    if values.signature == "classes":
        if values.input or values.output:
            raise SettingsError("--signature=classes only prints. Leave out --input and --output.")
        with _connect(settings) as connection:
            print(*map(one_line, connection.classes()), sep="\n")
        return
    output = options.output_file(values) if values.output else None
    if output and output.suffix.lower() not in ("", ".npy"):
        raise SettingsError(f"`query` writes a NumPy array, so name a .npy file, not {output}.")
    chunks = options.input_chunks(values)
    with _connect(settings) as connection:
        answered = connection.answers(chunks, values.signature)
        if output:
            rows = (np.array([answer.numbers for answer in answers]) for _, answers in answered)
            say(f"Wrote {write_rows(output, rows):,} rows to {output}.")
        else:
            for chunk, answers in answered:
                print(*map(_line, answers, chunk), sep="\n")


def _connect(settings: ClientOptions) -> "closing[Connection]":
    from fakesent_tf.serving.connection import Connection  # It needs the serving extra.

    return closing(Connection(settings))


def _line(answer: "Answer", text: str) -> str:
    if answer.labels is not None:
        chosen = answer.chosen() if text.strip() else []
        return line([[label for label, _ in chosen], [number for _, number in chosen]], text)
    if answer.numbers.ndim:
        return "\t".join(map(str, answer.numbers))
    return f"{answer.numbers:.6f}\t{one_line(text)}"
