"""The standard tasks, and the reader of SentEval's text files. Internal."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.eval.tasks.captions import CaptionFiles
from fakesent_tf.eval.tasks.dataset import PARTS, Dataset, Example, in_senteval_order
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

    def paths(self, data_dir: Path) -> list[Path]:
        return [data_dir / file.path for file in self.files]

    def read(self, data_dir: Path) -> Dataset:
        examples = [example for file in self.files for example in self._examples(data_dir, file)]
        return Dataset(in_senteval_order(examples), self.scale, self.f1)

    def _examples(self, data_dir: Path, file: File) -> Iterator[Example]:
        path, pattern, seen = data_dir / file.path, re.compile(self.format.pattern), set()
        for number, line in enumerate(_read_lines(path), start=1):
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


def _read_lines(path: Path) -> list[str]:
    with open_bytes(path) as (_, stream):
        content = stream.read()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError:  # The oldest of the published sets, such as MR and TREC, are not UTF-8.
        text = content.decode("cp1252", "replace")
    lines = [line.rstrip("\r") for line in text.removesuffix("\n").split("\n")]
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty. {_REMEDY}")
    return lines


_CELL, _NUMBER = r"[^\t]*", r"(?P<label>\d+(?:\.\d*)?)"
_PAIR = rf"(?P<text>{_CELL})\t(?P<other>{_CELL})"
_SICK_LINE = "an id, two sentences, a score and NEUTRAL, ENTAILMENT or CONTRADICTION, between tabs"

_SENTENCE = Format(r"(?P<text>.*)", "a sentence")
_TREC = Format(r"(?P<label>[A-Z]+):\S+ (?P<text>.*)", "CLASS:subclass, a space and a question")
_SST2 = Format(r"(?P<text>.*)\t(?P<label>[01])\s*", "a sentence, a tab and 0 or 1")
_SST5 = Format(r"(?P<label>[0-4]) (?P<text>.*)", "a digit from 0 to 4, a space and a sentence")
_MRPC = Format(
    rf"(?P<label>[01])\t{_CELL}\t{_CELL}\t{_PAIR}",
    "0 or 1, two ids and two sentences, between tabs",
    "Quality",
)
_SICK_E = Format(
    rf"{_CELL}\t{_PAIR}\t{_CELL}\t(?P<label>NEUTRAL|ENTAILMENT|CONTRADICTION)\s*",
    _SICK_LINE,
    "pair_ID",
)
_SICK_R = Format(rf"{_CELL}\t{_PAIR}\t{_NUMBER}\t.*", _SICK_LINE, "pair_ID")
_STS = Format(
    rf"(?:{_CELL}\t){{4}}{_NUMBER}\t{_PAIR}(?:\t.*)?",
    "four fields, a score and two sentences, between tabs",
)
_PROBE = Format(
    rf"(?P<part>tr|va|te)\t(?P<label>[^\t]+)\t(?:.*\t)?(?P<text>{_CELL})",
    "tr, va or te, a label and a sentence, between tabs",
)


class Task(NamedTuple):
    name: str
    source: TextFiles | CaptionFiles
    size: int  # Examples (for COCO, images) in the published data.
    aliases: tuple[str, ...] = ()
    group: str = "downstream"


def _polar(stem: str, positive: str = "pos", negative: str = "neg") -> TextFiles:
    labels = {positive: "1", negative: "0"}
    files = [File(f"downstream/{stem}.{end}", "train", label) for end, label in labels.items()]
    return TextFiles(files, _SENTENCE)


def _split(stem: str, *ends: str) -> list[File]:
    parts = PARTS if len(ends) == 3 else ("train", "test")
    return [File(f"downstream/{stem}{end}", part) for end, part in zip(ends, parts, strict=True)]


def _probe(name: str, stem: str, *aliases: str) -> Task:
    source = TextFiles([File(f"probing/{stem}.txt")], _PROBE)
    return Task(name, source, 120_000, (stem, *aliases), "probing")


_SICK = _split("SICK/SICK_", "train.txt", "trial.txt", "test_annotated.txt")
_STSB = _split("STS/STSBenchmark/sts-", "train.csv", "dev.csv", "test.csv")
_PARAPHRASES = _split("MRPC/msr_paraphrase_", "train.txt", "test.txt")
_SENTIMENT = ("train", "dev", "test")

TASKS = [
    Task("MR", _polar("MR/rt-polarity"), 10_662),
    Task("CR", _polar("CR/custrev"), 3_775),
    Task("SUBJ", _polar("SUBJ/subj", "objective", "subjective"), 10_000),
    Task("MPQA", _polar("MPQA/mpqa"), 10_606),
    Task("TREC", TextFiles(_split("TREC/", "train_5500.label", "TREC_10.label"), _TREC), 5_952),
    Task("SST2", TextFiles(_split("SST/binary/sentiment-", *_SENTIMENT), _SST2), 70_042, ("SST",)),
    Task("SST5", TextFiles(_split("SST/fine/sentiment-", *_SENTIMENT), _SST5), 11_855),
    Task("MRPC", TextFiles(_PARAPHRASES, _MRPC, f1=True), 5_801, ("MSRP",)),
    Task("SICKEntailment", TextFiles(_SICK, _SICK_E), 9_927, ("SICK-E", "SICK")),
    Task("SICKRelatedness", TextFiles(_SICK, _SICK_R, scale=(1, 5)), 9_927, ("SICK-R",)),
    Task("STSBenchmark", TextFiles(_STSB, _STS, scale=(0, 5)), 8_628, ("STS-B",)),
    Task("ImageCaptionRetrieval", CaptionFiles(), 123_287, ("COCO",), "retrieval"),
    _probe("Length", "sentence_length", "SentLen"),
    _probe("WordContent", "word_content", "WC"),
    _probe("Depth", "tree_depth"),
    _probe("TopConstituents", "top_constituents", "TopConst"),
    _probe("BigramShift", "bigram_shift", "BShift"),
    _probe("Tense", "past_present"),
    _probe("SubjNumber", "subj_number", "SubjNum"),
    _probe("ObjNumber", "obj_number", "ObjNum"),
    _probe("OddManOut", "odd_man_out", "SOMO"),
    _probe("CoordinationInversion", "coordination_inversion", "CoordInv"),
]
