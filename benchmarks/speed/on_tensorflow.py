"""This package and stock Keras, for frameworks.py. A contender is a function that gives its tokens.

"Keras" is the stock recurrent layers on padded batches of like length, with the same tokenizer,
pipeline, loss and optimizer as ours.
"""

import atexit
import itertools
import os
import random
import timeit
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

import fakesent_tf
from benchmarks.machine import each_timed
from fakesent_tf.nn import keras_backend
from fakesent_tf.nn.network import read_network
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.training import devices
from fakesent_tf.training.batches import training_batches
from fakesent_tf.training.data.prepared import Prepared
from fakesent_tf.training.steps import Steps

EDGES = 2  # The start and end tokens.
REQUEST, AT_ONCE = 1_024, 2  # Sentences for each call of the export, and calls in flight.


def machine_facts():
    """The best rate of a large matrix product, and whether the hardware has bfloat16."""
    matrix = tf.random.normal([2048, 2048])
    seconds = min(timeit.repeat(lambda: float((matrix @ matrix)[0, 0]), number=1, repeat=20))
    return 2 * 2048**3 / seconds, devices.choose_precision("auto") == "bfloat16"


def set_up(folder, size, corpus, word_vectors, batches, count):
    """Makes untrained runs, and the same inputs for PyTorch. Returns the tokens in a sentence."""
    for objective in ("drop", "skip_thought") if size <= 512 else ("drop",):
        run_dir = folder / f"{objective}-{size}"
        sizes = {"hidden_size": size, "max_sentences": 100_000, "max_steps": 0}
        settings = {"corpus": corpus, "word_vectors": word_vectors}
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


def set_up_student(run, inputs, corpus, count):
    """Speed doesn't depend on the weights, so it is untrained. Returns the tokens in a sentence."""
    texts = [text for (text,) in fakesent_tf.preview(corpus, limit=0)]
    texts = random.Random(0).sample(texts, count)
    settings = {"objective": "distill", "preset": "base", "max_steps": 0}
    fakesent_tf.train(sentences=texts[:1_000], run_dir=run, **settings)
    tokens = len(read_network(run).encoder.tokenizer(texts).values) + EDGES * count
    np.savez(inputs, texts=texts, tokens=tokens)
    return tokens / count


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


def encoding(run, inputs, precision, stock=False, singly=False):
    _choose(stock)
    model, (texts, tokens) = fakesent_tf.load(run, precision=precision), _texts(inputs)
    if singly:
        return lambda: each_timed(lambda text: model.encode([text]), texts)

    def work():
        model.encode(texts)
        return tokens

    return work


def exported(run, inputs, singly=False):
    """The serving signature, in a session as a server runs it, on texts in no order."""
    from fakesent_tf.serving.servable import Servable

    servable, (texts, tokens) = Servable(run / "export" / "1"), _texts(inputs)

    def ask(batch):
        return servable.run("serving_default", [text.encode() for text in batch])

    def work():
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(ask, (texts[at : at + REQUEST] for at in range(0, len(texts), REQUEST))))
        return tokens

    return (lambda: each_timed(lambda text: ask([text]), texts)) if singly else work


def unshared(contender, *arguments):
    """Each op keeps to one thread, so only whole batches and directions run side by side."""
    os.environ["TF_NUM_INTRAOP_THREADS"] = "1"
    return globals()[contender](*arguments)


def least_cosine(run, inputs):
    exact, rounded = (
        fakesent_tf.load(run, precision=precision).encode(_texts(inputs)[0][:50], normalize=True)
        for precision in ("float32", "bfloat16")
    )
    return (exact * rounded).sum(axis=1).min()


def _choose(stock):
    def alike(texts, *_):
        order = np.argsort([len(text) for text in texts])
        return np.split(order, range(64, len(order), 64))

    if stock:
        Engine.choose = staticmethod(lambda *_, **__: Engine.KERAS)
        keras_backend._batches = alike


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
