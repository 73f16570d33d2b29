"""What the student trains on: real rows, fakes and prose, each with its teachers' targets."""

import math
from pathlib import Path

import numpy as np
import tensorflow as tf

from fakesent_tf.classify import fakes
from fakesent_tf.classify.ensemble import Ensemble, LabelledRows
from fakesent_tf.classify.objective import TARGETS
from fakesent_tf.classify.plan import WRAPPED_SHARE, Plan
from fakesent_tf.core.arrays import batched, unit_length
from fakesent_tf.core.messages import duration, say
from fakesent_tf.core.special_tokens import UNKNOWN
from fakesent_tf.nn.network import Network
from fakesent_tf.nn.text.tokenizer import Tokenizer
from fakesent_tf.teachers.teacher import in_chunks
from fakesent_tf.training.data import columns
from fakesent_tf.training.data.prepared import TokenRows, write_token_rows

VECTOR_SIZE = 128  # The teacher's vectors are cut to this many principal components.
_MOST_TABLE_CLASSES = 128  # With more, a token's logits are left out of the table.
_PROSE_SHARE, _PCA_TEXTS, _VALIDATION_ROWS = 0.05, 1_500, 256
_TIME_SHARE = 0.25  # Of --max_minutes.
_FEWEST_AND_MOST_REPEATS = 0.5, 3
_PART = "fakes"


def table_columns(classes: int, vector_size: int) -> int:
    """How many of the last columns of the student's table hold its teachers' view of each token."""
    return vector_size + (classes if classes <= _MOST_TABLE_CLASSES else 0)


def token_ids(tokenizer: Tokenizer, texts: list[str]) -> tf.RaggedTensor:
    return tf.concat([tokenizer.read(tf.constant(x)).ids for x in batched(texts, 2_000)], axis=0)


class ExampleMaker:
    """Makes the texts. `texts` are the real rows, in random order."""

    def __init__(self, network: Network, ensemble: Ensemble, texts: list[str], plan: Plan) -> None:
        self._network, self._ensemble, self._plan = network, ensemble, plan
        self._classes, seed = len(network.objective.classes), network.settings.seed
        self._tokens = network.encoder.tokens.split("\n")
        embedding = network.encoder.embedding
        table, tabled = embedding.table.numpy()[1:], self._tokens[embedding.learned :]
        if embedding.projection is not None:
            table = table[:, : -table_columns(self._classes, network.objective.vector_size) or None]
        self._real = texts[: plan.real_rows]
        self._prose = fakes.unrelated_prose(tabled if table.shape[1] else [], seed)
        self._made = fakes.make_fakes(texts, plan.fakes, tabled, table, seed)
        # Some prose is labelled too, so that the student learns where off-topic text lies.
        for number, text in enumerate(self._prose[: int(_PROSE_SHARE * len(self._made))]):
            length = len(self._made[number].split())
            self._made.append(" ".join(text.split()[: max(length, 3)]))
        np.random.default_rng(seed).shuffle(self._made)
        sample = ensemble(self._made[:_PCA_TEXTS] or self._real[:1])[1]
        self._mean = sample.mean(axis=0)
        directions = np.linalg.eigh((sample - self._mean).T @ (sample - self._mean))[1]
        self._components = directions[:, ::-1][:, :VECTOR_SIZE]

    def targets(self, texts: list[str]) -> np.ndarray:
        logits, vectors = self._ensemble(texts)
        vectors = unit_length((vectors - self._mean) @ self._components)
        return np.hstack([logits, vectors]).astype(np.float16)

    def fill_table(self) -> None:
        """Adds what the teachers make of each token alone, which reaches tokens that no row has."""
        embedding = self._network.encoder.embedding
        count = table_columns(self._classes, self._network.objective.vector_size)
        if embedding.projection is None or not count:
            return
        texts = [token.removeprefix("##") or "#" for token in self._tokens[embedding.learned :]]
        alone = in_chunks(self.targets, texts, "Labelling tokens").astype(np.float32)
        table = embedding.table.numpy()[1:]
        parts = [table[:, :-count], *np.split(alone - alone.mean(axis=0), [self._classes], axis=1)]
        scaled = [part / (np.sqrt(np.square(part).sum(axis=1).mean()) or 1) for part in parts]
        embedding.fill_table(np.hstack([scaled[0], np.hstack(scaled[1:])[:, -count:]]))

    def write(self, folder: Path, validation: list[str], outranking: LabelledRows | None) -> int:
        """Labels the texts, or goes on doing so, and writes them as a prepared corpus.

        Args:
          folder: Where to write.
          validation: The held-out texts.
          outranking: The first real rows, if their labels are to correct the teacher's logits.

        Returns:
          How many real rows there are. They are the first examples.
        """
        config, held = self._network.settings, validation[:_VALIDATION_ROWS]
        texts, start = [*held, *self._real, *self._made], len(held)
        targets = self._labelled(folder, texts, start + len(self._real))
        if outranking:
            _correct(targets[start:, : self._classes], outranking.labels[: len(self._real)])
        ids = self._ids(texts[: len(targets)])
        rows, sources = self._examples(ids[start:], targets[start:, : self._classes])
        rows = [row[: config.training_tokens] for row in rows]
        training = TokenRows(rows, {TARGETS: targets[start + sources]})
        write_token_rows(folder, training, TokenRows(ids[:start], {TARGETS: targets[:start]}))
        return len(self._real)

    def _labelled(self, folder: Path, texts: list[str], real: int) -> np.ndarray:
        """The targets of the first `real` texts, and of as many others as there is time for."""
        folder.mkdir(exist_ok=True)
        index = columns.ColumnIndex.open(folder)
        say(f"Labelling {len(self._real):,} rows and {len(self._made):,} fakes.")
        part = columns.Part(_PART, len(texts), lambda rows: [texts[n] for n in rows], _TIME_SHARE)
        parts = [part._replace(size=real, share=math.inf), part]
        limit = 60 * (self._network.settings.max_minutes or math.inf)
        columns.fill(folder, index, parts, {TARGETS: self.targets}, limit)
        say(f"Labelled them in {duration(index.seconds)}.")
        return index.columns(folder, _PART)[TARGETS].read(np.arange(index.rows[_PART]))

    def _examples(
        self, ids: list[np.ndarray], logits: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Each example's ids, and the number of the real row or fake whose targets it takes."""
        random, best = np.random.default_rng(self._network.settings.seed), logits.argmax(axis=1)
        real, made = np.split(np.arange(len(ids)), [len(self._real)])
        repeats = _repeats(best[made], best[real], random)
        sources = np.concatenate([real, made.repeat(repeats), real])  # Real rows count twice.
        rows = [ids[source] for source in sources]
        if self._plan.has_long_texts:
            return rows, sources
        prose = fakes.with_decoys(np.concatenate(self._ids(self._prose)), ids[: len(real)], random)
        # A fake with no clear label would be lost in the prose, and teach only noise.
        leads = (logits.max(axis=1) - logits.mean(axis=1, dtype=np.float32))[sources]
        is_clear = (leads >= np.median(leads)) | (sources < len(real))
        chosen = random.choice(sources[is_clear], int(WRAPPED_SHARE * len(sources)))
        rows += [fakes.wrapped(ids[source], prose, random) for source in chosen]
        return rows, np.concatenate([sources, chosen])

    def _ids(self, texts: list[str]) -> list[np.ndarray]:
        ids = token_ids(self._network.encoder.tokenizer, texts)
        rows = np.split(ids.values.numpy(), ids.row_splits.numpy()[1:-1])
        return [row if len(row) else np.array([UNKNOWN], np.int32) for row in rows]


def _repeats(made: np.ndarray, real: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """How often to use each fake, so that their classes are about as common as the real rows'.

    Where the task is to find damaged text, for one, nearly all fakes are of one class.
    """
    shares = np.bincount(real, minlength=made.max(initial=0) + 1)[made] / len(real)
    ratios = np.clip(shares * len(made) / np.bincount(made)[made], *_FEWEST_AND_MOST_REPEATS)
    return (ratios + random.random(len(made))).astype(int)


def _correct(logits: np.ndarray, labels: np.ndarray) -> None:
    """In place, makes the first rows' logits favour their true labels, as surely as before."""
    for row, own in zip(logits, labels, strict=False):
        if labels.ndim == 2:
            row[:] = np.abs(row) * np.where(np.isin(np.arange(len(row)), own), 1, -1)
        else:
            row[[own, row.argmax()]] = row[[row.argmax(), own]]
