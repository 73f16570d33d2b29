"""Print each text's probability of being undamaged, a tab, and the text.

It finds garbled, shuffled and cut-off text, and markup. It doesn't find fluent boilerplate.
"""

import dataclasses
import json
import os
import sys
from typing import Any

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.messages import one_line
from fakesent_tf.inference.words import DOUBTFUL, Word
from fakesent_tf.model import Model

_RED_AND_UNDERLINED, _PLAIN = "\x1b[4;31m", "\x1b[0m"


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    options.define_input(values)
    options.define_output(values)
    text = "Also give the doubtful words, which score under 0.5. A terminal shows them marked."
    flags.DEFINE_bool("words", False, text, flag_values=values)


def run(values: flags.FlagValues) -> None:
    if values.output is None:
        _print(values)
    else:
        _write(values)


def _print(values: flags.FlagValues) -> None:
    chunks = options.input_chunks(values)
    marks = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    with options.load_model(values) as model:
        for chunk in chunks:
            lines = [*map(one_line, chunk)]
            if values.words:
                lines = [*map(_marked if marks else _listed, lines, _doubtful(model, chunk))]
            for probability, line in zip(model.score(chunk), lines, strict=True):
                print(f"{probability:.6f}\t{line}")


def _write(values: flags.FlagValues) -> None:
    table = options.result_table(values)
    with options.load_model(values) as model, table:
        for records, texts in table.chunks():
            results: dict[str, Any] = {"probability": model.score(texts)}
            if values.words:
                results["words"] = [[*map(_record, row)] for row in _doubtful(model, texts)]
            table.write(records, results)


def _doubtful(model: Model, texts: list[str]) -> list[list[Word]]:
    return [[word for word in row if word.score < DOUBTFUL] for row in model.score_words(texts)]


def _record(word: Word) -> dict[str, Any]:
    return dataclasses.asdict(word) | {"score": round(word.score, 6)}


def _marked(line: str, words: list[Word]) -> str:
    parts: list[str] = []
    done = 0
    for word in words:
        parts += line[done : word.start], _RED_AND_UNDERLINED, line[word.start : word.end], _PLAIN
        done = word.end
    return "".join(parts) + line[done:]


def _listed(line: str, words: list[Word]) -> str:
    """The text, a tab, and the words as JSON."""
    listed = json.dumps([*map(_record, words)], ensure_ascii=False)
    return f"{line}\t{one_line(listed)}"
