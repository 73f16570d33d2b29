"""A scanned corpus becomes shards for one vocabulary and objective."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fakesent_tf.core import files
from fakesent_tf.core.arrays import batched
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.objective_table import Row, those_that
from fakesent_tf.core.special_tokens import UNKNOWN
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.migrations import current_index
from fakesent_tf.nn.text.tokenizer import Tokenizer
from fakesent_tf.training.data.columns import ColumnIndex, append
from fakesent_tf.training.data.examples import Examples
from fakesent_tf.training.data.shards import Rows, Shards, write_shard
from fakesent_tf.training.data.statistics import BLOCK, CorpusStatistics, Scanned

_PARTS = "training", "validation"
FEWEST_SENTENCES = 2 * BLOCK
NO_WORDS = "no letters or digits"
NO_FAKE = "too few different words for a fake"
NO_NEIGHBOR = "no neighbouring sentence"
SEEN = "held out, but also in training"
_UNCOMMON = 1e-3  # A word is uncommon if it is less than this share of the text.
_LEAST_LIFT = 1.5  # In novels and speeches, such words recur over 3 times as often nearby.


@dataclass(frozen=True)
class Prepared:
    training: Examples
    validation: Examples
    spellings: tf.RaggedTensor  # [words, (tokens)]; word 0 is padding, and has no tokens
    word_counts: np.ndarray  # [words]
    focus: list[int]  # The words of --focus_words.
    heldout: list[str]
    seconds: float  # What the columns cost.

    @staticmethod
    def open(folder: Path) -> "Prepared":
        index = _index(folder)
        with np.load(folder / layout.SPELLINGS) as arrays:
            spellings = tf.RaggedTensor.from_row_lengths(arrays["tokens"], arrays["lengths"])
            # Folders without counts are of objectives that make no use of them.
            counts = arrays.get("counts", np.zeros_like(arrays["lengths"]))
        filled = ColumnIndex.open(folder)
        training, validation = (
            Examples(Shards(folder, index[part], index["in_order"]), filled.columns(folder, part))
            for part in _PARTS
        )
        focus, heldout = index.get("focus", []), index["heldout"]
        return Prepared(training, validation, spellings, counts, focus, heldout, filled.seconds)

    @staticmethod
    def for_training(folder: Path) -> "Prepared":
        """The corpus, or else the examples that preparation has made from it."""
        if not (folder / layout.EXAMPLES / layout.INDEX).exists():
            return Prepared.open(folder)
        seconds = ColumnIndex.open(folder).seconds
        return replace(Prepared.open(folder / layout.EXAMPLES), seconds=seconds)


class TokenRows(NamedTuple):
    """Examples that are token ids already. No id is 0."""

    ids: list[np.ndarray]
    columns: dict[str, np.ndarray]


def write_token_rows(folder: Path, training: TokenRows, validation: TokenRows) -> None:
    """Writes a prepared corpus in which each word is one token."""
    folder.mkdir(exist_ok=True)
    filled, index = ColumnIndex.open(folder), {"heldout": [], "in_order": True}
    most = 0
    for part, (ids, columns) in zip(_PARTS, (training, validation), strict=True):
        name, lengths = layout.named(layout.SHARD, part), np.array([*map(len, ids)], np.int32)
        rows = Rows(np.concatenate(ids), lengths, np.arange(len(ids)))
        write_shard(folder / name, rows)
        index[part], most = {name: len(ids)}, max(most, rows.words.max(initial=0))
        for column, values in columns.items():
            append(folder, filled, column, {part: values})
    filled.save(folder)
    tokens = np.arange(1, most + 1, dtype=np.int32)
    np.savez(folder / layout.SPELLINGS, tokens=tokens, lengths=np.sign(np.arange(most + 1)))
    files.write_json(folder / layout.INDEX, index)


def open_texts(folder: Path, part: str) -> Shards:
    """The "training" or "validation" sentences as text, for an objective that has columns.

    A finished run keeps only the validation ones.
    """
    index = _index(folder)
    sizes = {_texts_name(shard): size for shard, size in index[part].items()}
    return Shards(folder, sizes, index["in_order"])


def open_values(folder: Path, name: str) -> dict[str, np.ndarray]:
    """What the corpus's `Split` gave for each training and validation sentence."""
    values = _index(folder)[name]
    return {part: np.array(values[part], np.int32) for part in _PARTS}


def _index(folder: Path) -> dict[str, Any]:
    return current_index(json.loads((folder / layout.INDEX).read_bytes()))


def _texts_name(shard: str) -> str:
    return layout.named(layout.TEXTS, Path(shard).stem)


class Lexicon:
    """Numbers the words as the model sees them: all unknown words are one word, for instance."""

    def __init__(
        self, counts: dict[str, int], tokenizer: Tokenizer, focus: Collection[str]
    ) -> None:
        numbers: dict[tuple[int, ...], int] = {(): 0}
        spelled = (
            tuple(ids)
            for batch in batched(counts, 50_000)
            for ids in tokenizer.word_ids(tf.constant(batch)).to_list()
        )
        self.numbers = np.array([numbers.setdefault(ids, len(numbers)) for ids in spelled], "i4")
        self.is_word = np.array([any(map(str.isalnum, word)) for word in counts])
        self.lengths = np.array([len(ids) for ids in numbers], np.int32)
        self.tokens = np.array([token for ids in numbers for token in ids], np.int32)
        self.word_counts = np.bincount(self.numbers, list(counts.values()), len(numbers))
        self.token_counts = np.bincount(
            self.tokens, np.repeat(self.word_counts, self.lengths), UNKNOWN + 1
        )
        self.focus = {
            word: int(number)
            for word, number in zip(counts, self.numbers, strict=True)
            if word in focus and number != numbers.get((UNKNOWN,))
        }


def write(
    folder: Path, statistics: CorpusStatistics, lexicon: Lexicon, needs: Row, max_tokens: int
) -> dict[str, Any]:
    """Keeps the sentences that the objective can use, and returns the counts."""
    tally: Counter[str] = Counter()
    uses_neighbors, needs_neighbors = needs.neighbors != "unused", needs.neighbors == "needed"

    def cleaned(rows: Rows, wanted: np.ndarray) -> tuple[Rows, np.ndarray]:
        """The rows in the lexicon's numbers and clipped, and which of the wanted are usable."""
        has_words = (needs.sentences == "any") | (rows.sums(lexicon.is_word[rows.words]) > 0)
        rows = replace(rows, words=lexicon.numbers[rows.words])
        whole = rows.with_words(rows.words > 0)
        rows = _clipped(whole, lexicon.lengths, max_tokens)
        has_words &= rows.lengths > 0
        usable = wanted & has_words
        if needs.sentences == "varied":
            usable &= _is_varied(rows)
        tally[NO_WORDS] += int((wanted & ~has_words).sum())
        tally[NO_FAKE] += int((wanted & has_words & ~usable).sum())
        tally["clipped"] += int((usable & (rows.lengths < whole.lengths)).sum())
        return rows, usable

    def save(name: str, scanned: Scanned, keep: np.ndarray, shuffled: bool) -> int:
        rows, texts = scanned.words.with_sentences(keep), scanned.texts
        if shuffled and not needs_neighbors:
            rows = replace(rows, passages=np.arange(len(rows)))
        linked = np.bincount(rows.passages)[rows.passages] > 1
        tally["linked"] += int(linked.sum())
        if needs_neighbors:
            tally[NO_NEIGHBOR] += int((~linked).sum())
            rows = rows.with_sentences(linked)
        write_shard(folder / name, rows)
        if len(texts):
            texts = texts.with_sentences(keep)
            texts = texts.with_sentences(linked) if needs_neighbors else texts
            write_shard(folder / _texts_name(name), texts)
        return len(rows)

    numbers, texts, heldout = statistics.heldout
    heldout_rows, usable = cleaned(heldout.words, np.ones(len(numbers), bool))
    seen = np.zeros(len(numbers), bool)
    training: dict[str, int] = {}
    first, in_shuffled_shards, kept = 0, 0, []
    for shard in statistics.take_shards():
        rows, keep = cleaned(shard.words, ~np.isin(first + np.arange(len(shard.keys)), numbers))
        seen |= np.isin(heldout.keys, shard.keys[keep])
        name = layout.named(layout.SHARD, f"training-{len(training):05}")
        shuffled = uses_neighbors and _looks_shuffled(rows)
        training[name] = save(name, shard._replace(words=rows), keep, shuffled)
        if shuffled:
            in_shuffled_shards += len(rows)
        first += len(rows)
        kept.append(keep)
    tally[SEEN] = int((usable & seen).sum())
    shuffled = in_shuffled_shards > statistics.sentences / 2
    name = layout.named(layout.SHARD, "validation")
    validation = save(name, heldout._replace(words=heldout_rows), usable & ~seen, shuffled)
    _check_enough(sum(training.values()), tally)

    report = {
        "sentences": statistics.sentences,
        "training": sum(training.values()),
        "validation": validation,
        "clipped": tally.pop("clipped"),
        "with_neighbors": tally.pop("linked"),
        "looks_shuffled": shuffled,
        "skipped": +tally,
    }
    index = {
        "training": training,
        "validation": {name: validation},
        "heldout": [text for text, keep in zip(texts, usable & ~seen, strict=True) if keep],
        "focus": sorted(set(lexicon.focus.values())),
        "in_order": statistics.split is not None,
    }
    if statistics.split:
        for key, values in statistics.split.values.items():
            index[key] = {
                "training": values[np.concatenate(kept)].tolist(),
                "validation": values[numbers[usable & ~seen]].tolist(),
            }
    np.savez(
        folder / layout.SPELLINGS,
        tokens=lexicon.tokens,
        lengths=lexicon.lengths,
        counts=lexicon.word_counts,
    )
    (folder / layout.INDEX).write_text(json.dumps(index))
    return report


def _clipped(rows: Rows, token_counts: np.ndarray, max_tokens: int) -> Rows:
    """Keeps whole words, so that a fake is never longer than the limit either."""
    tokens = token_counts[rows.words]
    totals = rows.sums(tokens)
    before = np.repeat(np.cumsum(totals) - totals, rows.lengths)
    return rows.with_words(np.cumsum(tokens) - before <= max_tokens)


def _is_varied(rows: Rows) -> np.ndarray:
    return rows.sums(rows.words != rows.words[np.repeat(rows.starts, rows.lengths)]) > 0


def _looks_shuffled(rows: Rows) -> bool:
    """Whether uncommon words clearly recur no more in the next sentence than in a distant one.

    With too little text to tell, the answer is no.
    """
    counts = np.bincount(rows.words, minlength=1)
    uncommon = rows.with_words(counts[rows.words] < _UNCOMMON * len(rows.words))
    sentence = np.repeat(np.arange(len(rows)), uncommon.lengths)
    uses = np.unique(sentence * len(counts) + uncommon.words)

    def recurrences(distance: int) -> int:
        return int(np.isin((uses + distance * len(counts)) % (len(rows) * len(counts)), uses).sum())

    near, far = recurrences(1), recurrences(len(rows) // 3)
    return bool(near + 3 * near**0.5 < _LEAST_LIFT * (far - 3 * far**0.5))


def _check_enough(count: int, skipped: Counter[str]) -> None:
    if count >= BLOCK // 2:
        return
    if skipped[NO_NEIGHBOR] > count:
        orderless = those_that(lambda row: row.neighbors != "needed")
        raise InputError(
            f"Only {count} sentences of the corpus have a neighbour: the rest are each a document "
            "of their own (a record of a table, or a line between blank ones). Use running text, "
            f"or --objective={orderless}, which need no order."
        )
    raise InputError(
        f"Only {count} sentences of the corpus can be trained on: {skipped[NO_WORDS]:,} have "
        f"{NO_WORDS}, and {skipped[NO_FAKE]:,} have {NO_FAKE}. Check how it is read with "
        "`fakesent preview`, and that the word vectors are for its language."
    )
