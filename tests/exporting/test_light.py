"""The light model, against the Keras model that it was made from."""

import json
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
from samples import ROOT, TEXTS, WORDS, jiggle, new_network, sentences

import fakesent_tf
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.exporting.light import publishing
from fakesent_tf.exporting.light.agreement import Reference
from fakesent_tf.exporting.light.assembly import assemble
from fakesent_tf.inference.backend import EMBED
from fakesent_tf.inference.light_backend import LightBackend
from fakesent_tf.model import Model
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.network import Network
from fakesent_tf.nn.onnx import recurrence
from fakesent_tf.nn.onnx.graph import INT64, Graph
from fakesent_tf.nn.onnx.quantized import Rows

SAMPLES = [*TEXTS, *sentences(5), "the the the owl owl", "fox " * 200]


def backend(*networks, dim=None):
    return KerasBackend([jiggle(network) for network in networks], dim, short_lived=True)


def student(**settings):
    return new_network(teacher_dim=7, objective="distill", mean_states=True, **settings)


def with_word_mean(network):
    config = network.get_config()
    words = [*SPECIAL_TOKENS, *WORDS[::2]]
    config["encoder"]["word_mean"] = {"tokens": "\n".join(words), "size": 3}
    changed = Network.from_config(config)
    changed.initialize()
    changed.encoder.word_mean.table.assign(np.random.default_rng(0).normal(size=(len(words), 3)))
    return changed


def light(model, bits):
    config, contents, _ = assemble(model, bits)
    return LightBackend(config, contents)


def classifier(**settings):
    network = jiggle(new_network(objective="classify", **settings))
    network.objective.familiarity.quantiles.assign(np.linspace(-3, 3, 200))
    return backend(network)


MODELS = {
    "classifier": classifier,
    "classifier on one GRU": lambda: classifier(encoder="uni_gru"),
    "classifier on two of the paper's GRUs": lambda: classifier(encoder="bi_gru", gru="paper"),
    "means": lambda: backend(new_network(mean_states=True, train_vectors=True)),
    "uni_gru": lambda: backend(new_network(objective="next", gru="paper")),
    "bi_gru": lambda: backend(new_network(encoder="bi_gru", mean_states=True)),
    "student": lambda: backend(student()),
    "gru student": lambda: backend(student(encoder="uni_gru")),
    "word mean": lambda: backend(with_word_mean(student(encoder="bi_gru", gru="paper"))),
    "combined": lambda: backend(new_network(max_tokens=5, mean_vectors=False), student(), dim=30),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_gives_the_keras_models_results(name):
    model = MODELS[name]()
    exact, rounded = light(model, 32), light(model, 8)
    for signature in {EMBED, "score"} & set(model.info.signatures):
        expected, coverage = model.run(signature, SAMPLES)
        for form, tolerance in (exact, 1e-5), (rounded, 0.05):
            found, its_coverage = form.run(signature, SAMPLES)
            assert found.keys() == expected.keys()
            for key in found:
                np.testing.assert_allclose(found[key], expected[key], atol=tolerance)
            np.testing.assert_array_equal(its_coverage.clipped, coverage.clipped)


@pytest.mark.parametrize("bits", [4, 32])
def test_a_result_depends_on_neither_its_batch_nor_the_way_of_recurring(bits, monkeypatch):
    model = backend(student())
    fused = Model(light(model, bits))
    monkeypatch.setattr(recurrence, "_FEW_TOKENS", 0)
    scanned = Model(light(model, bits))
    alone = np.concatenate([fused.encode([text]) for text in SAMPLES])
    for form in fused, scanned:
        np.testing.assert_allclose(form.encode(SAMPLES), alone, atol=1e-5)
        np.testing.assert_allclose(form.encode(SAMPLES * 200), np.tile(alone, (200, 1)), atol=1e-5)


def test_the_graph_is_standard_and_trusts_the_mask():
    _, contents, _ = assemble(backend(student()), 4)
    graph = onnx.load_from_string(contents["model.onnx"])
    onnx.checker.check_model(graph, full_check=True)
    assert [opset.domain for opset in graph.opset_import] == [""]

    def run(ids, mask):
        inputs = {"input_ids": np.array(ids), "attention_mask": np.array(mask)}
        vectors, scores, token_scores = session.run(None, inputs)
        assert (token_scores[0, :2] < 1).all() and (token_scores[0, 2:] == 1).all()
        return vectors, scores, token_scores[:, :2]

    session = onnxruntime.InferenceSession(contents["model.onnx"])
    padded = run([[2, 9, 5, 3, 9, 7]], [[1, 1, 1, 1, 0, 0]])
    for found, expected in zip(padded, run([[2, 9, 5, 3]], [[1, 1, 1, 1]]), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)


# The limits are a tenth above the error of the best even steps for a normal distribution.
@pytest.mark.parametrize(("bits", "error"), [(4, 0.0127), (5, 0.0027), (8, 0.0001)])
@pytest.mark.parametrize("size", [96, 101])
def test_a_table_loses_little_even_with_a_huge_column(bits, error, size):
    table = np.random.default_rng(0).normal(size=(50, size)).astype(np.float32)
    table[:, 3] *= 15
    table[7] = 0
    graph = Graph(bits)
    rows = Rows(graph, table, graph.input("ids", INT64, ["n"]), reader=np.eye(size))
    graph.output("rows", rows.vectors(), ["n", size])
    session = onnxruntime.InferenceSession(graph.model().SerializeToString())
    [found] = session.run(None, {"ids": np.arange(50)})
    matrix_error = 5e-5  # Of the rotation, which is stored in bytes.
    assert np.square(found - table).sum() / np.square(table).sum() < error + matrix_error
    assert not found[7].any()


@pytest.fixture(scope="module")
def drop_reference(drop_run):
    """The Keras model, and its results on the held-out text."""
    model = KerasBackend.read([drop_run / "model.keras"], "float32", None, False)
    return model, Reference(model, [drop_run])


@pytest.fixture
def publish(drop_reference, monkeypatch):
    model, reference = drop_reference
    monkeypatch.setattr(publishing, "Reference", lambda *_: reference)
    return lambda folder: publishing.publish_light(model, folder, [], [])


def test_it_takes_more_bits_when_few_cost_too_much(publish, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(publishing, "_SMALL_MODEL", 0)
    monkeypatch.setattr("fakesent_tf.exporting.light.agreement._LEAST_COSINE", 0.99995)
    publish(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["bits"] == 8 and config["agreement"]["mean_cosine"] >= 0.99995
    assert "held-out texts, its vectors have a mean cosine of" in capsys.readouterr().err


def test_a_bad_export_is_refused_and_the_last_one_stays(publish, tmp_path, monkeypatch):
    publish(tmp_path / "light")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    monkeypatch.setattr(recurrence, "_in_onnx_order", lambda weight: weight)
    with pytest.raises(fakesent_tf.FakesentError, match="Nothing was exported"):
        publish(tmp_path / "light")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_it_replaces_only_its_own_files(publish, tmp_path, monkeypatch):
    folder = tmp_path / "light"
    publish(folder)
    (folder / "notes.txt").write_text("Mine.")
    (folder / "model.onnx").write_text("Damaged.")
    publish(folder)
    assert (folder / "notes.txt").read_text() == "Mine."
    assert fakesent_tf.load(folder).dim and [*tmp_path.iterdir()] == [folder]

    monkeypatch.chdir(folder)
    publish(folder)
    assert fakesent_tf.load(".").dim

    (folder / "config.json").write_text('{"model_type": "bert"}')
    for strangers in folder, folder / "notes.txt", tmp_path:
        with pytest.raises(fakesent_tf.FakesentError, match="is not a light model"):
            publish(strangers)


def test_a_lone_file_is_checked_on_built_in_text_and_names_no_folder(drop_model, tmp_path, corpus):
    drop_model.save(tmp_path / "lone.keras")
    folder = fakesent_tf.export(tmp_path / "lone.keras", tmp_path / "light", format="light")
    assert "built-in texts" in (folder / "README.md").read_text()
    for name in "config.json", "README.md":
        assert str(corpus.parent) not in (folder / name).read_text()
    model = fakesent_tf.load(folder)
    assert model.thresholds == drop_model.thresholds
    np.testing.assert_allclose(model.score(SAMPLES), drop_model.score(SAMPLES), atol=0.03)


def test_a_classifier_of_format_2_is_to_teach_a_new_one(tmp_path):
    with zipfile.ZipFile(ROOT / "tests/formats/2-classify.zip") as archive:
        archive.extractall(tmp_path)
    with pytest.raises(fakesent_tf.FakesentError, match="--teacher="):
        fakesent_tf.export(tmp_path / "classify", format="light")


@pytest.fixture
def old_student(tmp_path, monkeypatch):
    """A finished run from before there were light models. Only its SavedModel is not written."""
    with zipfile.ZipFile(ROOT / "tests/formats/2.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "fakesent_tf.training.runner.publish_model", lambda _, folder, __: folder / "1"
    )
    return tmp_path / "distill"


@pytest.fixture
def stale_light(old_student):
    with zipfile.ZipFile(ROOT / "tests/formats/light-1.zip") as archive:
        archive.extractall("pinned")
    return (old_student.parent / "pinned/student").rename(old_student / "light")


def test_a_failed_light_export_keeps_the_run(old_student, stale_light, monkeypatch, capsys):
    monkeypatch.setattr(publishing, "assemble", lambda *_: 1 / 0)
    fakesent_tf.train(run_dir="distill", max_steps=11)
    assert "This run has no light model" in capsys.readouterr().err
    assert json.loads((old_student / "metrics.json").read_text())["steps"] == 11
    assert not stale_light.exists()


def test_overwriting_a_run_leaves_no_stale_light_model(stale_light, drop_settings):
    (stale_light / "notes.txt").write_text("Mine.")
    fakesent_tf.train(run_dir="distill", overwrite=True, **drop_settings | {"max_steps": 0})
    assert [path.name for path in stale_light.iterdir()] == ["notes.txt"]
