"""`serve --model`: light models and indexes, against SavedModels and against Python."""

import json
import shutil
import signal
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import numpy as np
import pytest
import requests
from samples import ROOT, TEXTS, jiggle, model_of, new_network, python, sentences
from test_light_install import WITH_ONLY_THE_LIGHT_PACKAGES

import fakesent_tf
from fakesent_tf.cli.main import execute
from fakesent_tf.core.storage import light_folder
from fakesent_tf.exporting.light import publishing
from fakesent_tf.serving.http_server import rest_server
from fakesent_tf.serving.light import LatestVersion
from fakesent_tf.serving.server import DevelopmentServer
from fakesent_tf.serving.service import Service


def unpack(name, folder):
    with zipfile.ZipFile(ROOT / "tests/formats" / name) as archive:
        archive.extractall(folder)


@pytest.fixture
def pinned(tmp_path):
    """Puts the light models classifier/ and student/ in `tmp_path`, and gives their results."""
    unpack("light-1.zip", tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


@contextmanager
def serving(folder):
    """Yields the model's URL, and a function that makes the server look at its folder."""
    latest = LatestVersion(folder)
    service = Service("fakesent", latest)
    with closing(service.batcher), rest_server(service, "127.0.0.1", 0) as address:
        yield f"http://{address}/v1/models/fakesent", latest.refresh


def ask(url, signature, texts, **more):
    body = {"signature_name": signature, "instances": texts} | more
    return requests.post(f"{url}:predict", json=body).json()


def shapes(url):
    signatures = requests.get(f"{url}/metadata").json()["metadata"]["signature_def"]
    return {
        (name, side, key): (tensor["dtype"], tensor["tensor_shape"])
        for name, signature in signatures["signature_def"].items()
        for side in ("inputs", "outputs")
        for key, tensor in signature[side].items()
        if not name.startswith("_")
    }


def states(url):
    versions = requests.get(url).json()["model_version_status"]
    return {int(version["version"]): version["state"] for version in versions}


def assert_alike(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        for key in expected:
            assert_alike(found[key], expected[key])
    elif np.array(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, atol=2e-3, strict=True)
    else:
        assert found == expected


@pytest.mark.parametrize("kind", ["classifier", "student"])
def test_it_answers_as_the_saved_model_does(kind, tmp_path, monkeypatch):
    if kind == "classifier":
        unpack("4-classify.zip", tmp_path)
        model, names = fakesent_tf.load(tmp_path / "several"), {"predict", "classes"}
    else:
        model = model_of(jiggle(new_network(objective="distill", teacher_dim=7)))
        names = {"score", "score_words"}
    monkeypatch.setattr(publishing, "_bits_to_try", lambda _: (32,))
    fakesent_tf.export(model, tmp_path / "saved")
    fakesent_tf.export(model, tmp_path / "light", format="light")
    texts = [*TEXTS, "“We do n’t” see ＯＷＬＳ, Straße… co\xadop ❤️", {"b64": "b3dsIP8="}]
    texts.append(" ".join(sentences(40)))  # It is longer than `max_tokens`.
    with (
        DevelopmentServer(tmp_path / "saved", "fakesent", "127.0.0.1", 0, 0) as server,
        serving(tmp_path / "light") as (light, _),
    ):
        saved = f"http://{server.rest_address}/v1/models/fakesent"
        assert shapes(light) == shapes(saved)
        assert all(d["size"] != "-1" for _, s in shapes(saved).values() for d in s["dim"][1:])
        signatures = {name for name, _, _ in shapes(saved)}
        assert signatures > names
        for name in signatures:
            body = {"signature_name": name, "inputs": {"sentences": texts}}
            assert_alike(*(requests.post(f"{u}:predict", json=body).json() for u in (light, saved)))


def test_the_command_needs_only_the_light_install_and_stops_cleanly(pinned, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "classifier").rename(tmp_path / "run/light")
    command = "serve --model=run --rest_port=0"
    extra = "+uvicorn", "+h11", "+click"
    with python("-uc", WITH_ONLY_THE_LIGHT_PACKAGES, command, *extra, command, cwd=tmp_path) as it:
        try:
            assert "`serving` extra" in it.stdout.readline()
            url = next(line for line in it.stdout if "http://" in line).split()[3].rstrip(".")
            assert url.startswith("http://127.0.0.1:")
            rows = ask(url, "predict", pinned["texts"][:1])["predictions"]
            assert rows[0]["labels"] == pinned["labels"][0]
            np.testing.assert_allclose(rows[0]["probabilities"], pinned["chances"][0], atol=1e-4)
            it.send_signal(signal.SIGTERM)
            assert it.stdout.read().endswith("Stopped.\nstatus 0\n")
        finally:
            it.kill()


def test_replacing_the_model_fails_no_request(pinned, tmp_path):
    models = [light_folder.read(tmp_path / name) for name in ("student", "classifier")]
    sizes, done = [config["dim"] for config, _ in models], threading.Event()
    assert sizes[0] != sizes[1]

    def size():
        return len(ask(url, "", ["An owl."])["predictions"][0])

    def keep_asking():
        while not done.is_set():
            assert size() in sizes

    with serving(tmp_path / "student") as (url, refresh), ThreadPoolExecutor(2) as threads:
        clients = [threads.submit(keep_asking) for _ in range(2)]
        try:
            for turn in range(1, 4):
                light_folder.write(tmp_path / "student", *models[turn % 2], "")
                refresh()
                assert size() == sizes[turn % 2] and states(url) == {turn + 1: "AVAILABLE"}
        finally:
            done.set()
    assert [client.exception() for client in clients] == [None, None]


def test_a_missing_or_damaged_replacement_leaves_the_old_model(pinned, tmp_path, capsys):
    folder, graph = tmp_path / "student", (tmp_path / "classifier/model.onnx").read_bytes()
    with serving(folder) as (url, refresh):
        shutil.rmtree(folder)
        refresh()
        (tmp_path / "classifier/model.onnx").write_bytes(graph[:100])
        (tmp_path / "classifier").rename(folder)
        refresh()
        refresh()
        assert capsys.readouterr().err.count("model.onnx is not as it was exported") == 1
        assert states(url) == {1: "AVAILABLE", 2: "END"}
        found = ask(url, "", pinned["texts"])["predictions"]
        np.testing.assert_allclose(found, pinned["vectors"], atol=1e-4)
        (folder / "model.onnx").write_bytes(graph)  # The copy has ended.
        refresh()
        assert states(url) == {2: "AVAILABLE"} and "predictions" in ask(url, "predict", ["Owl."])


def test_an_index_is_searched_and_updated(pinned, tmp_path):
    texts, folder = sentences(12), tmp_path / "index"
    ids = [f"{'ab'[number % 2]}/{number}" for number in range(12)]
    index = fakesent_tf.Index.build(tmp_path / "student", texts, ids)
    index.save(folder)
    with serving(folder) as (url, refresh):
        hits, blank = ask(url, "search", [texts[3], ""], top_k=2)["predictions"]
        assert (hits[0]["id"], hits[0]["passage"], blank) == ("b/3", texts[3], [])
        assert [hit["score"] for hit in hits] == [hit.score for hit in index.search(texts[3], 2)]
        [hits] = ask(url, "search", [texts[3]], within="a/", top_k=20)["predictions"]
        assert {hit["id"] for hit in hits} == set(ids[::2])
        body = {"signature_name": "search", "instances": ["owl " * 5000]}
        assert requests.post(f"{url}:predict", json=body).status_code == 400
        assert "It has search" in ask(url, "", ["owl"])["error"]
        for wrong in {"top_k": 0}, {"top_k": "2"}, {"top_k": 6000}, {"within": 1}, {"topk": 2}:
            assert next(iter(wrong)) in ask(url, "search", ["owl", "fox"], **wrong)["error"]
        fakesent_tf.Index.build(tmp_path / "student", ["Error E1042."], ["new"]).save(folder)
        assert len(ask(url, "search", ["E1042"])["predictions"][0]) == 5
        refresh()
        assert [hit["id"] for hit in ask(url, "search", ["E1042"])["predictions"][0]] == ["new"]


def test_a_model_takes_no_input_but_its_texts(pinned, tmp_path):
    with serving(tmp_path / "student") as (url, _):
        body = {"inputs": {"sentences": ["An owl."], "top_k": 2}}
        assert requests.post(f"{url}:predict", json=body).status_code == 400
        assert "predictions" in ask(url, "", ["An owl."], note="TF-Serving ignores this.")


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ("", "Give either --model"),
        ("--model=.", "export --format=light"),
        ("--model=student --port=0", "Use --rest_port"),
        ("--export_dir=student", "--model=student"),
    ],
)
def test_a_mistake_is_told_its_remedy(pinned, tmp_path, monkeypatch, capsys, flags, remedy):
    monkeypatch.chdir(tmp_path)
    assert execute(["serve", *flags.split()]) and remedy in capsys.readouterr().err
