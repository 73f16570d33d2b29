"""The one pass over the text: it numbers and counts the words, and picks validation blocks."""

import heapq
import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fakesent_tf.core.arrays import batched, copy_key
from fakesent_tf.core.messages import Progress
from fakesent_tf.core.settings import EncoderOptions
from fakesent_tf.core.special_tokens import BYTES_PER_TOKEN
from fakesent_tf.nn.text.tokenizer import split_words
from fakesent_tf.training.data.corpus import Split
from fakesent_tf.training.data.shards import Rows

BLOCK = 20  # Validation sentences come in runs of this many, so that they have neighbours.
SHARD_SENTENCES = 100_000
_CHUNK = 100 * BLOCK
_MOST_BLOCKS = 200
_VALIDATION_SHARE = 0.05


class _Sentence(NamedTuple):
    document: int
    text: str  # Only as much as the tokenizer would read.
    key: int


class Scanned(NamedTuple):
    words: Rows
    texts: Rows  # Empty unless they were kept.
    keys: np.ndarray  # Equal for copies of a text.


class CorpusStatistics:
    """A corpus as numbered words, in files of its own in `folder`. Passages are documents."""

    def __init__(self, folder: Path, options: EncoderOptions, seed: int, keep_texts: bool) -> None:
        self.sentences, self._keep_texts = 0, keep_texts
        self.split: Split | None = None
        self._folder, self._casing = folder, options.casing
        self._max_tokens = options.training_tokens
        self._numbers: dict[bytes, int] = defaultdict(itertools.count().__next__)
        self._counts = np.zeros(0, np.int64)
        self._files: list[Path] = []
        self._random = random.Random(seed)
        self._blocks: list[tuple[float, int, list[_Sentence]]] = []
        self._split = tf.function(
            self._split_words, input_signature=[tf.TensorSpec([None], "string")]
        )

    @property
    def mean_words(self) -> float:
        """The mean length of a sentence, as far as training reads it."""
        return max(1.0, self._counts.sum() / self.sentences)

    def read(self, sentences: Iterable[tuple[int, str]]) -> None:
        """`sentences` come with the numbers of their documents."""
        chunks = self._scanned(itertools.starmap(self._sentence, sentences))
        for parts in batched(chunks, max(1, SHARD_SENTENCES // _CHUNK)):
            words = Rows.join([part.words for part in parts])
            texts = Rows.join([part.texts for part in parts])
            keys = np.concatenate([part.keys for part in parts])
            counts = np.bincount(words.words, minlength=len(self._numbers))
            counts[: len(self._counts)] += self._counts
            self._counts = counts
            self._files.append(self._folder / f"scanned-{len(self._files)}.npz")
            np.savez(self._files[-1], *vars(words).values(), *vars(texts).values(), keys)

    def read_split(self, split: Split) -> None:
        self.split = split
        self.read(enumerate(split.training + split.validation))
        heldout = list(itertools.starmap(self._sentence, enumerate(split.validation)))
        self._blocks = [(0.0, len(split.training), heldout)]

    @cached_property
    def heldout(self) -> tuple[np.ndarray, list[str], Scanned]:
        """The validation sentences: their numbers in the corpus, their text and their words.

        Ask only once the corpus has been read.
        """
        wanted = max(1, round(_VALIDATION_SHARE * self.sentences / BLOCK))
        blocks = sorted(block[1:] for block in heapq.nlargest(wanted, self._blocks))
        numbers = np.concatenate([first + np.arange(len(block)) for first, block in blocks])
        sentences = [sentence for _, block in blocks for sentence in block]
        rows, texts, keys = self._scan(sentences)
        new_passage = (np.diff(rows.passages, prepend=-1) != 0) | (np.diff(numbers, prepend=0) != 1)
        rows = Rows(rows.words, rows.lengths, np.cumsum(new_passage, dtype=np.int32))
        return numbers, [sentence.text for sentence in sentences], Scanned(rows, texts, keys)

    def word_counts(self, heldout: bool = False) -> dict[str, int]:
        """Each word, in the order of their numbers, with its count in the training sentences."""
        held = np.bincount(self.heldout[2].words.words, minlength=len(self._counts))
        counts = held if heldout else self._counts - held
        return dict(zip(map(bytes.decode, self._numbers), counts.tolist(), strict=True))

    def take_shards(self) -> Iterator[Scanned]:
        """Yields what each file holds, and deletes it."""
        for path in self._files:
            with np.load(path) as arrays:
                values = list(arrays.values())
            yield Scanned(Rows(*values[:3]), Rows(*values[3:6]), values[6])
            path.unlink()

    def _sentence(self, document: int, text: str) -> _Sentence:
        key = hash(copy_key(text))
        return _Sentence(document, text[: self._max_tokens * BYTES_PER_TOKEN], key)

    def _scanned(self, sentences: Iterable[_Sentence]) -> Iterator[Scanned]:
        # TensorFlow splits one chunk on another core while Python reads the next.
        pending: list[Future[Scanned]] = []
        with ThreadPoolExecutor(1) as worker, Progress() as progress:
            for chunk in batched(sentences, _CHUNK):
                self._sample_blocks(chunk)
                self.sentences += len(chunk)
                progress.show(f"Read {self.sentences:,} sentences")
                pending.append(worker.submit(self._scan, chunk))
                if len(pending) > 2:
                    yield pending.pop(0).result()
            yield from (future.result() for future in pending)

    def _sample_blocks(self, chunk: list[_Sentence]) -> None:
        for start in range(0, len(chunk) - BLOCK + 1, BLOCK):
            block = self._random.random(), self.sentences + start, chunk[start : start + BLOCK]
            keep = heapq.heappush if len(self._blocks) < _MOST_BLOCKS else heapq.heappushpop
            keep(self._blocks, block)

    def _scan(self, sentences: list[_Sentence]) -> Scanned:
        documents, texts, keys = zip(*sentences, strict=True)
        distinct, places, lengths = (part.numpy() for part in self._split(tf.constant(texts)))
        numbers = np.fromiter(map(self._numbers.__getitem__, distinct), np.int32, len(distinct))
        words = Rows(numbers[places], lengths.astype(np.int32), np.array(documents, np.int32))
        return Scanned(words, Rows.of_texts(texts if self._keep_texts else []), np.array(keys))

    def _split_words(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        # One word more than fits shows later that the sentence was clipped.
        words = split_words(texts, self._casing, self._max_tokens)[:, : self._max_tokens + 1]
        distinct, places = tf.unique(words.values)
        return distinct, places, words.row_lengths()
