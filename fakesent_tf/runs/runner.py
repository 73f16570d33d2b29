"""The whole job behind `train`: prepare, train, save and export."""

import functools
import gc
import hashlib
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import tensorflow as tf

from fakesent_tf.config.settings import DEFAULT_VECTORS, Config
from fakesent_tf.data.pipeline import steps_per_epoch
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.exporting.publishing import publish_model
from fakesent_tf.model import Model, load
from fakesent_tf.modeling.network import read_network
from fakesent_tf.readers.reading import corpus_files, fingerprint
from fakesent_tf.runs.preparation import outside_vectors, prepare
from fakesent_tf.runs.request import Request
from fakesent_tf.storage.run_folder import RunFolder
from fakesent_tf.support import files
from fakesent_tf.support.errors import FakesentError
from fakesent_tf.support.messages import say
from fakesent_tf.text import vocabulary
from fakesent_tf.text.focus import read_focus_words
from fakesent_tf.text.vectors import FetchError, locate
from fakesent_tf.training import devices
from fakesent_tf.training.loop import Trainer
from fakesent_tf.training.schedule import Schedule, State

_Scorer = Callable[[Callable[..., Any]], dict[str, float]]


def train(**settings: Any) -> Model:
    """Trains, resumes or continues a run. The keywords are the flags of `fakesent train`."""
    return run(Request(settings))[0]


def run(request: Request) -> tuple[Model, dict[str, Any] | None]:
    """The model and its metrics. Workers other than the chief write nothing, and get no metrics."""
    strategy = devices.make_strategy(request.config.replicas)
    chief, folder = devices.is_chief(strategy), request.folder
    try:
        with folder.owned() if chief else nullcontext():
            scorer = _downstream_scorer(request.config) if chief else None
            if chief:
                _set_up(request)
            devices.wait_for_chief(strategy)
            record = folder.read_record()
            if record is None or not folder.is_prepared():
                raise FakesentError(
                    f"This worker doesn't see what the chief prepared in {folder.path}. "
                    "Put --run_dir on a file system that all the workers share."
                )
            config, data = Config.from_record(record["settings"]), Prepared.open(folder.prepared)
            metrics = folder.read_metrics()
            if metrics and _is_finished(config, data, metrics):
                say(f"{folder.path} is finished. Raise its limit to go on, or add --overwrite.")
                return load(folder.path), metrics if chief else None
            model, metrics = _train(strategy, config, data, folder, scorer)
            if not chief:
                return model, None
            del model
            gc.collect()  # Frees the optimizer and each replica's table before the export.
            return _publish(
                folder, metrics | {key: record[key] for key in ("corpus", "vocabulary")}
            )
    except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
        raise FakesentError(
            f"Lost touch with another worker ({error.message:.200}). Start all the workers again "
            "with the same command, and they resume from the last checkpoint."
        ) from error


def _set_up(request: Request) -> None:
    """Leaves the folder prepared. Nothing in it changes until its replacement is ready."""
    folder, config = request.folder, request.config
    corpus = corpus_files(config.corpus)
    facts = {"corpus_fingerprint": fingerprint(corpus), "named_settings": sorted(request.named)}
    focus = read_focus_words(config.focus_words, config.lowercase) if config.focus_words else set()
    if focus:
        facts["focus_words_fingerprint"] = hashlib.sha256(f"{sorted(focus)}".encode()).hexdigest()
    record = None if config.overwrite else folder.read_record()
    if record:
        folder.check_unchanged(record, config, facts)
        facts = record
    if record and folder.is_prepared():
        metrics = folder.read_metrics()
        if not (metrics and _is_finished(config, Prepared.open(folder.prepared), metrics)):
            folder.write_record(config, record)
        return

    vectors = None
    if not config.learns_vectors and not config.init_from:
        try:
            vectors = locate(config.word_vectors, config.lowercase)
        except FetchError:
            if record or config.corpus or config.word_vectors != DEFAULT_VECTORS:
                raise
            say(f"Can't fetch {DEFAULT_VECTORS}, so this run learns its word vectors instead.")
            config, facts["word_vectors_unavailable"] = request.without_vectors(), DEFAULT_VECTORS
    with files.scratch_path(folder.path) as staged:
        staged.mkdir()
        facts |= prepare(config, corpus, vectors, staged, focus)
        if not record:
            folder.clear()
        folder.write_record(config, facts)
        heldout = Prepared.open(staged).heldout
        files.write_text(folder.path / "heldout.txt", "".join(f"{text}\n" for text in heldout))
        folder.adopt(staged)


def _is_finished(config: Config, data: Prepared, metrics: dict[str, Any]) -> bool:
    schedule = Schedule(config, steps_per_epoch(data.training, config.batch_size))
    return schedule.finished(
        State(metrics["steps"], metrics["seconds"], setbacks=metrics["setbacks"])
    )


def _train(
    strategy: tf.distribute.Strategy,
    config: Config,
    data: Prepared,
    folder: RunFolder,
    scorer: _Scorer | None,
) -> tuple[Model, dict[str, Any]]:
    with strategy.scope():
        network = read_network(folder.initial_model)
    network.settings = config
    precision, replicas = devices.choose_precision(config.precision), strategy.num_replicas_in_sync
    kind = "GPU" if tf.config.get_visible_devices("GPU") else "CPU"
    where = f"{replicas} {kind} replica{'s' * (replicas > 1)}"
    say(f"Training {config.objective} with {config.encoder} on {where}, in {precision}.")
    model = Model([network], precision=precision)
    downstream = functools.partial(scorer, model.encode) if scorer else None
    metrics = Trainer(strategy, network, data, folder.path, downstream).run()
    if devices.is_chief(strategy):
        if config.expand_vectors:
            tokens, learned = network.encoder.tokens.split("\n"), network.encoder.embedding.offsets
            words = vocabulary.expand(tokens, learned.numpy(), outside_vectors(config))
            say(f"Added {len(words.tokens):,} words from {config.expand_vectors}.")
            network = network.expanded(words)
        network.write(folder.model)
    return model, metrics | {"precision": precision, "replicas": replicas}


def _publish(folder: RunFolder, metrics: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
    model = load(folder.path)
    version = publish_model(model, folder.exports, [metrics])
    metrics = {"export": f"export/{version.name}"} | metrics
    files.write_json(folder.metrics, metrics)
    return model, metrics


def _downstream_scorer(config: Config) -> _Scorer | None:
    if not config.eval_tasks:
        return None
    from fakesent_tf.eval.validation import validation_scorer  # It loads scikit-learn.

    tasks = [task for entry in config.eval_tasks for task in entry.split(",")]
    return validation_scorer(tasks, config.data_dir)
