"""Finds the command, parses its flags, and turns a user's mistake into a short message."""

import atexit
import difflib
import errno
import gc
import importlib
import os
import signal
import sys
import textwrap
from collections.abc import Sequence
from types import ModuleType

from absl import app, flags

import fakesent_tf
from fakesent_tf.cli.quiet import hide_start_up_noise
from fakesent_tf.core.errors import FakesentError, SettingsError
from fakesent_tf.core.install import naming_the_full_install
from fakesent_tf.core.messages import on_standard_error, say, warn

COMMANDS = (
    *("train", "preview", "predict", "review", "encode", "score", "index", "search", "duplicates"),
    *("generate", "eval", "download", "export", "serve", "query"),
)
_HELP = {"-h", "--help", "-help", "--helpfull", "--helpshort"}
_INDENT = 24


def main() -> None:
    # TensorFlow makes millions of objects that last, which Python needn't keep searching.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Each command has flags of its own, so absl's global ones get no arguments.
    app.run(lambda _: execute(sys.argv[1:]), argv=sys.argv[:1])


@on_standard_error()
def execute(arguments: Sequence[str]) -> int:
    """Returns the exit status."""
    try:
        _dispatch(list(arguments))
        sys.stdout.flush()
    except FakesentError as error:
        say(f"Error: {error}")
        return 2 if isinstance(error, SettingsError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # As after `| head`.
        _abandon_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        say(f"Error: Can't write the results: {error.strerror}. Free some space for them.")
        _abandon_output()
        return 1
    return 0


def _abandon_output() -> None:
    """Python must not try to flush the rest."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(arguments: list[str]) -> None:
    named = bool(arguments) and not arguments[0].startswith("-")
    name = arguments.pop(0) if named else "train"
    if name == "help" or (not named and arguments and _HELP.issuperset(arguments)):
        print(_overview())
        return
    if arguments == ["--version"]:
        print(fakesent_tf.__version__)
        return
    if name not in COMMANDS:
        raise SettingsError(f"{name!r} is not a command. They are: {', '.join(COMMANDS)}.")
    command, values = _module(name), flags.FlagValues()
    command.define(values)
    _parse(name, values, [argument for argument in arguments if argument not in _HELP])
    if _HELP.intersection(arguments):
        print(_command_help(name, values))
        return
    hide_start_up_noise()
    if hasattr(sys.stdout, "reconfigure"):  # Users' text must not depend on the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    with naming_the_full_install(f"`{name}`"):
        command.run(values)


def _parse(name: str, values: flags.FlagValues, arguments: list[str]) -> None:
    see_help = f"`fakesent {name} --help` lists the flags."
    try:
        extra = values([name, *arguments])[1:]
    except flags.UnrecognizedFlagError as error:
        close = difflib.get_close_matches(error.flagname, list(values), n=1)
        advice = f"Did you mean --{close[0]}?" if close else see_help
        raise SettingsError(f"`{name}` has no flag --{error.flagname}. {advice}") from error
    except flags.Error as error:
        raise SettingsError(f"{str(error).rstrip('.')}. {see_help}") from error
    if extra:
        raise SettingsError(
            f"{extra[0]!r} belongs to no flag. Write flags as --name=value after the command, "
            "and put quotes round a glob or a value with spaces."
        )
    for flag in (values[key] for key in values):
        if flag.present > 1 and not isinstance(flag, flags.MultiFlag):
            advice = " To concatenate models, write --model=a,b." if flag.name == "model" else ""
            warn(f"--{flag.name} is repeated, and only the last counts: {flag.value}.{advice}")


def _module(name: str) -> ModuleType:
    return importlib.import_module(f"fakesent_tf.cli.{name}")


def _overview() -> str:
    rows = [f"  {name:12}{str(_module(name).__doc__).splitlines()[0]}" for name in COMMANDS]
    ending = "The default is train. `fakesent COMMAND --help` lists a command's flags."
    return "\n".join(["Usage: fakesent [COMMAND] --flags", "", *rows, "", ending])


def _command_help(name: str, values: flags.FlagValues) -> str:
    command = _module(name)
    sections = getattr(command, "help_sections", lambda values: {"Flags": values})(values)
    lines = [f"Usage: fakesent {name} --flags", "", str(command.__doc__).strip()]
    for heading, section in sections.items():
        lines += ["", f"{heading}:", *(_flag_help(section[key]) for key in section)]
    return "\n".join([*lines, "", "--flagfile=FILE reads more flags from a file, one a line."])


def _flag_help(flag: flags.Flag) -> str:
    text = flag.help.replace(
        ";\n    repeat this option to specify a list of values", " Repeatable."
    )
    if flag.default not in (None, []):
        text += f" Default: {str(flag.default).lower() if flag.boolean else flag.default}."
    label = f"  --{'[no]' if flag.boolean else ''}{flag.name} ".ljust(_INDENT)
    return textwrap.fill(
        text, 100, initial_indent=label, subsequent_indent=" " * _INDENT, break_on_hyphens=False
    )
