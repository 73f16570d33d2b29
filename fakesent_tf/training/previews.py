"""The corpus as training will read it."""

import itertools
from collections.abc import Iterator
from typing import Any

from fakesent_tf.core.arrays import batched
from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import warn
from fakesent_tf.core.objective_table import OBJECTIVES, those_that
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.rules import checked
from fakesent_tf.core.settings import Config
from fakesent_tf.training.data.corpus import corpus_class


def preview(
    corpus: Any = None,
    objective: str | None = None,
    limit: int = 20,
    seed: int = 0,
    *,
    focus_words: PathLike | None = None,
    label_column: str | None = None,
    label_separator: str | None = None,
    **reading: Any,
) -> Iterator[tuple[str, ...]]:
    """Yields `(sentence,)`, or with an objective `(sentence, its fake, successor or label)`.

    The second is "" where there is none. `limit=0` gives all. `reading` takes the keywords of
    `train` that say how to read files.

    >>> next(fakesent_tf.preview("corpus.txt")) == (texts[0],)
    True
    """
    given = checked(Config, {"corpus": corpus, "objective": objective, "seed": seed})
    if limit < 0:
        raise SettingsError(f"--limit must be 0, for all, or more. Received: {limit}.")
    edit = OBJECTIVES[objective].fakes if objective else None
    if focus_words and not edit:
        raise SettingsError(f"--focus_words needs --objective={those_that(lambda row: row.fakes)}.")
    if seed and not edit:
        warn("--seed has no effect: only fakes are random, and these rows have none.")
    labelling = checked(Config, {"label_column": label_column, "label_separator": label_separator})
    if labelling and not (objective and "label_column" in OBJECTIVES[objective].settings):
        users = those_that(lambda row: "label_column" in row.settings)
        raise SettingsError(f"--{min(labelling)} needs --objective={users}.")
    config = Config(**given | checked(ReadOptions, reading) | labelling)
    kind = corpus_class(config)
    source = kind(config, kind.find_files(config.corpus))
    rows: Iterator[tuple[str, ...]]
    if objective is None:
        rows = ((text,) for _, text in source.sentences())
    elif edit:
        rows = _with_fakes((text for _, text in source.sentences()), edit, seed, focus_words)
    else:
        rows = source.preview()
    return itertools.islice(rows, limit or None)


def _with_fakes(
    sentences: Iterator[str], kind: str, seed: int, focus_words: PathLike | None
) -> Iterator[tuple[str, str]]:
    from fakesent_tf.nn.corruption import corrupt_texts  # These load TensorFlow.
    from fakesent_tf.nn.text.focus import read_focus_words

    focus = read_focus_words(focus_words, lowercase=True) if focus_words else set()
    for number, batch in enumerate(batched(sentences, 1_000)):
        fakes = corrupt_texts(batch, kind, seed + (number << 32), focus)
        yield from zip(batch, fakes, strict=True)
