"""Train a sentence encoder or a classifier, or resume or continue a run.

Add --objective, and --preset, to --help to see their own flags and defaults. Naming any of
--epochs, --max_steps and --max_minutes replaces all of the preset's limits.
"""

import dataclasses

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.objective_table import OBJECTIVES
from fakesent_tf.core.presets import resolve
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.rules import rules
from fakesent_tf.core.settings import WITHOUT_FLAGS, Config

_FLAGS = [name for name in rules(Config) if name not in WITHOUT_FLAGS]
_USUAL = (
    *("objective", "corpus", "text_column", "label_column", "validation", "teacher", "run_dir"),
    *("preset", "max_minutes", "overwrite"),
)


def define(values: flags.FlagValues) -> None:
    options.define_settings(values, Config, _FLAGS)


def help_sections(values: flags.FlagValues) -> dict[str, flags.FlagValues]:
    """By heading, the flags of the objective that `values` name, with its own defaults."""
    given = options.given(values, Config)
    config = resolve({n: given[n] for n in ("objective", "preset", "word_vectors") if n in given})
    special = {name for row in OBJECTIVES.values() for name in row.settings}
    own = [name for name in _FLAGS if name in config.row.settings or name not in special]
    rest = [name for name in own if name not in _USUAL]
    groups = {
        f"The usual flags of --objective={config.objective}": [n for n in _USUAL if n in own],
        "The model and its training": [name for name in rest if name not in rules(ReadOptions)],
        "Reading the corpus": [name for name in rest if name in rules(ReadOptions)],
    }
    sections = {heading: flags.FlagValues() for heading in groups}
    defaults = dataclasses.replace(config, objective=Config.objective, preset=Config.preset)
    for heading, names in groups.items():
        options.define_settings(sections[heading], defaults, names)
    return sections


def run(values: flags.FlagValues) -> None:
    from fakesent_tf.training.request import Request

    request = Request(options.given(values, Config))
    from fakesent_tf.training import runner
    from fakesent_tf.training.report import report

    model, metrics = runner.run(request)
    if metrics:
        print(report(model, metrics, request.folder))
