"""Asks a user's function for labels. A call may be slow and cost money, so each answer is kept."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.classify.split import UNLABELLED, class_numbers, loose_key
from fakesent_tf.core import files
from fakesent_tf.core.arrays import batched
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import Progress, duration, warn

_CHUNK = 32
_MOST_INVALID, _FEWEST_TO_TELL = 0.3, 50


def ask(
    function: Callable[[list[str]], Any], classes: Sequence[Any], texts: list[str], path: Path
) -> np.ndarray:
    """Each text's class, or `UNLABELLED` where the answer is no class.

    The function is asked once about each distinct text that `path` has no answer for.
    """
    known, numbers = _read(path), class_numbers(classes)
    left = [text for text in dict.fromkeys(texts) if text not in known]
    began, done, invalid = time.monotonic(), 0, []
    with Progress() as progress:
        for chunk in batched(left, _CHUNK):
            answers = _answers(function, chunk, path)
            found = [_class_of(answer, numbers, len(classes)) for answer in answers]
            invalid += [x for x, n in zip(answers, found, strict=True) if n == UNLABELLED]
            known |= zip(chunk, found, strict=True)
            _append(path, dict(zip(chunk, found, strict=True)))
            done += len(chunk)
            if done >= min(_FEWEST_TO_TELL, len(left)) and _are_many(len(invalid), done, known):
                _write(path, {text: n for text, n in known.items() if n != UNLABELLED})
                raise InputError(
                    f"{len(invalid):,} of the teacher's {done:,} answers are none of the classes "
                    f"{list(classes)!r:.200}, such as {invalid[:3]!r:.200}. Mend the function or "
                    "classes=, and train again. Its other answers are kept."
                )
            rest = duration((time.monotonic() - began) * (len(left) - done) / done)
            progress.show(
                f"Asking the teacher: {done:,} of {len(left):,}  {rest} left", done / len(left)
            )
    labels = np.array([known[text] for text in texts], np.int32)
    if count := int((labels == UNLABELLED).sum()):
        warn(
            f"The teacher's answer is no class for {count:,} of {len(texts):,} rows, which stay "
            "unlabelled."
        )
    return labels


def _are_many(invalid: int, asked: int, known: dict[str, int]) -> bool:
    """The last few rows of a run that went on can't stop it."""
    return invalid > _MOST_INVALID * max(asked, min(_FEWEST_TO_TELL, len(known)))


def _answers(function: Callable[[list[str]], Any], texts: list[str], path: Path) -> list[Any]:
    try:
        given = function(list(texts))
        answers = [] if isinstance(given, str | Mapping) else list(given)
    except Exception as error:
        raise InputError(
            f"The teacher raised {error!r:.300}. Its answers so far are kept in {path}. To go on, "
            "call `train` again in the same way, without `overwrite`."
        ) from error
    if len(answers) != len(texts):
        raise InputError(
            f"The teacher gave {given!r:.80} for {len(texts):,} texts. It must give a list with a "
            "label, or a row of probabilities, for each text."
        )
    return answers


def _class_of(answer: Any, numbers: dict[str, int], classes: int) -> int:
    """An answer is a label, a row of probabilities, or a mapping from labels to probabilities."""
    try:
        if isinstance(answer, Mapping):
            answer = max(answer, key=lambda label: float(answer[label]))
        elif np.ndim(answer):
            row = np.asarray(answer, float)
            is_valid = row.shape == (classes,) and np.isfinite(row).all() and np.ptp(row) > 0
            return int(row.argmax()) if is_valid else UNLABELLED
    except (TypeError, ValueError):
        return UNLABELLED
    if answer is None:
        return UNLABELLED
    label = str(np.asarray(answer).item())
    return numbers.get(label, numbers.get(loose_key(label), UNLABELLED))


def _read(path: Path) -> dict[str, int]:
    """A kill may have cut the last line short, and then it is dropped."""
    if not path.exists():
        return {}
    *lines, rest = path.read_bytes().split(b"\n")
    known = {row["text"]: row["class"] for row in map(json.loads, lines)}
    if rest:
        _write(path, known)
    return known


def _lines(answers: dict[str, int]) -> str:
    return "".join(json.dumps({"text": text, "class": n}) + "\n" for text, n in answers.items())


def _write(path: Path, answers: dict[str, int]) -> None:
    files.write_text(path, _lines(answers))


def _append(path: Path, answers: dict[str, int]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(_lines(answers))
        file.flush()
        os.fsync(file.fileno())
