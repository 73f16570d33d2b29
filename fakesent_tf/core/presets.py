"""From the settings that a user named to all the settings of a run."""

import dataclasses

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.messages import warn
from fakesent_tf.core.objective_table import OBJECTIVES, Row, Settings, those_that
from fakesent_tf.core.rules import checked
from fakesent_tf.core.settings import LIMITS, Config


def resolve(
    named: Settings, fixed: Settings | None = None, suggested: Settings | None = None
) -> Config:
    """Lays the user's settings over their preset, and over those that come from --init_from."""
    named = checked(Config, named)
    given = (suggested or {}) | named
    for name in set(Config(**given).row.not_inherited) - named.keys():
        given.pop(name, None)
    for name, value in (fixed or {}).items():
        if given.setdefault(name, value) != value:
            raise SettingsError(
                f"--{name}={given[name]} doesn't fit the model of --init_from, which has {value}. "
                f"Leave --{name} out."
            )
    config = Config(**_defaults(Config(**given), given) | given)
    _check_together(config, set(named))
    return config


def resumed(recorded: Config, named: Settings) -> Config:
    """Lays the user's settings over a run's own, since presets change between releases."""
    limits: Settings = dict.fromkeys(LIMITS) if named.keys() & LIMITS else {}
    of_this_command: Settings = {"overwrite": False, "replicas": None}
    return dataclasses.replace(recorded, **of_this_command | limits | named)


def warn_of_unused(config: Config, named: set[str]) -> None:
    decodes = "decoder_words" in config.row.settings
    learned, adapts = config.learns_vectors, bool(config.init_from)
    own = config.subwords and "--subwords is the size of the vocabulary"
    causes = {
        "gru": config.encoder == "bilstm" and not decodes and "--encoder=bilstm has no GRU",
        "train_vectors": learned and "with --word_vectors=none, all vectors are trained",
        "new_words": not adapts and (own or (learned and "--vocab_size caps learned words")),
        "vocab_size": (adapts and "--init_from keeps its vocabulary, and adds --new_words") or own,
        "expand_size": not config.expand_vectors and "there is no --expand_vectors",
        "data_dir": not config.eval_tasks and "there are no --eval_tasks",
        "id_column": config.pairs in (None, "none", "cut") and "--pairs names no file",
        "focus_words": config.corruption and "corruption= makes the fakes",
    } | dict.fromkeys(_foreign(config.row), f"--objective={config.objective} doesn't use it")
    for name in sorted(named):
        if cause := causes.get(name):
            warn(f"--{name} has no effect: {cause}.")


def _defaults(chosen: Config, given: Settings) -> Settings:
    presets = chosen.row.presets
    if chosen.preset not in presets:
        raise SettingsError(
            f"--objective={chosen.objective} has no {chosen.preset} preset. "
            f"Choose --preset={' or '.join(presets)}."
        )
    defaults: Settings = {"run_dir": default_run_dir(chosen.objective)}
    for preset in presets["small"], presets[chosen.preset]:
        defaults |= preset(given) if callable(preset) else preset
    defaults["dotless_i"] = chosen.is_turkic
    if given.get("subwords"):
        defaults.setdefault("word_vectors", "none")
    merged = defaults | given
    if merged.get("word_vectors") == "none":
        defaults |= {"mean_vectors": False, "vocab_size": 20_000}
    if merged.get("optimizer") == "sgd":
        defaults["learning_rate"] = 0.1
    if given.keys() & LIMITS:
        defaults |= dict.fromkeys(LIMITS)
    return defaults


def default_run_dir(objective: str) -> str:
    return f"runs/{objective}"


def _foreign(row: Row) -> set[str]:
    """The settings that belong to other objectives."""
    return {name for other in OBJECTIVES.values() for name in other.settings} - {*row.settings}


def _check_together(config: Config, named: set[str]) -> None:
    for name in sorted(named & _foreign(config.row)):
        if getattr(config, name) != getattr(Config, name):
            users = those_that(lambda row, name=name: name in row.settings)  # type: ignore[misc]
            raise SettingsError(
                f"--{name} has no meaning for --objective={config.objective}. "
                f"Leave it out, or choose {users}."
            )
    pretrained = not config.learns_vectors
    conflicts = {
        "--subwords makes new tokens, which have no --word_vectors. Leave one of them out.": (
            config.subwords and pretrained and not (config.is_student or config.init_from)
        ),
        "--expand_vectors adds whole words, so it doesn't go with --subwords.": (
            config.expand_vectors and config.subwords
        ),
        "--expand_vectors extends a learned vocabulary: add --word_vectors=none.": (
            config.expand_vectors and pretrained
        ),
        "--embedding_size is for learned vectors: add --word_vectors=none, or leave it out.": (
            "embedding_size" in named and pretrained and not config.row.projects
        ),
        "--word_scores needs to know what each fake changed, which corruption= doesn't tell.": (
            config.word_scores and config.corruption
        ),
        "--eval_tasks needs --data_dir, the folder that `fakesent download` fills.": (
            config.eval_tasks and not config.data_dir
        ),
        "--select_by=downstream needs tasks to select by: add --eval_tasks.": (
            config.select_by == "downstream" and not config.eval_tasks
        ),
    }
    for message, applies in conflicts.items():
        if applies:
            raise SettingsError(message)
