"""The encoders and the decoder against the papers' equations, and the fast path against Keras."""

import numpy as np
import pytest
import tensorflow as tf
from samples import jiggle, new_network
from scipy.special import expit, log_softmax

from fakesent_tf.core.special_tokens import END, START, UNKNOWN
from fakesent_tf.nn.cpu.prefix_tree import prefix_tree
from fakesent_tf.nn.objective import Batch
from fakesent_tf.nn.recurrent import Engine, directions
from fakesent_tf.papers.softmax import TokenSoftmax, choose_classes

# Shared starts and ends, a repeated row, one token, and none.
ROWS = [[4, 9, 12, 7, 30], [4, 9, 7, 30], [5], [], [4, 9, 7, 30], [20, 1, 6, 6, 6, 11, 30]]
PAPER_GRU = {"gru": "paper", "objective": "next"}


def lstm(cell, inputs):
    kernel, recurrent, bias = cell.get_weights()
    hidden = memory = np.zeros(cell.units)
    for x in inputs:
        i, f, g, o = np.split(x @ kernel + hidden @ recurrent + bias, 4)
        memory = expit(f) * memory + expit(i) * np.tanh(g)
        hidden = expit(o) * np.tanh(memory)
        yield hidden


def paper_gru(cell, inputs):
    """Equations 1 to 3. Keras stores the update gate's weights with the other sign."""
    (w_m, w_r, w), (u_m, u_r, u) = (np.split(matrix, 3, axis=1) for matrix in cell.get_weights())
    hidden = np.zeros(cell.units)
    for x in inputs:
        m, r = expit(hidden @ -u_m + x @ -w_m), expit(hidden @ u_r + x @ w_r)
        hidden = (1 - m) * hidden + m * np.tanh(x @ w + (r * hidden) @ u)
        yield hidden


def embedded(network, ids):
    offsets, table = network.encoder.embedding.get_weights()
    return np.concatenate([offsets, table[1:]])[ids]


def ragged(rows):
    return tf.ragged.constant(rows, tf.int32)


@pytest.mark.parametrize("engine", [Engine.KERAS, Engine.SCAN, Engine.SCAN_OR_FUSED])
@pytest.mark.parametrize("kind", ["bilstm", "uni_gru", "bi_gru"])
def test_encoders_follow_the_equations_whatever_the_padding(kind, engine):
    network = jiggle(new_network(encoder=kind, **PAPER_GRU))
    vectors = network.encoder.encode_tokens(ragged(ROWS), engine)
    for row, vector in zip(ROWS, vectors, strict=True):
        inputs, halves = embedded(network, [START, *row, END]), []
        for layer, way in zip(directions(network.encoder.rnn), (1, -1), strict=False):
            states = list((lstm if kind == "bilstm" else paper_gru)(layer.cell, inputs[::way]))
            halves.append(np.max(states, axis=0) if kind == "bilstm" else states[-1])
        np.testing.assert_allclose(vector, np.concatenate(halves), atol=1e-5)


@pytest.mark.parametrize("engine", [Engine.KERAS, Engine.SCAN])
def test_the_parts_of_a_vector_each_have_unit_length(engine):
    network = jiggle(new_network(mean_states=True))
    texts = tf.constant(["the old fox sees two boats", "owl"])
    vectors = network.encoder.embed(texts, engine)
    for row, vector in zip(network.encoder.tokenizer(texts).to_list(), vectors, strict=True):
        inputs, layers = embedded(network, [START, *row, END]), directions(network.encoder.rnn)
        states = np.hstack([[*lstm(layers[0].cell, inputs)], [*lstm(layers[1].cell, inputs[::-1])]])
        parts = states.max(axis=0), states.mean(axis=0), inputs[1:-1].mean(axis=0)
        expected = np.concatenate([part / np.linalg.norm(part) for part in parts])
        np.testing.assert_allclose(vector, expected, atol=1e-5)
    assert network.encoder.dim == len(expected)


def batch_of(*roles):
    ids = tf.stack([ragged(rows).to_tensor(shape=[None, 7]) for rows in roles], axis=1)
    return Batch(ids, ids[..., 0] > 0, tf.constant([0, 0], tf.int64))


@pytest.mark.parametrize("engine", [Engine.KERAS, Engine.SCAN])
def test_the_decoder_follows_the_equations_and_scores_real_tokens_only(engine):
    network = jiggle(new_network(**PAPER_GRU))
    sources, targets = [[4, 9], [5], [6, 7]], [[8, 30, 4], [], [10]]
    measures = network.objective.measure(network.encoder, batch_of(sources, targets), engine, False)
    kernel, bias, tokens = network.objective.softmax.get_weights()
    expected = 0
    for source, target in (sources[0], targets[0]), (sources[2], targets[2]):
        *_, z = paper_gru(network.encoder.rnn.cell, embedded(network, [START, *source, END]))
        inputs = [np.concatenate([x, z]) for x in embedded(network, [START, *target])]
        states = paper_gru(network.objective.decoders[0].rnn.cell, inputs)
        for state, token in zip(states, [*target, END], strict=True):
            place = list(tokens).index(token if token in tokens else 1)
            expected -= log_softmax(kernel @ state + bias)[place]
    np.testing.assert_allclose(measures["log_perplexity"], [expected, 6], rtol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"train_vectors": True},
        {"encoder": "bi_gru"},
        {"encoder": "uni_gru", "gru": "paper"},
        {"objective": "next", "train_vectors": True, "softmax_samples": 5},
        {"objective": "classify"},
    ],
    ids=str,
)
def test_the_fast_path_has_the_gradients_of_the_keras_layers(settings):
    network = jiggle(new_network(**settings))
    batch = batch_of(ROWS, ROWS[1:] + ROWS[:1])._replace(columns={"targets": tf.eye(len(ROWS), 2)})

    def loss_and_gradients(engine):
        with tf.GradientTape() as tape:
            loss = network.objective.measure(network.encoder, batch, engine, True)["loss"][0]
        gradients = tape.gradient(loss, [weight.value for weight in network.trainable_weights])
        return [loss, *map(tf.convert_to_tensor, gradients)]

    eager = Engine.KERAS, Engine.SCAN, Engine.SCAN_OR_FUSED
    results = {engine: loss_and_gradients(engine) for engine in eager}
    results[Engine.TUNED_SCAN] = tf.function(loss_and_gradients, autograph=False)(Engine.TUNED_SCAN)
    for reference, *fast in zip(*results.values(), strict=True):
        assert np.abs(reference).max() > 1e-4
        np.testing.assert_allclose(fast, [reference] * 3, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("engine", [Engine.KERAS, Engine.SCAN])
def test_bfloat16_changes_the_products_a_little_and_the_weights_not_at_all(engine):
    network = new_network(hidden_size=32)
    exact = network.encoder.encode_tokens(ragged(ROWS), engine).numpy()
    network.set_precision("bfloat16")
    rounded = network.encoder.encode_tokens(ragged(ROWS), engine).numpy()
    norms = np.linalg.norm(exact, axis=1) * np.linalg.norm(rounded, axis=1)
    assert ((exact * rounded).sum(axis=1) / norms).min() > 0.999
    assert np.abs(exact - rounded).max() > 1e-5
    assert {weight.numpy().dtype.name for weight in network.weights} == {"float32"}


def test_the_tree_has_one_node_for_each_distinct_prefix():
    tree = prefix_tree(ragged(ROWS))
    prefixes = [tuple(row[: end + 1]) for row in ROWS for end in range(len(row))]
    nodes = dict(zip(tree.paths.numpy(), prefixes, strict=True))
    assert len(nodes) == len(set(nodes.values())) == len(set(prefixes)) == len(tree.symbols)


def test_neighbor_shares_one_decoder_and_skip_thought_does_not():
    def losses(objective):
        network = jiggle(new_network(objective=objective, encoder="uni_gru"))
        batches = batch_of([[4]], [[5, 6]], [[7]]), batch_of([[4]], [[7]], [[5, 6]])
        measure = network.objective.measure
        return [float(measure(network.encoder, b, Engine.SCAN, False)["loss"][0]) for b in batches]

    (first, swapped), (separate, separate_swapped) = losses("neighbor"), losses("skip_thought")
    assert first == pytest.approx(swapped) and separate != pytest.approx(separate_swapped)
    for objective, count in ("neighbor", 1), ("skip_thought", 3):
        assert len(new_network(objective=objective, autoencoder=True).objective.decoders) == count


def test_the_sampled_softmax_approaches_the_full_one():
    softmax = jiggle(new_network(objective="next")).objective.softmax
    states, targets = np.random.default_rng(0).normal(size=(4, 4)).astype("f4"), [3, 5, 22, 30]
    sampled = softmax.sampled_losses(states, targets, 200_000, [1, 2])
    np.testing.assert_allclose(sampled, softmax.losses(states, targets), atol=0.02)


def test_every_sample_holds_down_the_unknown_token():
    softmax = TokenSoftmax(5_002, 4)
    softmax.initialize(np.random.default_rng(0))
    softmax.tokens.assign(choose_classes(np.r_[0, 0, 0, 0, np.ones(6_000)], 5_000))
    states, targets = np.zeros((3, 4), "f4"), [4, 5, 5_900]  # The last has no class.
    share = np.exp(log_softmax(softmax.bias.numpy()))[list(softmax.tokens.numpy()).index(UNKNOWN)]
    for seed in range(5):
        with tf.GradientTape() as tape:
            losses = softmax.sampled_losses(states, targets, 64, [seed, 0])
        gradient = tf.convert_to_tensor(tape.gradient(losses, softmax.bias.value)).numpy()
        assert gradient[softmax.tokens.numpy() == UNKNOWN] == pytest.approx(3 * share - 1, abs=0.01)


def test_several_fakes_leave_the_classes_balanced():
    network = new_network(fakes=3)
    network.objective.head[-1].bias.assign([0, 100])  # It calls everything real.
    batch = batch_of([[4, 5, 6]], [[4, 5]], [[5, 6]], [[4, 5, 6]])  # The last is no fake.
    total, count = network.objective.measure(network.encoder, batch, Engine.SCAN, False)["accuracy"]
    assert float(total / count) == pytest.approx(50)
