"""The `serve` command. A script stands in for tensorflow_model_server, to record how it is run."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys

import pytest
from google.protobuf import text_format
from serving_samples import KIT, ROOT, eventually, publish, run_command
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from fakesent_tf.cli import serve
from fakesent_tf.serving.client import Client
from fakesent_tf.serving.launch import versions_folder
from fakesent_tf.support.errors import FakesentError, InputError, SettingsError

STAND_IN = """
import json, os, pathlib, sys, time
flags = dict(argument[2:].split("=", 1) for argument in sys.argv[1:])
files = {k: pathlib.Path(v).read_text() for k, v in flags.items() if k.endswith("_file")}
level = os.environ.get("TF_CPP_MIN_LOG_LEVEL")
print(json.dumps({"flags": flags, "files": files, "pid": os.getpid(), "level": level}), flush=True)
sys.exit(3) if "STAND_IN_FAILS" in os.environ else time.sleep(60)
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "stand_in.py").write_text(STAND_IN)
    executable = folder / "tensorflow_model_server"
    executable.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{folder}/stand_in.py" "$@"\n')
    executable.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))


@pytest.fixture
def run_dir(tmp_path):
    (tmp_path / 'my "rün"\\' / "export" / "7").mkdir(parents=True)
    return tmp_path / 'my "rün"\\'


@contextlib.contextmanager
def serving(*arguments, cwd=None):
    command = [sys.executable, ROOT / "absl_main.py", "serve", "--port=0", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=cwd, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_the_builtin_server_says_so_picks_up_a_version_and_stops(export_dir, monkeypatch):
    monkeypatch.setenv("PATH", str(export_dir))
    with serving(f"--export_dir={export_dir}", "--model_name=mine") as process:
        log = ""
        while not (found := re.search(r"as 'mine' at (127\.0\.0\.1:\d+)", log)):
            log += (line := process.stderr.readline())
            assert line, log
        assert "tensorflow_model_server is not on PATH" in log
        with Client(found[1], model_name="mine") as client:
            assert client.encode(["ab"]).tolist() == [[2, 1]]
            publish(export_dir, 2)
            eventually(lambda: client.encode(["ab"]).tolist() == [[2, 2]])
        process.terminate()
        assert process.wait(30) == 0
        assert process.stderr.read() == "Loaded version 2.\nStopped.\n"
        assert process.stdout.read() == ""


def test_tf_serving_gets_the_kits_settings_and_is_stopped_too(stand_in, run_dir):
    with serving(
        f"--export_dir={run_dir.name}", "--model_name=m", "--rest_port=0", cwd=run_dir.parent
    ) as process:
        seen = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
        assert f"port {seen['flags']['port']} of every interface" in process.stderr.read()
    with pytest.raises(ProcessLookupError):
        os.kill(seen["pid"], 0)
    assert seen["level"] != "3"  # That would silence its log.
    assert int(seen["flags"]["port"]) > 0
    assert int(seen["flags"]["rest_api_port"]) > 0
    threads = f"--grpc_max_threads={seen['flags']['grpc_max_threads']}"
    assert threads in (KIT / "Dockerfile").read_text()
    assert seen["flags"]["enable_batching"] == "true"
    assert not os.path.exists(seen["flags"]["model_config_file"])

    batching = re.sub(r"#.*\n", "", (KIT / "batching.config").read_text())
    assert seen["files"]["batching_parameters_file"] == batching
    expected = text_format.Parse((KIT / "models.config").read_text(), ModelServerConfig())
    expected.model_config_list.config[0].name = "m"
    expected.model_config_list.config[0].base_path = str(run_dir / "export")
    assert text_format.Parse(seen["files"]["model_config_file"], ModelServerConfig()) == expected


def test_tf_servings_failure_is_reported(stand_in, run_dir, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAILS", "1")
    with pytest.raises(FakesentError, match="status 3.*--builtin"):
        run_command(serve, f"--export_dir={run_dir}", "--port=0")


def test_a_host_that_tf_serving_would_ignore_is_refused(stand_in, run_dir):
    with pytest.raises(SettingsError, match="every interface"):
        run_command(serve, f"--export_dir={run_dir}", "--port=0", "--host=127.0.0.1")


def test_builtin_overrides_path(stand_in, run_dir):
    with pytest.raises(InputError, match="No version .* loads"):
        run_command(serve, f"--export_dir={run_dir}", "--port=0", "--builtin")


def test_a_port_in_use(run_dir):
    with socket.create_server(("127.0.0.1", 0)) as held:
        port = held.getsockname()[1]
        with pytest.raises(FakesentError, match=f"{port}.*another --port"):
            run_command(serve, f"--export_dir={run_dir}", f"--port={port}", "--builtin")


def test_finding_the_versions(run_dir, tmp_path):
    export_dir = run_dir / "export"
    assert versions_folder(run_dir) == versions_folder(export_dir) == export_dir
    for folder in (export_dir / "7", tmp_path / "single"):
        folder.mkdir(exist_ok=True)
        (folder / "saved_model.pb").touch()
    for path, advice in {
        export_dir / "7": f"--export_dir={export_dir}; .*--model_version=7".replace("\\", r"\\"),
        tmp_path / "single": "FOLDER/1",
        tmp_path / "missing": "not a folder",
        tmp_path: "fakesent export",
    }.items():
        with pytest.raises(InputError, match=advice):
            versions_folder(path)
