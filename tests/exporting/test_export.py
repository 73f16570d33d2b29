"""The SavedModel: what it holds, and who can load it."""

import functools
import http.server
import json
import shutil
import sys
import threading

import keras
import numpy as np
import pytest
import tensorflow as tf
from samples import (
    ROOT,
    TEXTS,
    WORDS,
    assert_the_example_learnt,
    backend_of,
    jiggle,
    model_of,
    new_network,
    output_of,
    python,
    sentences,
    write_lines,
)
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis import prediction_log_pb2

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.cli.main import execute
from fakesent_tf.exporting import publishing, saved_model
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.tokenizer import LIBRARY_OPS

HUB = """
import json, runpy, sys
import numpy as np, tensorflow as tf, tensorflow_hub as hub, tf_keras

example, url, folder, saved, *texts = sys.argv[1:]
texts = tf.constant(texts)
frozen = hub.KerasLayer(folder)
layer = hub.KerasLayer(url, input_shape=[1], dtype=tf.string, trainable=True)
model = tf_keras.Sequential([layer, tf_keras.layers.Dense(1)])
model.compile(tf_keras.optimizers.Adam(0.05), "mse")
before = [weight.numpy() for weight in layer.trainable_weights]
texts = texts[:, None]
model.fit(texts, tf.range(5.0), epochs=2, verbose=0)
model.save(saved)
np.testing.assert_allclose(tf_keras.models.load_model(saved)(texts), model(texts), atol=1e-5)
assert not frozen.trainable_weights and not {"fakesent_tf", "tensorflow_text"} & set(sys.modules)
changes = [float(np.abs(new - old).max()) for new, old in zip(layer.trainable_weights, before)]
print(json.dumps({"vectors": frozen(texts).numpy().tolist(), "changes": changes}))
sys.argv = [example, folder]
tf_keras.utils.set_random_seed(0)  # A head may start so near its best that five steps overshoot.
runpy.run_path(example, run_name="__main__")
"""


@pytest.fixture(scope="module")
def moved(drop_model, tmp_path_factory):
    """Version 1 and its archive, away from where they were written."""
    folder = tmp_path_factory.mktemp("export")
    fakesent_tf.export(drop_model, folder / "first", archive=True)
    return shutil.move(folder / "first", folder / "second") / "1"


def test_signatures_and_the_call_give_the_models_numbers(moved, drop_model):
    loaded, texts = tf.saved_model.load(str(moved)), tf.constant(TEXTS)
    embeddings = loaded.signatures["serving_default"](sentences=texts)["embeddings"]
    for vectors in embeddings, loaded(texts), loaded(texts, training=True):
        np.testing.assert_allclose(vectors, drop_model.encode(TEXTS), atol=1e-6)
    scores = loaded.signatures["score"](sentences=texts)["probabilities"]
    np.testing.assert_allclose(scores, drop_model.score(TEXTS), atol=1e-6)
    for given in TEXTS, TEXTS[::-1], texts[:, None]:
        assert loaded(given).shape == embeddings.shape
    assert loaded.__call__.experimental_get_tracing_count() == 1
    assert loaded(texts[:0]).shape == (0, drop_model.dim) and loaded.regularization_losses == []


def test_few_texts_and_many_both_get_the_gradients_of_the_keras_layers(moved, drop_model):
    loaded, layer = tf.saved_model.load(str(moved)), drop_model.as_layer(trainable=True)
    stock = functools.partial(layer.embed, engine=Engine.KERAS)
    ways = {loaded: loaded.trainable_variables, stock: [w.value for w in layer.trainable_weights]}
    for texts in tf.constant(TEXTS[:1]), tf.constant(sentences(40)):
        gradients = []
        for encode, variables in ways.items():
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.sin(5 * encode(texts)))
            gradients.append([*map(tf.convert_to_tensor, tape.gradient(loss, variables))])
        for ours, theirs in zip(*gradients, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


@pytest.mark.skipif(sys.platform != "linux", reason="It opens Linux's shared libraries.")
def test_the_cpp_loader_gets_encodes_numbers(moved, drop_model):
    saved = saved_model_pb2.SavedModel.FromString((moved / "saved_model.pb").read_bytes())
    signature = saved.meta_graphs[0].signature_def["serving_default"]
    names = signature.inputs["sentences"].name, signature.outputs["embeddings"].name
    vectors = json.loads(output_of(python(ROOT / "tests/c_loader.py", moved, *names, *TEXTS)))
    np.testing.assert_allclose(vectors, drop_model.encode(TEXTS), atol=1e-6)


def test_warm_up_requests_are_tf_servings_and_run(moved):
    signatures = tf.saved_model.load(str(moved)).signatures
    records = tf.data.TFRecordDataset(str(moved / "assets.extra/tf_serving_warmup_requests"))
    logs = [prediction_log_pb2.PredictionLog.FromString(record.numpy()) for record in records]
    requests = [log.predict_log.request for log in logs]
    assert {request.model_spec.signature_name for request in requests} == set(signatures)
    for request in requests:
        texts = tf.constant(tf.make_ndarray(request.inputs["sentences"]))
        (output,) = signatures[request.model_spec.signature_name](sentences=texts).values()
        assert len(output) == len(texts) > 0


def test_the_model_card_has_the_corpus_and_the_score(moved, drop_run, corpus):
    accuracy = json.loads((drop_run / "metrics.json").read_text())["validation_accuracy"]
    card = (moved / "README.md").read_text()
    assert corpus.name in card and str(accuracy) in card and "the drop objective" in card
    assert str(corpus.parent.parent) not in card  # The corpus, the vectors and the run lie there.


def test_a_card_has_only_its_own_models_scores(drop_run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(drop_run, tmp_path / "run[1]")  # TensorFlow would take it for a pattern.
    task = write_lines(
        tmp_path / "task.tsv", ["text\tlabel", *(f"{t}\t{'dawn' in t}" for t in sentences(40))]
    )
    flags = ["eval", f"--tasks={task}", "--folds=2", "--nocontrols"]
    assert execute([*flags, f"--model={run},{drop_run / 'prepared/initial.keras'}"]) == 0
    assert not (run / "eval").exists()
    shutil.move("eval", run)
    with monkeypatch.context() as patch:  # Only the card matters here.
        patch.setattr(saved_model, "write", lambda *_: {})
        patch.setattr(publishing, "_verify", lambda *_: None)
        assert "task.tsv" not in (fakesent_tf.export(run) / "README.md").read_text()
    assert execute([*flags, f"--model={run}"]) == 0
    card = (fakesent_tf.export(run) / "README.md").read_text()
    assert '"task.tsv"' in card and str(tmp_path) not in card


def test_hub_fine_tunes_from_a_url_and_reloads(moved, drop_model, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=moved.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/1.tar.gz"
        env = {"TFHUB_CACHE_DIR": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}
        arguments = ROOT / "export/examples/finetune_hub.py", url, moved, tmp_path / "outer"
        printed = output_of(python("-c", HUB, *arguments, *TEXTS, env=env))
        server.shutdown()
    assert_the_example_learnt(printed, drop_model)
    result = json.loads(printed.splitlines()[0])
    np.testing.assert_allclose(result["vectors"], drop_model.encode(TEXTS), atol=1e-6)
    assert len(result["changes"]) == 7 and min(result["changes"]) > 0.01


def test_tfsm_layer_fine_tunes_and_reloads(moved, tmp_path):
    layer = keras.layers.TFSMLayer(str(moved), call_endpoint="serve")
    inputs, texts = keras.Input(shape=(), dtype="string"), tf.constant(TEXTS)
    model = keras.Model(inputs, keras.layers.Dense(1)(layer(inputs)))
    model.compile(keras.optimizers.Adam(0.05), "mse", jit_compile=False)
    before = [weight.numpy() for weight in layer.trainable_weights]
    model.fit(texts, np.arange(5.0), epochs=2, verbose=0)
    changes = [
        np.abs(new - old).max() for new, old in zip(layer.trainable_weights, before, strict=True)
    ]
    assert len(changes) == 7 and min(changes) > 0.01
    model.save(tmp_path / "outer.keras")
    reloaded = keras.saving.load_model(tmp_path / "outer.keras", safe_mode=False)
    np.testing.assert_allclose(reloaded(texts), model(texts), atol=1e-5)


def test_a_combined_export_from_a_gpu_host_has_no_cudnn_and_no_decoder(tmp_path, monkeypatch):
    parts = [
        {"objective": "skip_thought", "gru": "paper"},
        {"objective": "next", "encoder": "bi_gru"},
    ]
    model = model_of(*(jiggle(new_network(**settings)) for settings in parts))
    expected = model.encode(TEXTS)
    monkeypatch.setattr(Engine, "choose", lambda: Engine.SCAN)  # The check can't run cuDNN here.
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
    version = fakesent_tf.export(model, tmp_path)
    assert b"CudnnRNN" not in (version / "saved_model.pb").read_bytes()
    loaded = tf.saved_model.load(str(version))
    np.testing.assert_allclose(loaded(tf.constant(TEXTS)), expected, atol=1e-6)
    assert list(loaded.signatures) == ["serving_default"]
    stored = tf.train.list_variables(str(version / "variables/variables"))
    assert sum("VARIABLE_VALUE" in name for name, _ in stored) == len(model.as_layer().variables)

    # The check is live: Keras's own layers would have put cuDNN in.
    monkeypatch.setattr(saved_model, "Engine", type("Stock", (), {"SCAN_OR_FUSED": Engine.KERAS}))
    with pytest.raises(FakesentError, match="Nothing was exported.*CudnnRNN"):
        fakesent_tf.export(model_of(new_network(objective="next")), tmp_path)
    monkeypatch.setattr(saved_model, "Engine", Engine)
    monkeypatch.setattr(saved_model, "CORE_OPS", LIBRARY_OPS)
    with pytest.raises(FakesentError, match="Nothing was exported.*CaseFoldUTF8"):
        fakesent_tf.export(model_of(new_network(objective="next")), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["1"]


def test_an_export_that_differs_from_its_model_is_not_published(tmp_path, monkeypatch):
    model = model_of(new_network(objective="next"))
    wrong = {"embeddings": tf.constant(model.encode(publishing._SAMPLES) + 0.01)}
    monkeypatch.setattr(backend_of(model), "outputs", lambda *_: wrong)
    with pytest.raises(
        FakesentError, match="Nothing was exported.*differ from the model's by 0.01"
    ):
        fakesent_tf.export(model, tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_output_whose_width_varies_is_not_published(tmp_path, monkeypatch):
    model = model_of(new_network())
    words = lambda _, texts, *__: {"words": tf.strings.split(texts).to_tensor()}  # noqa: E731
    monkeypatch.setattr(backend_of(model), "outputs", words)
    with pytest.raises(FakesentError, match="Nothing was exported: score gives words in the shape"):
        fakesent_tf.export(model, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_quantized_student_has_tables_of_bytes_and_its_new_width_gets_a_warning(
    moved, tmp_path, capsys
):
    shutil.copytree(moved, tmp_path / "9")
    model = model_of(jiggle(new_network(objective="distill", teacher_dim=7)))
    before = model.encode(TEXTS)
    version = fakesent_tf.export(model, tmp_path, quantize=True)
    assert f"vectors of 22 numbers, and this one gives {model.dim}" in capsys.readouterr().err

    stored = tf.train.load_checkpoint(str(version / "variables/variables"))
    types, shapes = stored.get_variable_to_dtype_map(), stored.get_variable_to_shape_map()
    tables = [
        types[name] for name in types if shapes[name] in ([len(WORDS) + 4, 7], [len(WORDS) - 2, 5])
    ]
    assert tables == [tf.int8, tf.int8]
    loaded = tf.saved_model.load(str(version))
    with tf.GradientTape() as tape:
        vectors = loaded(tf.constant(TEXTS))
        loss = tf.reduce_sum(vectors[:, 0])
    assert 0 < np.abs(vectors - before).max() < 0.01
    assert all(g is not None for g in tape.gradient(loss, loaded.trainable_variables))
    np.testing.assert_array_equal(model.encode(TEXTS), before)
