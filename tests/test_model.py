"""The trained model in Python, in other Keras models and in scikit-learn."""

import json
import multiprocessing
import pickle
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from samples import TEXTS, jiggle, model_of, new_network, output_of, python, sentences
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.nn.keras_backend import KerasBackend


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_a_vector_does_not_depend_on_its_batch(drop_model, monkeypatch):
    monkeypatch.setattr("fakesent_tf.nn.keras_backend._BATCH_ROWS", 200)
    texts = [*TEXTS, "word " * 10_000, *sentences(700)]
    together = drop_model.encode(texts)
    assert together.shape == (len(texts), 22) and together.dtype == np.float32
    for row in [*range(7), -1]:
        np.testing.assert_allclose(drop_model.encode([texts[row]])[0], together[row], atol=1e-6)


def test_any_iterable_of_text_will_do(drop_model):
    expected = drop_model.encode(TEXTS)
    for texts in np.array(TEXTS), iter(TEXTS), [t.encode() for t in TEXTS], tf.constant(TEXTS):
        np.testing.assert_array_equal(drop_model.encode(texts), expected)
    assert drop_model.encode([]).shape == (0, 22) and drop_model.score([]).shape == (0,)
    assert drop_model.search("owl", []) == []
    with pytest.raises(TypeError, match="Wrap it"):
        drop_model.encode("One sentence.")
    with pytest.raises(TypeError, match="number 1 is NoneType"):
        drop_model.encode(["Fine.", None])


def test_similarity_and_search_are_cosines(drop_model):
    texts = list(dict.fromkeys(sentences(50)))
    cosines = unit(drop_model.encode(TEXTS)) @ unit(drop_model.encode(texts)).T
    np.testing.assert_allclose(drop_model.similarity(TEXTS, texts), cosines, atol=1e-6)
    hits = drop_model.search(TEXTS[0], iter(texts), top_k=3)
    assert [hit.index for hit in hits] == list(np.argsort(-cosines[0])[:3])
    assert hits[0].sentence == texts[hits[0].index]
    assert hits[0].score == pytest.approx(cosines[0].max(), abs=1e-6)


def test_bfloat16_vectors_are_close_but_only_on_request(drop_run, drop_model):
    exact, rounded = (
        drop_model.encode(TEXTS),
        fakesent_tf.load(drop_run, precision="bfloat16").encode(TEXTS),
    )
    assert not np.array_equal(exact, rounded)
    assert (unit(exact) * unit(rounded)).sum(axis=1).min() >= 0.999


def test_a_combined_model_normalises_each_part(drop_run, drop_model, tmp_path):
    other = model_of(jiggle(new_network(objective="next", mean_vectors=False)))
    other.save(tmp_path / "other.keras")
    both = fakesent_tf.load(f"{drop_run},{tmp_path / 'other.keras'}")
    expected = np.hstack([unit(drop_model.encode(TEXTS)), unit(other.encode(TEXTS))])
    np.testing.assert_allclose(both.encode(TEXTS), expected, atol=1e-6)
    np.testing.assert_allclose(both.as_layer()(TEXTS), expected, atol=1e-6)
    with pytest.raises(FakesentError, match="a combined model has none"):
        both.score(TEXTS)
    with pytest.raises(FakesentError, match="--objective=drop or shuffle"):
        other.score(TEXTS)
    with pytest.raises(FakesentError, match="--objective=skip_thought or neighbor or next"):
        drop_model.generate(TEXTS)


def edited(run, path, edit):
    with zipfile.ZipFile(run / "model.keras") as old, zipfile.ZipFile(path, "w") as new:
        header = json.loads(old.read("config.json"))
        edit(header["config"])
        for name in old.namelist():
            new.writestr(name, json.dumps(header) if name == "config.json" else old.read(name))
    return path


@pytest.mark.parametrize(
    "edit",
    [
        lambda config: config.update(format_version=99),
        lambda config: config.update(quantized=True),
        lambda config: config["settings"].update(dropout=0.1),
        lambda config: config["settings"].update(objective="translate"),
        lambda config: config["settings"].update(encoder="transformer"),
        lambda config: config["encoder"].update(layers=2),
        lambda config: config["encoder"]["tokenizer"].update(stem=True),
        lambda config: config["objective"].update(labels=["a"]),
    ],
)
def test_what_only_a_newer_release_knows_asks_for_an_upgrade(drop_run, tmp_path, edit):
    with pytest.raises(FakesentError, match="newer release wrote it. Upgrade fakesent-tf.$"):
        fakesent_tf.load(edited(drop_run, tmp_path / "new.keras", edit))


def test_dim_keeps_the_first_numbers_everywhere(drop_run, drop_model, tmp_path):
    model, expected = fakesent_tf.load(drop_run, dim=5), drop_model.encode(TEXTS)[:, :5]
    model.save(tmp_path / "short.keras")
    copies = model, pickle.loads(pickle.dumps(model)), fakesent_tf.load(tmp_path / "short.keras")
    for vectors in model.as_layer()(TEXTS), *(copy.encode(TEXTS) for copy in copies):
        np.testing.assert_allclose(vectors, expected, atol=1e-6)
    with pytest.raises(FakesentError, match="--dim must be .* from 1 to 22"):
        fakesent_tf.load(drop_run, dim=23)


def test_thresholds_keep_their_share_of_the_held_out_sentences(drop_run, drop_model):
    scores = drop_model.score((drop_run / "heldout.txt").read_text().splitlines())
    assert list(drop_model.thresholds) == [90, 95, 99]
    for kept, threshold in drop_model.thresholds.items():
        assert np.mean(scores >= threshold) >= kept / 100 > np.mean(scores > threshold * 1.01)


def test_a_forked_process_is_told_to_spawn(drop_run, drop_model):
    def child(answers):
        for use in lambda: drop_model.encode(TEXTS), lambda: fakesent_tf.load(drop_run):
            with pytest.raises(FakesentError) as caught:
                use()
            answers.send(str(caught.value))

    here, there = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=child, args=[there], daemon=True).start()
    for _ in range(2):
        assert here.poll(60) and '"spawn"' in here.recv()


def test_loading_builds_nothing_that_a_file_names(drop_run, tmp_path):
    named = {"module": "os", "class_name": "mkdir", "config": {"path": str(tmp_path / "ran")}}
    path = edited(drop_run, tmp_path / "odd.keras", lambda c: c["encoder"].update(dtype=named))
    with pytest.raises(FakesentError, match="unknown option"):
        fakesent_tf.load(path)
    assert not (tmp_path / "ran").exists()


def classifier(layer):
    inputs = keras.Input(shape=(), dtype="string")
    model = keras.Model(inputs, keras.layers.Dense(1)(layer(inputs)))
    model.compile(optimizer=keras.optimizers.Adam(0.05), loss="mse")
    model.fit(tf.constant(TEXTS), np.arange(5.0), epochs=2, verbose=0)
    return model


def test_a_frozen_layer_stays_as_it_was(drop_model):
    layer = drop_model.as_layer()
    assert len(classifier(layer).trainable_weights) == 2
    np.testing.assert_allclose(layer(TEXTS), drop_model.encode(TEXTS), atol=1e-6)


def test_a_layer_fine_tunes_a_copy_and_is_saved_with_its_model(drop_model, tmp_path):
    before, layer = drop_model.encode(TEXTS), drop_model.as_layer(trainable=True)
    model = classifier(layer)
    assert np.abs(layer(TEXTS) - before).max() > 0.01
    np.testing.assert_array_equal(drop_model.encode(TEXTS), before)
    model.save(tmp_path / "outer.keras")
    script = """
import sys, fakesent_tf, keras, tensorflow as tf
print(keras.saving.load_model(sys.argv[1])(tf.constant(sys.argv[2:])).numpy().tolist())
"""
    reloaded = json.loads(output_of(python("-c", script, tmp_path / "outer.keras", *TEXTS)))
    np.testing.assert_allclose(reloaded, model(tf.constant(TEXTS)), atol=1e-5)


def test_keras_itself_loads_a_run(drop_run, drop_model):
    network = keras.saving.load_model(drop_run / "model.keras")
    np.testing.assert_allclose(network(tf.constant(TEXTS)), drop_model.encode(TEXTS), atol=1e-6)


def test_the_vectorizer_in_a_pipeline_clones_and_pickles(drop_model, tmp_path):
    texts, path = sentences(200), tmp_path / "model.keras"
    labels = ["dawn" in text for text in texts]
    drop_model.save(path)
    steps = fakesent_tf.SentenceVectorizer(path, normalize=True), LogisticRegression(C=100)
    pipeline = clone(make_pipeline(*steps)).fit(texts[:150], labels[:150])
    pickled = pickle.dumps(pipeline)
    path.unlink()
    assert pickle.loads(pickled).score(texts[150:], labels[150:]) > 0.9
    np.testing.assert_allclose(
        pipeline[0].transform(TEXTS), unit(drop_model.encode(TEXTS)), atol=1e-6
    )


def test_a_vectorizer_takes_another_model_after_it_was_used(drop_model):
    vectorizer, other = fakesent_tf.SentenceVectorizer(drop_model), model_of(new_network())
    assert vectorizer.get_feature_names_out().size == drop_model.dim != other.dim
    assert vectorizer.set_params(model=other).get_feature_names_out().size == other.dim


def test_a_model_leaves_its_networks_precision_alone():
    network = new_network()
    network.set_precision("bfloat16")
    model_of(network)
    assert network.encoder.rnn.compute_dtype == "bfloat16"


def test_the_fingerprint_covers_the_head_and_the_frozen_table():
    network = new_network(objective="classify")
    seen = {KerasBackend([network]).fingerprint()}
    for weight in network.objective.head.bias, network.encoder.embedding.table:
        weight.assign(weight + 1)
        seen.add(KerasBackend([network]).fingerprint())
    assert len(seen) == 3
