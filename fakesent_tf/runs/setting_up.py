"""Brings a run's folder to where training can start or go on."""

import hashlib
import math
from typing import Any

from fakesent_tf.config.settings import DEFAULT_VECTORS, Config, is_stand_in
from fakesent_tf.data import columns
from fakesent_tf.data.own_fakes import check_own_corruption
from fakesent_tf.data.pipeline import steps_per_epoch
from fakesent_tf.data.prepared import Prepared, open_texts
from fakesent_tf.modeling.network import objective_class
from fakesent_tf.runs.corpus import Corpus, open_corpus
from fakesent_tf.runs.preparation import prepare
from fakesent_tf.runs.request import Request
from fakesent_tf.storage.model_file import find
from fakesent_tf.storage.run_folder import RunFolder
from fakesent_tf.support import files
from fakesent_tf.support.messages import duration, say, warn
from fakesent_tf.text.focus import read_focus_words
from fakesent_tf.text.vectors import FetchError, locate
from fakesent_tf.training.schedule import Schedule, State

_COLUMNS_SHARE = 0.3  # Of a time limit.


def set_up(request: Request) -> None:
    """Nothing in the folder changes until its replacement is ready."""
    folder, config = request.folder, request.config
    record = None if config.overwrite else folder.read_record()
    if record and folder.is_prepared():
        facts = _focus(config)[1] if "focus_words" in request.named else {}
        if "corpus" in request.named:  # Otherwise the shards will do, wherever the files have gone.
            with open_corpus(config, request.sentences, folder.path) as corpus:
                facts["corpus_fingerprint"] = corpus.fingerprint
        folder.check_unchanged(record, config, facts)
        if is_finished(folder, config):
            return
        request.function("corruption")
        folder.write_record(config, record)
    else:
        if request.sentences is None and any(map(is_stand_in, config.corpus)):
            raise request.lacks("sentences", config.corpus[0])
        if corruption := request.function("corruption"):
            check_own_corruption(corruption)
        with open_corpus(config, request.sentences, folder.path) as corpus:
            _prepare(request, corpus, record)
    _fill_columns(request)


def is_finished(folder: RunFolder, config: Config) -> bool:
    if not (metrics := folder.read_metrics()):
        return False
    data = Prepared.open(folder.prepared)
    schedule = Schedule(config, steps_per_epoch(data.training, config.batch_size), data.seconds)
    return schedule.finished(
        State(metrics["steps"], metrics["seconds"], setbacks=metrics["setbacks"])
    )


def _focus(config: Config) -> tuple[set[str], dict[str, str]]:
    """The words of --focus_words, and what the record says of them."""
    if not config.focus_words:
        return set(), {}
    words = read_focus_words(config.focus_words, config.lowercase)
    digest = hashlib.sha256(f"{sorted(words)}".encode())
    return words, {"focus_words_fingerprint": digest.hexdigest()}


def _prepare(request: Request, corpus: Corpus, record: dict[str, Any] | None) -> None:
    folder, config = request.folder, request.config
    focus, of_focus = _focus(config)
    facts: dict[str, Any] = {
        "corpus_fingerprint": corpus.fingerprint,
        "named_settings": sorted(request.named),
    }
    facts |= of_focus
    if record:
        folder.check_unchanged(record, config, facts)
        facts = record
    else:
        start = config.init_from and str(find(config.init_from))
        folder.check_spares([*corpus.files, start, config.focus_words])

    vectors = None
    if not config.learns_vectors and not config.init_from:
        try:
            vectors = locate(config.word_vectors, config.lowercase)
        except FetchError:
            if record or config.corpus or config.word_vectors != DEFAULT_VECTORS:
                raise
            warn(f"Can't fetch {DEFAULT_VECTORS}, so this run learns its word vectors instead.")
            config, facts["word_vectors_unavailable"] = request.without_vectors(), DEFAULT_VECTORS
    with files.scratch_path(folder.path) as staged:
        staged.mkdir()
        facts |= prepare(config, corpus, vectors, staged, focus)
        if not record:
            folder.clear()
        folder.write_record(config, facts)
        request.has_begun = True
        heldout = Prepared.open(staged).heldout
        files.write_text(folder.heldout, "".join(f"{text}\n" for text in heldout))
        folder.adopt(staged)


def _fill_columns(request: Request) -> None:
    config, folder = request.config, request.folder.prepared
    if columns.ColumnIndex.open(folder).whole:
        return
    if not (makers := objective_class(config).columns(config)):
        return
    texts = open_texts(folder)
    seconds = _COLUMNS_SHARE * 60 * (config.max_minutes or math.inf)
    index = columns.fill(folder, texts, makers, seconds)
    labelled, there = index.rows["training"], len(texts["training"])
    say(
        f"{', '.join(makers).capitalize()}: {labelled:,} sentences in {duration(index.seconds)}."
        + f" The other {there - labelled:,} are left out, to leave time to train."
        * (labelled < there)
    )
