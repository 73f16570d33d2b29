"""Train a sentence encoder or a classifier, or resume or continue a run.

The defaults below are those of --preset=small for drop and shuffle. Naming any of --epochs,
--max_steps and --max_minutes replaces all of the preset's limits.
"""

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.rules import rules
from fakesent_tf.core.settings import WITHOUT_FLAGS, Config


def define(values: flags.FlagValues) -> None:
    names = [name for name in rules(Config) if name not in WITHOUT_FLAGS]
    reading_last = sorted(names, key=lambda name: name in rules(ReadOptions))
    options.define_settings(values, Config, reading_last)


def run(values: flags.FlagValues) -> None:
    from fakesent_tf.training.request import Request

    request = Request(options.given(values, Config))
    from fakesent_tf.training import runner
    from fakesent_tf.training.report import report

    model, metrics = runner.run(request)
    if metrics:
        print(report(model, metrics, request.folder))
