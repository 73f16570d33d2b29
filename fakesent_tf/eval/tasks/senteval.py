"""Reads SentEval's text files. Internal."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.eval.tasks.dataset import PARTS, Dataset, Example
from fakesent_tf.tables.streams import open_bytes

_REMEDY = "Correct the file, or delete it and run `fakesent download`."
_PART_NAMES = dict(zip(("tr", "va", "te"), PARTS, strict=True))


class Format(NamedTuple):
    """A line's pattern, whose groups are named after `Example`'s fields, and the same in words."""

    pattern: str
    description: str
    header: str | None = None  # How a header line starts.


class File(NamedTuple):
    """A path under the data folder, with the part and label of its lines if they don't say."""

    path: str
    part: str = ""
    label: str = ""


@dataclass(frozen=True)
class TextFiles:
    files: list[File]
    format: Format
    scale: tuple[int, int] | None = None
    f1: bool = False

    def missing(self, data_dir: Path) -> Path | None:
        paths = (data_dir / file.path for file in self.files)
        return next((path for path in paths if not path.is_file()), None)

    def read(self, data_dir: Path) -> Dataset:
        examples = [example for file in self.files for example in self._examples(data_dir, file)]
        return Dataset.of(examples, self.scale, self.f1)

    def _examples(self, data_dir: Path, file: File) -> Iterator[Example]:
        path, pattern, seen = data_dir / file.path, re.compile(self.format.pattern), set()
        for number, line in enumerate(read_lines(path, _REMEDY), start=1):
            if number == 1 and self.format.header and line.startswith(self.format.header):
                continue
            match = pattern.fullmatch(line)
            # Where a line is only a sentence, SentEval counts a blank one as an example.
            if not match and not line.strip():
                continue
            if not match:
                raise InputError(
                    f"{path}, line {number}: expected {self.format.description}, "
                    f"but found {line[:80]!r}. {_REMEDY}"
                )
            fields = {name: " ".join(value.split()) for name, value in match.groupdict().items()}
            part = _PART_NAMES.get(fields.get("part", ""), file.part)
            label = fields.get("label", file.label)
            if self.scale and not self.scale[0] <= float(label) <= self.scale[1]:
                raise InputError(
                    f"{path}, line {number}: the score {label} is not between "
                    f"{self.scale[0]} and {self.scale[1]}. {_REMEDY}"
                )
            seen.add(part)
            yield Example(part, label, fields["text"], fields.get("other"))
        for part in [file.part] if file.part else PARTS:
            if part not in seen:
                raise InputError(f"{path} has no {part} examples. {_REMEDY}")


def read_lines(path: Path, remedy: str) -> list[str]:
    with open_bytes(path) as (_, stream):
        content = stream.read()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError:  # The oldest of the published sets, such as MR and TREC, are not UTF-8.
        text = content.decode("cp1252", "replace")
    lines = [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")]
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty. {remedy}")
    return lines
