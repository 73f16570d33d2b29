"""Sentences whose wrong words are marked: a token and c or i on each line, as in MultiGED."""

import dataclasses
import os
import re
from typing import NamedTuple

from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.readers.streams import open_bytes
from fakesent_tf.readers.tables import read_table
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.files import PathLike
from fakesent_tf.support.messages import say

_IS_WRONG = {"c": False, "i": True}
_MARKED_LINE = re.compile(rb'\S+[\t,; ]+"?[ci]"?', re.I)
_FORM = "Give each line a token, a tab, and c (correct) or i (incorrect)."


class MarkedSentence(NamedTuple):
    tokens: list[str]
    wrong: list[bool]

    @property
    def text(self) -> str:
        return " ".join(self.tokens)


def is_marked_words(path: PathLike) -> bool:
    """Whether most of its lines are marked tokens, and blank ones part them into sentences."""
    if not os.path.isfile(path):  # A pipe can be read only once.
        return False
    with open_bytes(path) as (_, stream):
        head = stream.peek().replace(b"\0", b"")  # Without its NULs, UTF-16 looks like the rest.
    lines = [line.rstrip(b'\t,;" ') for line in head.strip().splitlines()]
    marked = sum(bool(_MARKED_LINE.fullmatch(line.strip())) for line in lines)
    return b"" in lines and marked > (len(lines) - lines.count(b"")) / 2


def read_marked_words(path: PathLike, options: ReadOptions | None = None) -> list[MarkedSentence]:
    table = read_table(
        path, dataclasses.replace(options or ReadOptions(), format="csv", header_row=0)
    )
    sentences = [MarkedSentence([], [])]
    for line, row in table.rows:
        words = " ".join(row.values()).split()
        is_at_top = not sentences[0].tokens  # A title or a header may stand there.
        if len(words) > 1 and words[-1].lower() in _IS_WRONG:
            sentences[-1].tokens.append(" ".join(words[:-1]))
            sentences[-1].wrong.append(_IS_WRONG[words[-1].lower()])
        elif words and not is_at_top:
            raise InputError(
                f"{table.name}, line {line}: {' '.join(words)!r:.80} is no marked token. {_FORM}"
            )
        elif sentences[-1].tokens:
            sentences.append(MarkedSentence([], []))
    sentences = [sentence for sentence in sentences if sentence.tokens]
    marks = [wrong for sentence in sentences for wrong in sentence.wrong]
    if len(sentences) < 2 or len(set(marks)) < 2:
        raise InputError(
            f"{table.name} needs several sentences, with one blank line after each, and both "
            f"right and wrong words. {_FORM}"
        )
    say(
        f"Reading {table.name}: {len(sentences):,} sentences, {sum(marks):,} of whose "
        f"{len(marks):,} tokens are marked as wrong"
    )
    return sentences
