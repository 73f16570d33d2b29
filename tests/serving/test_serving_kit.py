"""The deployment kit's files, and its examples, run on a trained model's export.

The Hub example needs a process of its own, so it shares one in tests/exporting.
"""

import json
import re
import runpy
import shutil
import sys
import urllib.request

import keras
import numpy as np
import pytest
from absl.flags import FlagValues
from samples import assert_the_example_learnt
from serving_samples import KIT, eventually, free_port, needs_real_server, real_server, vectors
from test_light_install import arguments_of

import fakesent_tf
from fakesent_tf.cli import serve
from fakesent_tf.serving.server import DevelopmentServer

SENTENCES = ["The people have spoken.", "", 'Naïve "quotes" 😀']


@pytest.fixture
def example(monkeypatch, capsys):
    """Runs an example in this process, which has paid for TensorFlow's import already."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(KIT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def trained_export(drop_run, tmp_path):
    return shutil.copytree(drop_run / "export" / "1", tmp_path / "export" / "1").parent


def printed_vectors(output):
    return np.array([json.loads(line) for line in output.splitlines()])


def test_a_served_export_gives_the_models_numbers(
    start_server, trained_export, drop_model, example
):
    expected = drop_model.encode(SENTENCES)
    with start_server(trained_export) as (address, _), fakesent_tf.Client(address) as client:
        np.testing.assert_allclose(client.encode(SENTENCES), expected, atol=1e-5)
        np.testing.assert_allclose(client.score(SENTENCES), drop_model.score(SENTENCES), atol=1e-5)
        output = example("query_grpc.py", address, *SENTENCES)
    np.testing.assert_allclose(printed_vectors(output), expected, atol=1e-5)


def test_the_keras_3_example(trained_export, drop_model, example):
    keras.utils.set_random_seed(0)
    assert_the_example_learnt(example("finetune_keras3.py", trained_export / "1"), drop_model)


def test_the_rest_example(export_dir, example):
    with DevelopmentServer(export_dir, "fakesent", "127.0.0.1", 0, rest_port=0) as server:
        output = example("query_rest.py", server.rest_address, *SENTENCES)
    np.testing.assert_array_equal(printed_vectors(output), vectors(SENTENCES))


@needs_real_server
def test_rest_and_metrics_against_tf_serving(trained_export, drop_model, example):
    port = free_port()
    flags = [f"--rest_api_port={port}", f"--monitoring_config_file={KIT / 'monitoring.config'}"]

    def metrics():
        try:
            url = f"http://127.0.0.1:{port}/monitoring/prometheus/metrics"
            with urllib.request.urlopen(url, timeout=5) as reply:
                return reply.read().decode()
        except OSError:  # REST starts a moment after gRPC.
            return ""

    with real_server(trained_export, *flags):
        eventually(lambda: "fakesent" in metrics())
        output = example("query_rest.py", f"127.0.0.1:{port}", *SENTENCES)
    np.testing.assert_allclose(printed_vectors(output), drop_model.encode(SENTENCES), atol=1e-5)


def test_the_light_dockerfile_names_real_files_extras_flags_and_its_own_port(monkeypatch):
    text = (KIT / "light/Dockerfile").read_text()
    for source in re.findall(r"COPY (\S+)", text):
        assert (KIT.parent / source).is_dir()
        assert f"!{source}\n" in (KIT / "light/Dockerfile.dockerignore").read_text()
    extras = arguments_of(KIT / "light/setup.py", monkeypatch)["extras_require"]
    assert set(re.search(r"light\[(.*)\]", text)[1].split(",")) <= extras.keys()
    serve.define(values := FlagValues())
    assert values(json.loads(text.partition("ENTRYPOINT")[2])[1:]) == ["serve"]
    assert f"EXPOSE {values.rest_port}\n" in text
    assert f":{values.rest_port}/v1/models/{values.model_name}'" in text


def test_the_kits_files_agree():
    dockerfile, compose = (KIT / "Dockerfile").read_text(), (KIT / "compose.yaml").read_text()
    command = json.loads(dockerfile.partition("ENTRYPOINT")[2].replace("\\\n", ""))
    flags = dict(argument[2:].split("=") for argument in command[1:])
    copied = re.search(r"COPY (.*) /config/", dockerfile)[1].split()
    assert set(copied) == {path.name for path in KIT.glob("*.config")}
    named = {value for name, value in flags.items() if name.endswith("_file")}
    assert named == {f"/config/{name}" for name in copied}
    published = re.findall(r'"127\.0\.0\.1:\d+:(\d+)"', compose)
    assert published == [flags["port"], flags["rest_api_port"]]
    base_path = re.search(r'base_path: "(.*)"', (KIT / "models.config").read_text())[1]
    assert f"target: {base_path}\n" in compose
