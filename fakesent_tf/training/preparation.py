"""The steps before training that an objective may take differently, in the order of their calls."""

import math
from pathlib import Path
from typing import Any

from fakesent_tf.core.errors import FetchError
from fakesent_tf.core.messages import duration, say, warn
from fakesent_tf.core.objective_table import Settings
from fakesent_tf.core.settings import DEFAULT_VECTORS, Config
from fakesent_tf.nn.network import Network, new_encoder, objective_class
from fakesent_tf.nn.text import vocabulary
from fakesent_tf.nn.text.vectors import VectorSource, locate
from fakesent_tf.nn.text.vocabulary import Vocabulary
from fakesent_tf.nn.transfer import transfer
from fakesent_tf.tables.questions import Questions
from fakesent_tf.training.data import columns
from fakesent_tf.training.data.corpus import Corpus, Split
from fakesent_tf.training.data.prepared import open_texts
from fakesent_tf.training.data.statistics import CorpusStatistics
from fakesent_tf.training.request import Request

COLUMNS_SHARE = 0.4  # The most of --max_minutes that goes on the training sentences' columns.


class Preparation:
    """The steps as most objectives take them. An objective's row may name a subclass."""

    remedy_for_poor_tokens = "--subwords=8000"

    def __init__(self, request: Request) -> None:
        self.request, self.may_choose = request, request.may_choose
        self.asked = request.config  # The settings before `choose`.
        self.facts: dict[str, Any] = {}  # For the run's record, from which `finish` reads them.
        self.has_english_tokens = False
        self._chosen: Settings = {}

    @property
    def has_columns(self) -> bool:
        return bool(objective_class(self.asked).columns(self.asked))

    def split(self, corpus: Corpus) -> Split | None:
        """With None, the corpus's sentences are read, and some runs of them are held out."""
        return None

    def check_sources(self) -> None:
        """Fails before the corpus is read, if the network's vectors can't be had."""
        try:
            self.token_source(self.asked)
        except FetchError:
            if self.asked.corpus or not self.may_choose("word_vectors"):
                raise
            warn(f"Can't fetch {DEFAULT_VECTORS}, so this run learns its word vectors instead.")
            self._chosen = {"word_vectors": "none"}
            self.facts["word_vectors_unavailable"] = DEFAULT_VECTORS

    def keep_documents(self, corpus: Corpus, questions: Questions | None, folder: Path) -> None:
        """Writes to the prepared `folder` what the objective needs beside the sentences."""

    def choose(self, statistics: CorpusStatistics) -> Settings:
        """The settings to take in place of defaults that don't suit this corpus."""
        return self._chosen

    def token_source(self, config: Config) -> VectorSource | None:
        """None where the tokens are learned, or are those of --init_from."""
        if config.learns_vectors or config.init_from:
            return None
        self.has_english_tokens = config.word_vectors == DEFAULT_VECTORS
        return locate(config.word_vectors, config.casing)

    def vocabulary(self, config: Config, words: dict[str, int]) -> Vocabulary:
        if config.subwords:
            return vocabulary.of_subwords(config.subwords, words, config.embedding_size, True)
        return vocabulary.build(config, self.token_source(config), words)

    def encoder(
        self, config: Config, tokens: Vocabulary, words: dict[str, int], trained: Network | None
    ) -> dict[str, Any]:
        """The encoder's config. `trained` is the network of --init_from."""
        return new_encoder(config, tokens)

    def objective_options(self, config: Config) -> dict[str, Any]:
        """More arguments for the objective's constructor."""
        return {}

    def initialize(self, network: Network, trained: Network | None, heldout: list[str]) -> None:
        """Fills the weights that follow neither from the seed nor from the vocabulary."""
        if trained:
            transfer(trained, network)

    def finish(self, network: Network, folder: Path, index: columns.ColumnIndex) -> Network:
        """Fills the columns of the prepared `folder`, and returns the network to train.

        It is called only if there are columns, and again if it was interrupted.
        """
        config = network.settings
        makers = objective_class(config).columns(config)
        parts = [
            columns.Part.of_sentences(part, open_texts(folder, part), COLUMNS_SHARE)
            for part in ("validation", "training")
        ]
        fill_columns(folder, index, parts, makers, config.max_minutes)
        return network


def fill_columns(
    folder: Path,
    index: columns.ColumnIndex,
    parts: list[columns.Part],
    makers: dict[str, columns.ColumnMaker],
    max_minutes: float | None,
) -> None:
    columns.fill(folder, index, parts, makers, 60 * (max_minutes or math.inf))
    names = " and ".join(makers)
    say(f"Ran the {names} on {index.rows['training']:,} sentences, in {duration(index.seconds)}.")
    lost = [
        f"{index.rows[part.name]:,} of {part.size:,} ({part.name})"
        for part in parts
        if index.rows.get(part.name, 0) < part.size
    ]
    if lost:
        warn(
            f"--max_minutes={max_minutes:g} stopped the {names} at {' and '.join(lost)}, so the "
            "model learns from less. Leave that flag out, in a new run, for the full quality."
        )
