"""Sentences whose wrong words are marked: a token and c or i on each line, as in MultiGED."""

import os
import re
from typing import NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import say
from fakesent_tf.tables.streams import Lines, open_bytes

_MARKED = re.compile(r'(.{1,500})[\t,; ]"?([ci])"?[\t,; ]*', re.I)
_PADDING = '\t,;" '  # What a spreadsheet leaves on a blank line.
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
    lines = [line.decode("latin-1") for line in head.strip().splitlines()]
    filled = [line for line in lines if line.strip(_PADDING)]
    tokens = [found[1] for line in filled if (found := _MARKED.fullmatch(line))]
    words = sum(" " not in token.strip() for token in tokens)
    return len(lines) > len(filled) and words > len(filled) / 2


def read_marked_words(path: PathLike, encoding: str = "auto") -> list[MarkedSentence]:
    """Line by line, since a table's reader would take two " tokens for the ends of one cell."""
    sentences = [MarkedSentence([], [])]
    with open_bytes(path) as (name, stream):
        for number, line in Lines(name, stream, encoding).numbered:
            found = _MARKED.fullmatch(line)
            if found and (token := _unquoted(found[1].strip())) and "\t" not in token:
                sentences[-1].tokens.append(token)
                sentences[-1].wrong.append(found[2].lower() == "i")
            elif not line.strip(_PADDING):
                sentences.append(MarkedSentence([], []))
            elif found or any(sentence.tokens for sentence in sentences):  # Or it is a header.
                raise InputError(f"{name}, line {number}: {line!r:.80} is no marked token. {_FORM}")
    sentences = [sentence for sentence in sentences if sentence.tokens]
    marks = [wrong for sentence in sentences for wrong in sentence.wrong]
    if len(sentences) < 2 or len(set(marks)) < 2:
        raise InputError(
            f"{name} needs several sentences, with one blank line after each, and both "
            f"right and wrong words. {_FORM}"
        )
    say(
        f"Reading {name}: {len(sentences):,} sentences, {sum(marks):,} of whose "
        f"{len(marks):,} tokens are marked as wrong"
    )
    return sentences


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch('"([^"]|"")+"', cell) else cell
