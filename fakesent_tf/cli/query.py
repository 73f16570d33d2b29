"""Send each line or record of a file to a gRPC server, and print or save its answers.

A vector is printed as tab-separated numbers. Scores and labels are printed as `score` and `predict`
print them. --signature=classes takes no input, and prints a classifier's classes, one a line.
"""

from contextlib import closing

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.cli.predict import line
from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.messages import one_line, say
from fakesent_tf.core.rules import rules
from fakesent_tf.serving.client_options import ClientOptions


def define(values: flags.FlagValues) -> None:
    options.define_settings(values, ClientOptions, rules(ClientOptions))
    text = (
        "serving_default for vectors, predict for labels, classes for the list of labels, "
        "familiarity, or score for chances of being real."
    )
    flags.DEFINE_string("signature", "serving_default", text, flag_values=values)
    text = "A .npy file to write instead of printing, with a row for each line or record."
    flags.DEFINE_string("output", None, text, flag_values=values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    settings = ClientOptions(**options.given(values, ClientOptions))
    if values.signature == "classes":
        _print_classes(settings, values)
        return
    output = options.output_file(values) if values.output else None
    chunks = options.input_chunks(values)

    from fakesent_tf.core.arrays import write_rows
    from fakesent_tf.serving.connection import Connection
    from fakesent_tf.serving.streaming import answers, likeliest_first

    with closing(Connection(settings)) as connection:
        answered = answers(connection, chunks, values.signature)
        if output:
            count = write_rows(output, (outputs["numbers"] for _, outputs in answered))
            say(f"Wrote {count:,} rows to {output}.")
            return
        for chunk, outputs in answered:
            for place, (text, row) in enumerate(zip(chunk, outputs["numbers"], strict=True)):
                if "labels" in outputs and outputs["labels"].ndim == 2:
                    names = outputs["labels"][place]
                    some = likeliest_first(names, row)
                    print(line([[names[n].decode() for n in some], list(row[some])], text))
                elif "labels" in outputs:
                    print(line([outputs["labels"][place].decode(), row.max()], text))
                elif row.ndim:
                    print("\t".join(map(str, row)))
                else:
                    print(f"{row:.6f}\t{one_line(text)}")


def _print_classes(settings: ClientOptions, values: flags.FlagValues) -> None:
    if values.input or values.output:
        raise SettingsError("--signature=classes only prints. Leave out --input and --output.")

    from fakesent_tf.serving.connection import Connection

    with closing(Connection(settings)) as connection:
        for name in connection.classes():
            print(one_line(name))
