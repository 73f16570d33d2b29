"""Flags that several commands share."""

import itertools
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.messages import Progress
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.rules import checked, rules
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.model_file import split_paths
from fakesent_tf.core.storage.outputs import checked_output

if TYPE_CHECKING:
    from fakesent_tf.model import Model
    from fakesent_tf.tables.result_table import ResultTable

_CORPUS_ONLY = ("layout", "language")  # An input is never split, since row N must stay row N.


def define_settings(values: flags.FlagValues, settings_class: Any, names: Iterable[str]) -> None:
    """Flags for fields of a settings class, or of an instance, whose values the help then shows.

    They default to None, which leaves presets in force.
    """
    for name in names:
        rule, default = rules(settings_class)[name], getattr(settings_class, name)
        text = f"{rule.help} One of {', '.join(rule.choices)}." if rule.choices else rule.help
        if default not in (None, "", ()) and "Default:" not in text:
            text += f" Default: {str(default).lower() if rule.kind is bool else default}."
        define: Any = {
            bool: flags.DEFINE_bool,
            int: flags.DEFINE_integer,
            float: flags.DEFINE_float,
            str: flags.DEFINE_string,
            tuple: flags.DEFINE_multi_string,
        }[rule.kind]
        define(name, None, text, flag_values=values)


def given(values: flags.FlagValues, settings_class: Any) -> dict[str, Any]:
    """The settings that the user named, checked."""
    names = [name for name in rules(settings_class) if name in values]
    return checked(settings_class, {name: values[name].value for name in names})


def required(values: flags.FlagValues, name: str) -> Any:
    if not values[name].value:
        raise SettingsError(f"--{name} is missing. {values[name].help}")
    return values[name].value


def define_reading(values: flags.FlagValues) -> None:
    names = [name for name in rules(ReadOptions) if name not in _CORPUS_ONLY]
    define_settings(values, ReadOptions, names)


def reading(values: flags.FlagValues) -> ReadOptions:
    return ReadOptions(**given(values, ReadOptions))


def define_input(values: flags.FlagValues) -> None:
    text = "A file with a text on each line or record, or - for standard input."
    flags.DEFINE_string("input", None, text, flag_values=values)
    define_reading(values)


def input_chunks(values: flags.FlagValues) -> Iterator[list[str]]:
    """The texts of --input in lists, with progress. The file is opened, and so checked, at once."""
    from fakesent_tf.core.arrays import chunked
    from fakesent_tf.tables.reading import read_rows

    def counted(chunks: Iterator[list[str]]) -> Iterator[list[str]]:
        count = 0
        for chunk in chunks:
            yield chunk
            count += len(chunk)
            progress.show(f"{count:,} rows")

    progress = Progress(in_place=False)  # Results may be going to the same terminal.
    return counted(chunked(read_rows(required(values, "input"), reading(values))))


def input_texts(values: flags.FlagValues) -> Iterator[str]:
    return itertools.chain.from_iterable(input_chunks(values))


def output_file(values: flags.FlagValues) -> Path:
    """--output, once it is known to be writable and to replace nothing that it shouldn't."""
    models = split_paths(required(values, "model")) if "model" in values else []
    models += [path / layout.MODEL for path in models]
    others = [values[name].value for name in ("ca_file",) if name in values]
    return checked_output(required(values, "output"), [required(values, "input"), *models, *others])


def define_output(values: flags.FlagValues) -> None:
    text = (
        "A table to write, with the input's columns and then the results: "
        ".csv, .tsv, .jsonl, .parquet or .xlsx."
    )
    flags.DEFINE_string("output", None, text, flag_values=values)


def result_table(values: flags.FlagValues, first: Collection[str] = ()) -> "ResultTable":
    """The table from --input to --output. Both are checked at once, so call this before a model."""
    from fakesent_tf.tables.result_table import ResultTable
    from fakesent_tf.tables.table_writers import writer_for

    writer = writer_for(required(values, "output"))
    target = output_file(values)
    return ResultTable(required(values, "input"), reading(values), target, writer, first)


def define_model(values: flags.FlagValues, dim: bool = False) -> None:
    text = "A run folder, a light folder or a .keras file. Several, as in a,b, are concatenated."
    flags.DEFINE_string("model", None, text, flag_values=values)
    if dim:
        text = "Keep only the first numbers of each vector."
        flags.DEFINE_integer("dim", None, text, 1, flag_values=values)


def load_model(values: flags.FlagValues) -> AbstractContextManager["Model"]:
    """The model, whose warnings count all the texts of the block."""
    from fakesent_tf.model import loaded_for_one_job

    named: dict[str, Any] = {n: values[n].value for n in ("precision", "dim") if n in values}
    return loaded_for_one_job(required(values, "model"), **named)
