"""Brings a run's folder to where training can start or go on."""

import hashlib
from typing import Any

from fakesent_tf.config.settings import DEFAULT_VECTORS, Config, is_stand_in
from fakesent_tf.data.own_fakes import check_own_corruption
from fakesent_tf.data.pipeline import steps_per_epoch
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.runs import teaching
from fakesent_tf.runs.corpus import Corpus, open_corpus
from fakesent_tf.runs.labelling import label, needs_columns
from fakesent_tf.runs.preparation import prepare
from fakesent_tf.runs.request import Request
from fakesent_tf.storage import layout
from fakesent_tf.storage.run_folder import RunFolder
from fakesent_tf.support import files
from fakesent_tf.support.messages import warn
from fakesent_tf.text.focus import read_focus_words
from fakesent_tf.text.teachers.teacher import Teacher
from fakesent_tf.text.vectors import FetchError
from fakesent_tf.training.schedule import Schedule, State


def set_up(request: Request) -> None:
    """Nothing in the folder changes until its replacement is ready."""
    folder, config = request.folder, request.config
    record = None if config.overwrite else folder.read_record()
    teacher = None
    if record and folder.is_prepared():
        facts = _focus(config)[1] if "focus_words" in request.named else {}
        if "corpus" in request.named:  # Otherwise the shards will do, wherever the files have gone.
            with open_corpus(config, request.sentences, folder.path, record) as corpus:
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
        with open_corpus(config, request.sentences, folder.path, record) as corpus:
            teacher = _teacher(request)
            record = _prepare(request, corpus, teacher, record)
    if needs_columns(config, folder):
        label(config, folder, teacher or _teacher(request), record["needs_starting_table"])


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


def _prepare(
    request: Request, corpus: Corpus, teacher: Teacher | None, record: dict[str, Any] | None
) -> dict[str, Any]:
    """Returns what the folder now records."""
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
        models = [name for name in (config.init_from, config.teacher) if name]
        in_runs = [f"{name}/{layout.MODEL}" for name in models]
        folder.check_spares([*corpus.files, *in_runs, config.focus_words])

    try:
        sources = teaching.sources(config, teacher)
    except FetchError:
        if record or config.corpus or teacher or config.word_vectors != DEFAULT_VECTORS:
            raise
        warn(f"Can't fetch {DEFAULT_VECTORS}, so this run learns its word vectors instead.")
        config, facts["word_vectors_unavailable"] = request.without_vectors(), DEFAULT_VECTORS
        sources = teaching.Sources()
    with files.scratch_path(folder.path) as staged:
        staged.mkdir()
        facts |= prepare(config, corpus, sources, staged, focus)
        if not record:
            folder.clear()
        folder.write_record(config, facts)
        request.has_begun = True
        heldout = Prepared.open(staged).heldout
        files.write_text(folder.heldout, "".join(f"{text}\n" for text in heldout))
        folder.adopt(staged)
    return facts


def _teacher(request: Request) -> Teacher | None:
    config = request.config
    if not (config.row.teacher and config.teacher):
        return None
    return teaching.open_teacher(config.teacher, request.function("teacher"))
