"""The settings that say how to read a user's files."""

import dataclasses

from fakesent_tf.core.messages import warn
from fakesent_tf.core.rules import setting


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """How to read text files. Each "auto" is a guess that the reader reports."""

    format: str = setting(
        "auto",
        "The kind of file, if its suffix doesn't say; jsonl also reads a JSON array.",
        choices=("auto", "text", "csv", "tsv", "jsonl", "parquet", "fasttext"),
    )
    encoding: str = setting("auto", "A text encoding such as utf-8, utf-16 or cp1251.")
    delimiter: str = setting("auto", "The separator of a CSV file: one character, or 'tab'.")
    quotes: str = setting(
        "auto", 'Whether " encloses the cells of a CSV file.', choices=("auto", "yes", "no")
    )
    header_row: int | None = setting(None, "The line with the column names; 0 for none.", int)
    text_column: str | None = setting(None, "The name or number of the column of text.", str)
    layout: str = setting(
        "auto",
        "What a line of a corpus is: a sentence, a paragraph, or part of a hard-wrapped one.",
        choices=("auto", "lines", "paragraphs", "wrapped"),
    )
    language: str = setting(
        "en", "The language code whose rules split prose. tr and az also change lower-casing."
    )

    @property
    def is_turkic(self) -> bool:
        return self.language in ("tr", "az")

    def warn_of_unused(self, name: str, format: str, splits: bool = True) -> None:
        """Names the flags that mean nothing for a file of this format."""
        unused = {
            **dict.fromkeys(("delimiter", "quotes"), format not in ("csv", "tsv")),
            "header_row": format not in ("csv", "tsv", "xlsx"),
            "text_column": format == "text",
            "encoding": format in ("parquet", "xlsx"),
            "language": not (splits or self.is_turkic),
        }
        for flag, is_unused in unused.items():
            if is_unused and getattr(self, flag) != getattr(ReadOptions, flag):
                how = "isn't split into sentences" if flag == "language" else f"is read as {format}"
                warn(f"--{flag} has no effect: {name} {how}.")
