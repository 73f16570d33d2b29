"""This package and stock Keras, for speed.py. A contender is a function that returns its tokens.

"Keras" is the stock recurrent layers on padded batches of like length, with the same tokenizer,
pipeline, loss and optimizer as ours.
"""

import atexit
import itertools
import statistics
import time
import timeit

import numpy as np
import tensorflow as tf

import fakesent_tf
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.layers.recurrent import Engine
from fakesent_tf.modeling.network import read_network
from fakesent_tf.training import devices
from fakesent_tf.training.batches import training_batches
from fakesent_tf.training.steps import Steps

EDGES = 2  # The start and end tokens.


def machine_facts():
    """The best rate of a large matrix product, and whether the hardware has bfloat16."""
    matrix = tf.random.normal([2048, 2048])
    seconds = min(timeit.repeat(lambda: float((matrix @ matrix)[0, 0]), number=1, repeat=20))
    return 2 * 2048**3 / seconds, devices.choose_precision("auto") == "bfloat16"


def set_up(folder, size, settings, batches, count):
    """Makes untrained runs, and the same inputs for PyTorch. Returns the tokens in a sentence."""
    for objective in ("drop", "skip_thought") if size <= 512 else ("drop",):
        run_dir = folder / f"{objective}-{size}"
        sizes = {"hidden_size": size, "max_sentences": 100_000, "max_steps": 0}
        fakesent_tf.train(objective=objective, preset="base", run_dir=run_dir, **sizes, **settings)
    network, data = _opened(folder / f"drop-{size}")
    texts = np.random.default_rng(0).permutation(data.heldout)[:count]
    tokens = network.encoder.tokenizer(texts)
    steps = itertools.islice(_batches(network, data), batches)
    np.savez(
        folder / f"ids-{size}.npz",
        *(batch.ids for batch in steps),
        texts=texts,
        ids=tokens.to_tensor(),
        tokens=len(tokens.values) + EDGES * len(texts),
        inputs=network.encoder.embedding.size,
    )
    return np.mean(network.encoder.tokenizer(data.heldout).row_lengths()) + EDGES


def training(run, batches, precision, stock=False):
    _choose(stock)
    strategy = devices.make_strategy(1)
    with strategy.scope():
        network, data = _opened(run)
    network.set_precision(devices.choose_precision(precision))
    steps, stream = Steps(strategy, network), enumerate(_batches(network, data), 1)

    def work():
        tokens = 0
        for step, batch in itertools.islice(stream, batches):
            steps.train(batch, 1e-3, step, [0.0])
            tokens += _tokens(batch)
        return tokens

    return work


def pipeline(run):
    stream = _batches(*_opened(run))
    return lambda: sum(map(_tokens, itertools.islice(stream, 320)))


def encoding(run, inputs, precision, stock=False):
    _choose(stock)
    model, (texts, tokens) = fakesent_tf.load(run, precision=precision), _texts(inputs)

    def work():
        model.encode(texts)
        return tokens

    return work


def saved_model(run, inputs):
    loaded, (texts, tokens) = tf.saved_model.load(str(run / "export" / "1")), _texts(inputs)

    def work():
        for start in range(0, len(texts), 256):
            loaded(tf.constant(texts[start : start + 256])).numpy()
        return tokens

    return work


def small_facts(run, inputs):
    """The median seconds to encode one sentence, and bfloat16's lowest cosine with float32."""
    texts, model, seconds = _texts(inputs)[0][:50], fakesent_tf.load(run), []
    exact = model.encode(texts, normalize=True)
    for text in texts:
        start = time.perf_counter()
        model.encode([text])
        seconds.append(time.perf_counter() - start)
    rounded = fakesent_tf.load(run, precision="bfloat16").encode(texts, normalize=True)
    return statistics.median(seconds), (exact * rounded).sum(axis=1).min()


def _choose(stock):
    if stock:
        Engine.choose = staticmethod(lambda training=False: Engine.KERAS)


def _batches(network, data):
    stream = training_batches(network, data, 0)
    atexit.register(stream.close)
    return stream


def _opened(run):
    return read_network(run), Prepared.open(run / "prepared")


def _texts(inputs):
    with np.load(inputs) as arrays:
        return arrays["texts"].tolist(), int(arrays["tokens"])


def _tokens(batch):
    sources = batch.ids.numpy()[:, 0]
    return np.count_nonzero(sources) + EDGES * len(sources)
