"""Fetch SentEval's downstream and probing data.

Files are checked against pinned hashes, and those already in place are kept.
"""

from absl import flags


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("data_dir", "senteval", "The folder to fill.", flag_values=values)


def run(values: flags.FlagValues) -> None:
    from fakesent_tf.eval.tasks.sources import download

    download(values.data_dir)
    print(values.data_dir)
