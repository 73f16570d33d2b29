"""Brings a run's folder to where training can start or go on."""

import hashlib
import itertools
import json
import os
import pkgutil
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from fakesent_tf.core import files
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.settings import Config, EncoderOptions, is_stand_in
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.run_folder import TEXTS, RunFolder
from fakesent_tf.nn.network import read_network
from fakesent_tf.nn.text.focus import read_focus_words
from fakesent_tf.tables.reading import fingerprint
from fakesent_tf.training.data.columns import ColumnIndex
from fakesent_tf.training.data.corpus import Corpus, Split, corpus_in_files, corpus_in_memory
from fakesent_tf.training.data.own_fakes import check_own_corruption
from fakesent_tf.training.data.pipeline import steps_per_epoch
from fakesent_tf.training.data.prepared import FEWEST_SENTENCES, Prepared
from fakesent_tf.training.data.statistics import CorpusStatistics
from fakesent_tf.training.initial_network import write_initial_network
from fakesent_tf.training.preparation import Preparation
from fakesent_tf.training.request import Request
from fakesent_tf.training.schedule import Schedule, State

Record = dict[str, Any]


def prepare_folder(request: Request) -> None:
    """Nothing in the folder changes until its replacement is ready."""
    folder, config = request.folder, request.config
    preparation = pkgutil.resolve_name(config.row.preparation)(request)
    record = None if config.overwrite else folder.read_record()
    is_prepared = folder.is_prepared()
    if record and is_prepared:
        folder.check_unchanged(record, config, _fingerprints_now(request, record))
        if is_finished(folder, config):
            return
    if record and record.get("retired"):
        raise InputError(
            f"{folder.path} holds a classifier of an earlier design, which predicts as it did but "
            "can't be trained further. Train in a new --run_dir, on the same table or with "
            f"--teacher={folder.path}."
        )
    corruption = request.function("corruption")
    if record and is_prepared:
        folder.write_record(config, record)
        preparation.facts = record
    else:
        if corruption:
            check_own_corruption(corruption)
        if request.sentences is None and any(map(is_stand_in, config.corpus)):
            raise request.lacks("sentences", config.corpus[0])
        with _corpus(request, record) as corpus:
            config = _start(request, preparation, corpus, record)
    index = ColumnIndex.open(folder.prepared)
    if preparation.has_columns and not index.whole:
        _finish(preparation, config, folder, index)


def is_finished(folder: RunFolder, config: Config) -> bool:
    if not (metrics := folder.read_metrics()):
        return False
    data = Prepared.for_training(folder.prepared)
    schedule = Schedule(config, steps_per_epoch(data.training, config.batch_size), data.seconds)
    return schedule.finished(
        State(metrics["steps"], metrics["seconds"], setbacks=metrics["setbacks"])
    )


def _start(
    request: Request, preparation: Preparation, corpus: Corpus, record: Record | None
) -> Config:
    """Writes the record, the shards and the initial network. Returns the recorded settings."""
    folder, asked = request.folder, request.config
    facts: Record = {"corpus_fingerprint": corpus.fingerprint}
    for name in TEXTS:
        if name != "corpus" and getattr(asked, name):
            facts[f"{name}_fingerprint"] = _fingerprint(request, name, record)
    if record:
        folder.check_unchanged(record, asked, facts)
    else:
        models = [f"{name}/{layout.MODEL}" for name in (asked.init_from, asked.teacher) if name]
        models.append(f"{asked.teacher}/{layout.LIGHT_GRAPH}")
        texts = [*corpus.files, asked.focus_words, asked.validation, asked.pairs]
        folder.check_spares([*texts, *models])
    preparation.facts = record or facts

    split = preparation.split(corpus)  # A table's faults show before any download.
    preparation.check_sources()
    with files.scratch_path(folder.path) as staged:
        staged.mkdir()
        statistics = read_statistics(corpus, split, asked, staged, preparation.has_columns)
        preparation.keep_documents(corpus, request.questions, staged)
        config = request.config_with(preparation.choose(statistics))
        preparation.facts |= write_initial_network(config, preparation, statistics, staged)
        if not record:
            folder.clear()
        folder.write_record(config, preparation.facts)
        request.has_begun = True
        heldout = Prepared.open(staged).heldout
        files.write_text(folder.heldout, "".join(f"{text}\n" for text in heldout))
        folder.adopt(staged)
    return config


def read_statistics(
    corpus: Corpus, split: Split | None, reading: EncoderOptions, folder: Path, keep_texts: bool
) -> CorpusStatistics:
    statistics = CorpusStatistics(folder, reading, corpus.config.seed, keep_texts)
    if split:
        statistics.read_split(split)
    else:
        statistics.read(itertools.islice(corpus.sentences(), corpus.config.max_sentences))
    if statistics.sentences < FEWEST_SENTENCES:
        raise InputError(
            f"Training needs at least {FEWEST_SENTENCES} sentences, and thousands to be "
            f"of use, but {corpus.name} gave {statistics.sentences}. "
            "Add text, or check how it is read with `fakesent preview`."
        )
    return statistics


def _finish(
    preparation: Preparation, config: Config, folder: RunFolder, index: ColumnIndex
) -> None:
    began = time.monotonic() - index.seconds
    network = read_network(folder.initial_model)
    network.settings = config  # Its limits may have changed since.
    preparation.finish(network, folder.prepared, index).write(folder.initial_model)
    index.seconds, index.whole = time.monotonic() - began, True
    index.save(folder.prepared)


def _corpus(request: Request, record: Record | None) -> AbstractContextManager[Corpus]:
    if request.sentences is None:
        return nullcontext(corpus_in_files(request.config, record))
    scratch = request.folder.path
    return corpus_in_memory(request.config, scratch, request.sentences, **request.arguments)


def _fingerprints_now(request: Request, record: Record) -> Record:
    """A prepared run can do without the texts that have gone, unless the user names them."""
    found = {}
    for name in TEXTS:
        value = getattr(request.config, name)
        if value is None or (is_stand_in(value) and name not in request.named):
            continue
        try:
            found[f"{name}_fingerprint"] = _fingerprint(request, name, record)
        except InputError:
            if name in request.named:
                raise
    return found


def _fingerprint(request: Request, name: str, record: Record | None) -> str:
    """A checksum of the text that the setting `name` gives."""
    value = getattr(request.config, name)
    if name == "corpus":
        with _corpus(request, record) as corpus:
            return corpus.fingerprint
    if name == "validation":
        return fingerprint([os.path.expanduser(value)])
    if name == "pairs":
        content = json.dumps(request.questions.pairs if request.questions else [])
    else:
        content = str(sorted(read_focus_words(value, request.config.casing)))
    return hashlib.sha256(content.encode()).hexdigest()
