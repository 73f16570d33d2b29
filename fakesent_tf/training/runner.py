"""The whole job behind `train`: prepare, train, save and export."""

import functools
import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import tensorflow as tf

from fakesent_tf.core import files
from fakesent_tf.core.arrays import Sentences
from fakesent_tf.core.errors import FakesentError, SettingsError
from fakesent_tf.core.machine import check_not_forked
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.settings import Config
from fakesent_tf.core.storage import light_folder
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.exporting.light.publishing import publish_light
from fakesent_tf.exporting.publishing import publish_model
from fakesent_tf.model import Model, keras_backend, load
from fakesent_tf.nn.gpus import visible_gpus
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.network import Network, read_network
from fakesent_tf.nn.text import vocabulary
from fakesent_tf.training import devices, signals
from fakesent_tf.training.data.prepared import Prepared
from fakesent_tf.training.initial_network import outside_vectors
from fakesent_tf.training.loop import Callback, Hooks, Trainer
from fakesent_tf.training.outcome import outcome_of
from fakesent_tf.training.prepared_folder import is_finished, prepare_folder
from fakesent_tf.training.report import warn_of_shortfalls
from fakesent_tf.training.request import Request

_Scorer = Callable[[Callable[..., Any]], dict[str, float]]


def train(
    *,
    sentences: Sentences | None = None,
    labels: Iterable[Any] | None = None,
    classes: Iterable[Any] | None = None,
    callbacks: Iterable[Callback] = (),
    **settings: Any,
) -> Model:
    """Trains, resumes or continues a run. The other keywords are the flags of `fakesent train`.

    >>> history = []
    >>> model = fakesent_tf.train(
    ...     sentences=texts, objective="shuffle", word_vectors="none", max_steps=5,
    ...     callbacks=[history.append],
    ... )
    >>> history[-1]["step"]
    5

    Args:
      sentences: The corpus as any iterable of texts, in place of `corpus`, which takes paths.
      labels: One for each of `sentences`, to train a classifier. None or NaN is no label.
      classes: The labels that a `teacher` function chooses from.
      callbacks: Functions that get the metrics after each validation. A true result ends the run.
      teacher: Beside a name, a model or any function from a list of texts to vectors [n, dim].
        With `classes`, the function gives a label or a row of probabilities for each text.
      pairs: Beside a file's name, (query, document) pairs for `distill`. A document is a text or an
        id. The id of one of `sentences` is its place, from 0.
      corruption: A function from words [batch, (words)] and a stateless seed to the words of their
        fakes, in TensorFlow ops, for the objectives that detect fakes.
    """
    callbacks = [callbacks] if callable(callbacks) else list(callbacks or ())
    if not all(map(callable, callbacks)):
        raise SettingsError(f"callbacks= takes functions of the metrics. Received: {callbacks!r}.")
    return run(Request(settings, sentences, labels=labels, classes=classes), callbacks)[0]


def run(
    request: Request, callbacks: Iterable[Callback] = ()
) -> tuple[Model, dict[str, Any] | None]:
    """The model and its metrics. Workers other than the chief write nothing, and get no metrics."""
    check_not_forked()
    strategy = devices.make_strategy(request.config.replicas)
    chief, folder = devices.is_chief(strategy), request.folder
    owned = folder.owned() if chief else nullcontext()
    with _explained(request), signals.handled_by(signals.end), owned:
        scorer = _downstream_scorer(request.config) if chief else None
        if chief:
            prepare_folder(request)
        record = _shared_record(strategy, folder)
        config, request.has_begun = Config.from_record(record["settings"]), True
        if is_finished(folder, config):
            warn(f"{folder.path} is finished. Raise its limit to go on, or add --overwrite.")
            return load(folder.path), folder.read_metrics() if chief else None

        hooks = Hooks(request.function("corruption"), list(callbacks))
        network, metrics = _train(strategy, config, folder, hooks, scorer)
        metrics |= outcome_of(network).finish(folder.prepared)
        if not chief:
            return Model(KerasBackend([network])), None
        metrics |= {"corpus": record["corpus"], "vocabulary": record["vocabulary"]}
        warn_of_shortfalls(network, metrics, record)
        _with_outside_words(network).write(folder.model)
        del network
        gc.collect()  # Frees the optimizer and each replica's table before the export.
        return _publish(folder, metrics)


def _shared_record(strategy: tf.distribute.Strategy, folder: RunFolder) -> dict[str, Any]:
    devices.any_worker(strategy, False)  # The other workers wait here for the chief.
    record = folder.read_record()
    if record is None or not folder.is_prepared():
        raise FakesentError(
            f"This worker doesn't see what the chief prepared in {folder.path}. "
            "Put --run_dir on a file system that all the workers share."
        )
    return record


@contextmanager
def _explained(request: Request) -> Iterator[None]:
    """Tells the user how to go on with a run that stops, which is never with --overwrite."""
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
        raise FakesentError(
            f"Lost touch with another worker ({error.message:.200}). Start all the workers again. "
            f"{request.how_to_resume()}"
        ) from error
    except (MemoryError, tf.errors.ResourceExhaustedError) as error:
        raise FakesentError(
            f"Out of memory ({error!s:.200}). Lower --batch_size, --max_tokens or --hidden_size."
        ) from error
    except signals.ENDINGS:
        warn(f"Stopped. {request.how_to_resume()}")
        raise
    except Exception:
        if request.has_begun and request.config.overwrite:
            warn(f"--overwrite would start again from nothing. {request.how_to_resume()}")
        raise


def _train(
    strategy: tf.distribute.Strategy,
    config: Config,
    folder: RunFolder,
    hooks: Hooks,
    scorer: _Scorer | None,
) -> tuple[Network, dict[str, Any]]:
    with strategy.scope():
        network = read_network(folder.initial_model)
    network.settings = config
    precision, replicas = devices.choose_precision(config.precision), strategy.num_replicas_in_sync
    kind = "GPU" if visible_gpus() else "CPU"
    where = f"{replicas} {kind} {'replica' if replicas == 1 else 'replicas'}"
    say(f"Training {config.objective} with {config.encoder} on {where}, in {precision}.")
    network.set_precision(precision)
    if scorer:
        encode = Model(KerasBackend([network])).encode
        hooks = hooks._replace(downstream=functools.partial(scorer, encode))
    data = Prepared.for_training(folder.prepared)
    metrics = Trainer(strategy, network, data, folder, hooks).run()
    network.set_precision("float32")  # It is served in float32.
    return network.folded(), metrics | {"precision": precision, "replicas": replicas}


def _with_outside_words(network: Network) -> Network:
    """The vocabulary expansion of --expand_vectors."""
    config, encoder = network.settings, network.encoder
    if not config.expand_vectors:
        return network
    tokens, learned = encoder.tokens.split("\n"), encoder.embedding.offsets.numpy()
    words = vocabulary.expand(tokens, learned, outside_vectors(config))
    say(f"Added {len(words.tokens):,} words from {config.expand_vectors}.")
    return network.expanded(words)


def _publish(folder: RunFolder, metrics: dict[str, Any]) -> tuple[Model, dict[str, Any]]:
    model = load(folder.path)
    backend = keras_backend(model, "export")
    if backend.info.settings[0].row.light or light_folder.is_light(folder.light):
        _try_light(backend, folder, metrics)
    version = publish_model(backend, folder.exports, [metrics])
    metrics = {"export": version.relative_to(folder.path).as_posix()} | metrics
    files.write_json(folder.metrics, metrics)
    folder.trim()
    return model, metrics


def _try_light(backend: KerasBackend, folder: RunFolder, metrics: dict[str, Any]) -> None:
    try:
        light_folder.remove(folder.light)  # It has the weights from before this training.
        publish_light(backend, folder.light, [folder.path], [metrics])
    except Exception as error:  # The run is worth keeping, whatever went wrong.
        warn(f"This run has no light model. {error}")


def _downstream_scorer(config: Config) -> _Scorer | None:
    if not config.eval_tasks:
        return None
    from fakesent_tf.eval.validation import validation_scorer  # It loads scikit-learn.

    tasks = [task for entry in config.eval_tasks for task in entry.split(",")]
    return validation_scorer(tasks, config.data_dir)
