"""Brings a run's folder to where training can start or go on."""

import hashlib
import os
from contextlib import AbstractContextManager
from typing import Any

from fakesent_tf.config.settings import DEFAULT_VECTORS, Config, is_stand_in
from fakesent_tf.data.own_fakes import check_own_corruption
from fakesent_tf.data.pipeline import steps_per_epoch
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.objectives.classify.corpus import epochs_for
from fakesent_tf.readers.reading import fingerprint
from fakesent_tf.runs.corpus import Corpus, open_corpus
from fakesent_tf.runs.filling import fill_columns, needs_columns
from fakesent_tf.runs.preparation import prepare, take_census
from fakesent_tf.runs.request import Request
from fakesent_tf.runs.sourcing import named_teacher, open_sources, suited
from fakesent_tf.storage import layout
from fakesent_tf.storage.run_folder import RunFolder
from fakesent_tf.support import files
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.text.focus import read_focus_words
from fakesent_tf.training.schedule import Schedule, State


def set_up(request: Request) -> None:
    """Nothing in the folder changes until its replacement is ready."""
    folder, config = request.folder, request.config
    record = None if config.overwrite else folder.read_record()
    teacher = None
    if record and folder.is_prepared():
        facts = _focus(config)[1] if "focus_words" in request.named else {}
        facts |= _of_validation(config) if "validation" in request.named else {}
        if "corpus" in request.named:  # Otherwise the shards will do, wherever the files have gone.
            with _corpus(request, record) as corpus:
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
        with _corpus(request, record) as corpus:
            record, teacher = _prepare(request, corpus, record)
    if needs_columns(request.config, folder):
        teacher = teacher or named_teacher(request)
        fill_columns(request.config, folder, teacher, record["needs_starting_table"])


def is_finished(folder: RunFolder, config: Config) -> bool:
    if not (metrics := folder.read_metrics()):
        return False
    data = Prepared.open(folder.prepared)
    schedule = Schedule(config, steps_per_epoch(data.training, config.batch_size), data.seconds)
    return schedule.finished(
        State(metrics["steps"], metrics["seconds"], setbacks=metrics["setbacks"])
    )


def _corpus(request: Request, record: dict[str, Any] | None) -> AbstractContextManager[Corpus]:
    return open_corpus(
        request.config, request.folder.path, request.sentences, request.labels, record
    )


def _of_validation(config: Config) -> dict[str, str]:
    path = config.validation
    return {"validation_fingerprint": fingerprint([os.path.expanduser(path)])} if path else {}


def _focus(config: Config) -> tuple[set[str], dict[str, str]]:
    """The words of --focus_words, and what the record says of them."""
    if not config.focus_words:
        return set(), {}
    words = read_focus_words(config.focus_words, config.casing)
    digest = hashlib.sha256(f"{sorted(words)}".encode())
    return words, {"focus_words_fingerprint": digest.hexdigest()}


def _prepare(
    request: Request, corpus: Corpus, record: dict[str, Any] | None
) -> tuple[dict[str, Any], Teacher | None]:
    """Returns what the folder now records, and any teacher that it opened."""
    folder, config = request.folder, request.config
    focus, of_focus = _focus(config)
    facts: dict[str, Any] = {
        "corpus_fingerprint": corpus.fingerprint,
        "named_settings": sorted(request.named),
    }
    facts |= of_focus | _of_validation(config)
    if record:
        folder.check_unchanged(record, config, facts)
        facts = record
    else:
        models = [name for name in (config.init_from, config.teacher) if name]
        in_runs = [f"{name}/{layout.MODEL}" for name in models]
        folder.check_spares([*corpus.files, *in_runs, config.focus_words, config.validation])

    # A table's faults show before any download.
    labelled = corpus.labelled() if corpus.labelled else None
    sources = open_sources(request)
    if request.chosen.get("word_vectors"):
        facts["word_vectors_unavailable"] = DEFAULT_VECTORS
    with files.scratch_path(folder.path) as staged:
        staged.mkdir()
        census = take_census(config, corpus, labelled, staged)
        sources = suited(request, sources, census)
        if labelled:
            request.lengthen(epochs_for(len(labelled.training)))
        config = request.config
        facts |= prepare(config, census, sources, staged, focus)
        if not record:
            folder.clear()
        folder.write_record(config, facts)
        request.has_begun = True
        heldout = Prepared.open(staged).heldout
        files.write_text(folder.heldout, "".join(f"{text}\n" for text in heldout))
        folder.adopt(staged)
    return facts, sources.teacher
