"""The one pass over the text: it numbers and counts the words, and picks validation blocks."""

import heapq
import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tensorflow as tf

from fakesent_tf.config.settings import Casing
from fakesent_tf.data.shards import Rows
from fakesent_tf.objectives.classify.split import Labelled
from fakesent_tf.support.arrays import batched
from fakesent_tf.support.messages import Progress
from fakesent_tf.text.tokenizer import BYTES_PER_TOKEN, split_words

BLOCK = 20  # Validation sentences come in runs of this many, so that they have neighbours.
SHARD_SENTENCES = 100_000
_CHUNK = 100 * BLOCK
_MOST_BLOCKS = 200
_VALIDATION_SHARE = 0.05


class Census:
    """A corpus as numbered words, in files of its own in `folder`. Passages are documents."""

    def __init__(
        self, folder: Path, lowercase: Casing, max_tokens: int, seed: int, keep_texts: bool = False
    ) -> None:
        self.count, self._keep_texts = 0, keep_texts
        self.labelled: Labelled | None = None
        self._folder, self._lowercase, self._max_tokens = folder, lowercase, max_tokens
        self._numbers: dict[bytes, int] = defaultdict(itertools.count().__next__)
        self._counts = np.zeros(0, np.int64)
        self._files: list[Path] = []
        self._random = random.Random(seed)
        self._blocks: list[tuple[float, int, list[tuple[int, str]]]] = []
        self._split = tf.function(
            self._split_words, input_signature=[tf.TensorSpec([None], "string")]
        )

    def read(self, sentences: Iterable[tuple[int, str]]) -> None:
        """`sentences` come with the numbers of their documents."""
        longest = self._max_tokens * BYTES_PER_TOKEN
        clipped = ((document, text[:longest]) for document, text in sentences)
        for parts in batched(self._numbered(clipped), max(1, SHARD_SENTENCES // _CHUNK)):
            rows, texts = map(Rows.join, zip(*parts, strict=True))
            counts = np.bincount(rows.words, minlength=len(self._numbers))
            counts[: len(self._counts)] += self._counts
            self._counts = counts
            self._files.append(self._folder / f"scanned-{len(self._files)}.npz")
            np.savez(self._files[-1], *vars(rows).values(), *vars(texts).values())

    def read_labelled(self, rows: Labelled) -> None:
        """They bring their own validation rows."""
        self.labelled, longest = rows, self._max_tokens * BYTES_PER_TOKEN
        self.read(enumerate(rows.training + rows.validation))
        heldout = [*enumerate(text[:longest] for text in rows.validation)]
        self._blocks = [(0.0, len(rows.training), heldout)]

    def heldout(self) -> tuple[np.ndarray, list[str], Rows]:
        """The validation sentences: their numbers in the corpus, their text and their words."""
        wanted = max(1, round(_VALIDATION_SHARE * self.count / BLOCK))
        blocks = sorted(block[1:] for block in heapq.nlargest(wanted, self._blocks))
        numbers = np.concatenate([first + np.arange(len(block)) for first, block in blocks])
        sentences = [sentence for _, block in blocks for sentence in block]
        rows = self._number(sentences)
        new_passage = (np.diff(rows.passages, prepend=-1) != 0) | (np.diff(numbers, prepend=0) != 1)
        passages = np.cumsum(new_passage, dtype=np.int32)
        return numbers, [text for _, text in sentences], Rows(rows.words, rows.lengths, passages)

    def word_counts(self, heldout: bool = False) -> dict[str, int]:
        """Each word, in the order of their numbers, with its count in the training sentences."""
        held = np.bincount(self.heldout()[2].words, minlength=len(self._counts))
        counts = held if heldout else self._counts - held
        return dict(zip(map(bytes.decode, self._numbers), counts.tolist(), strict=True))

    def take_shards(self) -> Iterator[tuple[Rows, Rows]]:
        """Yields the words of each file and any texts that were kept, and deletes it."""
        for path in self._files:
            with np.load(path) as arrays:
                values = list(arrays.values())
            yield Rows(*values[:3]), Rows(*values[3:])
            path.unlink()

    def _numbered(self, sentences: Iterable[tuple[int, str]]) -> Iterator[tuple[Rows, Rows]]:
        def both(chunk: list[tuple[int, str]]) -> tuple[Rows, Rows]:
            texts = [text for _, text in chunk] if self._keep_texts else []
            return self._number(chunk), Rows.of_texts(texts)

        # TensorFlow splits one chunk on another core while Python reads the next.
        pending: list[Future[tuple[Rows, Rows]]] = []
        with ThreadPoolExecutor(1) as worker, Progress() as progress:
            for chunk in batched(sentences, _CHUNK):
                self._sample_blocks(chunk)
                self.count += len(chunk)
                progress.show(f"Read {self.count:,} sentences")
                pending.append(worker.submit(both, chunk))
                if len(pending) > 2:
                    yield pending.pop(0).result()
            yield from (future.result() for future in pending)

    def _sample_blocks(self, chunk: list[tuple[int, str]]) -> None:
        for start in range(0, len(chunk) - BLOCK + 1, BLOCK):
            block = self._random.random(), self.count + start, chunk[start : start + BLOCK]
            keep = heapq.heappush if len(self._blocks) < _MOST_BLOCKS else heapq.heappushpop
            keep(self._blocks, block)

    def _number(self, sentences: list[tuple[int, str]]) -> Rows:
        documents, texts = zip(*sentences, strict=True)
        distinct, places, lengths = (part.numpy() for part in self._split(tf.constant(texts)))
        numbers = np.fromiter(map(self._numbers.__getitem__, distinct), np.int32, len(distinct))
        return Rows(numbers[places], lengths.astype(np.int32), np.array(documents, np.int32))

    def _split_words(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        # One word more than fits shows later that the sentence was clipped.
        words = split_words(texts, self._lowercase, self._max_tokens)[:, : self._max_tokens + 1]
        distinct, places = tf.unique(words.values)
        return distinct, places, words.row_lengths()
