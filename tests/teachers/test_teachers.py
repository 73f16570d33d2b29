"""Every kind of teacher gives unit vectors, or says why it can't."""

import importlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import mock_hub
import numpy as np
import pytest
from samples import TEXTS
from tiny_teachers import DIM, PIECES, TABLE, bag_teacher, write_graph, write_transformer

from fakesent_tf import FakesentError
from fakesent_tf.core.hub import Repository
from fakesent_tf.core.presets import resolve
from fakesent_tf.inference.pretrained_settings import read_settings
from fakesent_tf.nn.text.vectors import locate
from fakesent_tf.teachers.names import open_teacher


def assert_directions(vectors, expected):
    expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(vectors, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ("mean_tokens", lambda rows: rows.mean(axis=0)),
        ("max_tokens", lambda rows: rows.max(axis=0)),
        ("cls_token", lambda rows: rows[0]),
    ],
)
def test_an_onnx_model_follows_its_pooling_and_its_length(tmp_path, pooling, pool):
    teacher = open_teacher(str(write_transformer(tmp_path, pooling, longest=5)), None)
    read = {"The red fox sees": "the red fox", "owls": "owl ##s", "zebra": "[UNK]", "": ""}
    ids = [[*map(PIECES.index, f"[CLS] {pieces} [SEP]".split())] for pieces in read.values()]
    assert_directions(teacher(list(read)), np.array([pool(TABLE[row]) for row in ids]))


def assert_pools(teacher, pieces="red fox", pool=np.mean, dim=DIM):
    """The teacher reads "red fox" as `pieces`."""
    rows = TABLE[[*map(PIECES.index, f"[CLS] {pieces} [SEP]".split())], :dim]
    assert_directions(open_teacher(str(teacher))(["red fox"]), pool(rows, axis=0, keepdims=True))


def write_settings(folder, **settings):
    (folder / "config_sentence_transformers.json").write_text(json.dumps(settings))


@pytest.fixture
def folder(tmp_path):
    return write_transformer(tmp_path / "teacher")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with mock_hub.serving(monkeypatch, tmp_path) as hub:
        yield hub


@pytest.fixture
def library(monkeypatch):
    """Stands in for sentence-transformers, and notes the files that it was given."""

    def load(path, local_files_only):
        paths = filter(Path.is_file, Path(path).rglob("*"))
        library.files = {str(file.relative_to(path)) for file in paths}
        return SimpleNamespace(encode=encode)

    def encode(texts, prompt, show_progress_bar):
        return bag_teacher([(prompt or "") + text for text in texts])

    library = SimpleNamespace(SentenceTransformer=load)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    return library


@pytest.mark.parametrize(
    ("outputs", "pool"),
    [
        ("float[b, t, d] token_embeddings, float[b, d] sentence_embedding", np.max),
        ("float[b, d] pooler_output, float[b, t, d] last_hidden_state", np.mean),
        ("float[b, d] logits, float[b, t, d] output_1", np.mean),
        ("float[b, d] output_0", np.max),
    ],
)
def test_the_output_that_holds_the_vectors_is_found(folder, outputs, pool):
    write_graph(folder / "onnx/model.onnx", outputs, ids="int32")
    assert_pools(folder, pool=pool)


@pytest.mark.parametrize(
    "outputs",
    ["float[b, d] logits", "float[b, t, d] start_logits", f"float[b, {DIM}] output_0"],
)
def test_a_model_that_gives_logits_is_refused(folder, outputs):
    write_graph(folder / "onnx/model.onnx", outputs)
    (folder / "config.json").write_text('{"hidden_size": 64}')
    with pytest.raises(FakesentError, match=f"doesn't turn tokens into.*{outputs.split()[-1]}"):
        open_teacher(str(folder))


@pytest.mark.parametrize(
    ("best", "other"),
    [
        ("onnx/model_quantized.onnx", "onnx/model.onnx"),
        ("model.onnx", "onnx/model_qint8_avx512.onnx"),
        ("onnx/model_quint8_avx2.onnx", "onnx/model_qint8_avx512.onnx"),
        ("onnx/model_qint8_avx512.onnx", "onnx/model_O4.onnx"),
        ("model_qint8_avx512.onnx", "notes.txt"),
    ],
)
def test_an_onnx_file_of_any_name(folder, hub, best, other):
    (folder / "onnx/model.onnx").rename(folder / best)
    (folder / other).write_text("Not this one.")
    assert_pools(folder)
    assert_pools(hub.publish("a/teacher", folder))
    assert hub.downloads.isdisjoint([other, "model.safetensors"])


@pytest.mark.parametrize("location", ["model.onnx_data", "model.onnx.data", "Constant_7_value"])
def test_tensors_in_files_of_their_own(folder, hub, location):
    saving = {"save_as_external_data": True, "location": location, "size_threshold": 0}
    write_graph(folder / "onnx/model.onnx", **saving)
    assert_pools(folder)
    assert_pools(hub.publish("a/teacher", folder))
    for path in [*(folder / "onnx").iterdir()]:  # The hub's cache gives large files a folder each.
        (blobs := folder.parent / f"blobs-of-{path.name}").mkdir()
        path.symlink_to(path.rename(blobs / "blob"))
    assert_pools(folder)
    (folder / "onnx" / location).unlink()
    with pytest.raises(FakesentError, match=f"keeps its weights in {location}"):
        open_teacher(str(folder))


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("onnx/model.onnx", "", "Can't load .*model.onnx"),
        ("tokenizer.json", "{", "Can't load .* or its tokenizer"),
        ("modules.json", "[{", "Can't read .*modules.json"),
        ("modules.json", "[{}]", "aren't as sentence-transformers writes them"),
    ],
)
def test_a_damaged_file(folder, file, content, message):
    (folder / file).write_text(content)
    with pytest.raises(FakesentError, match=message):
        open_teacher(str(folder))


def test_truncate_dim_and_the_default_prompt_are_followed(folder):
    prompts = {"query": "the old ", "document": "a "}
    write_settings(folder, prompts=prompts, default_prompt_name=None)
    assert_pools(folder)
    write_settings(folder, prompts=prompts, default_prompt_name="query", truncate_dim=5)
    assert_pools(folder, "the old red fox", dim=5)


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("e5-small-v2", "query: "),
        ("multilingual-E5-large", "query: "),
        ("multilingual-e5-large-instruct", ""),
        ("bge5-small", ""),
        ("e5-small-trials/minilm", ""),
    ],
)
def test_e5_gets_its_prefix(tmp_path, name, prompt):
    folder = write_transformer(tmp_path / name)
    assert read_settings(Repository(str(folder))).prompt == prompt
    renamed = folder.rename(tmp_path / "renamed")
    (renamed / "config.json").write_text(json.dumps({"_name_or_path": f"someone/{name}"}))
    assert_pools(renamed, "[UNK] [UNK] red fox" if prompt else "red fox")
    write_settings(renamed, prompts={"mine": "the "}, default_prompt_name="mine")
    assert_pools(renamed, "the red fox")


def test_word_pieces_come_from_tokenizer_json_too(folder, hub):
    expected = locate(str(folder), True).read(100, {})
    (folder / "vocab.txt").unlink()
    for name in str(folder), hub.publish("a/teacher", folder):
        found = locate(open_teacher(name).pieces, True).read(100, {})
        assert found.tokens == expected.tokens and "##s" in found.tokens
        np.testing.assert_array_equal(found.table, TABLE[3:])


def test_a_cached_teacher_asks_the_hub_nothing(folder, hub):
    locate(open_teacher(hub.publish("a/teacher", folder)).pieces, True)
    hub.requests.clear()
    assert_pools("a/teacher")
    assert "##s" in locate("a/teacher", True).pieces() and not hub.requests


def test_a_model_that_was_fetched_for_its_table_is_completed(tmp_path, hub):
    locate(hub.publish("a/teacher", write_transformer(tmp_path / "max", "max_tokens")), True)
    assert_pools("a/teacher", pool=np.max)


def test_what_onnx_cannot_give_goes_to_sentence_transformers(folder, hub, library):
    (folder / "modules.json").write_text(json.dumps([{"path": "2", "type": "models.Dense"}]))
    (folder / "2").mkdir()
    for name in "2/pytorch_model.bin", "pytorch_model.bin", "tf_model.h5":
        (folder / name).touch()
    write_settings(folder, prompts={"query": "the "}, default_prompt_name="query", truncate_dim=5)
    vectors = open_teacher(hub.publish("a/teacher", folder))(TEXTS)
    assert_directions(vectors, bag_teacher([f"the {text}" for text in TEXTS])[:, :5])
    assert library.files >= {"model.safetensors", "2/pytorch_model.bin", "1_Pooling/config.json"}
    assert library.files.isdisjoint(["pytorch_model.bin", "tf_model.h5", "onnx/model.onnx"])
    hub.requests.clear()
    assert open_teacher("a/teacher").dim == 5 and not hub.requests


def test_a_prompt_that_is_left_out_of_the_mean_goes_there_too(folder, library):
    (folder / "1_Pooling/config.json").write_text('{"include_prompt": false}')
    assert_pools(folder)
    write_settings(folder, prompts={"query": "the "}, default_prompt_name="query")
    assert_directions(open_teacher(str(folder))(["fox"]), bag_teacher(["the fox"]))


def test_triton_cannot_be_imported_after_tensorflow(folder, library, monkeypatch):
    (folder / "onnx/model.onnx").unlink()
    (folder / "triton.py").write_text("raise SystemError('This would have crashed.')")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.delitem(sys.modules, "triton", raising=False)
    open_teacher(str(folder))
    with pytest.raises(ImportError):
        importlib.import_module("triton")


def test_a_missing_library_is_named_before_the_weights_are_fetched(folder, hub, monkeypatch):
    (folder / "onnx/model.onnx").unlink()
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(FakesentError, match="CPU build of PyTorch.*pip install sentence-trans"):
        open_teacher(hub.publish("a/teacher", folder))
    assert "model.safetensors" not in hub.downloads


@pytest.mark.parametrize("part", ["", "export/1"])
def test_a_run_or_a_saved_model(drop_run, drop_model, part):
    assert_directions(open_teacher(str(drop_run / part), None)(TEXTS), drop_model.encode(TEXTS))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: 1 / 0, "raised ZeroDivisionError"),
        (lambda texts: None, "gave None for 5 sentences"),
        (lambda texts: [[1, 2], [3]], "must give an array"),
        (lambda texts: np.ones((4, 3)), r"gave shape \[4, 3\] for 5 sentences"),
        (lambda texts: np.ones((5, 7, 3)), r"gave shape \[5, 7, 3\]"),
        (lambda texts: [[1, np.nan if t == "owl" else 0] for t in texts], "NaN .* for 'owl'"),
    ],
)
def test_a_faulty_function(function, message):
    with pytest.raises(FakesentError, match=message):
        open_teacher("mine", function)(TEXTS)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nobody/nothing", "Can't fetch nobody/nothing .* HF_HUB_OFFLINE .* --teacher=corpus"),
        ("./nothing", "no teacher at ./nothing"),
    ],
)
def test_a_teacher_that_is_not_there(name, message):
    with pytest.raises(FakesentError, match=message):
        open_teacher(name, None)


def test_distill_needs_a_teacher():
    with pytest.raises(FakesentError, match="Try --teacher=corpus, or --objective=joint"):
        resolve({"objective": "distill", "teacher": "none"})
