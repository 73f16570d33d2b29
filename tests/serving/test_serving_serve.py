"""The `serve` command. A script stands in for tensorflow_model_server, to record how it is run."""

import json
import os
import re
import shutil
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.protobuf import text_format
from serving_samples import KIT, eventually, free_port, publish, run_command
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from fakesent_tf.cli import serve
from fakesent_tf.cli.main import execute
from fakesent_tf.core.errors import FakesentError, InputError, SettingsError
from fakesent_tf.exporting import warmup
from fakesent_tf.serving import launch, ports, tf_serving
from fakesent_tf.serving.client import Client
from fakesent_tf.serving.launch import versions_folder
from fakesent_tf.serving.servable import Servable
from fakesent_tf.serving.version_links import VersionLinks

# Nothing listens there: the stand-in opens no port.
EVERYWHERE = "--host=0.0.0.0"
STAND_IN = """
import json, os, pathlib, re, signal, sys, time
flags = dict(argument[2:].split("=", 1) for argument in sys.argv[1:])
files = {k: pathlib.Path(v).read_text() for k, v in flags.items() if k.endswith("_file")}
level = os.environ.get("TF_CPP_MIN_LOG_LEVEL")
watched = pathlib.Path(re.search('base_path: "(.*)"', files["model_config_file"])[1])
def versions():
    return {path.name: str(path.resolve()) for path in watched.iterdir()}
seen = {"flags": flags, "files": files, "pid": os.getpid(), "level": level, "first": versions()}
if "STAND_IN_FAILS" in os.environ:
    sys.exit(3)
export_dir = pathlib.Path(seen["first"]["7"]).parent
(export_dir / "next").rename(export_dir / "9")
deadline = time.monotonic() + 30
while "9" not in versions() and time.monotonic() < deadline:
    time.sleep(0.01)
print(json.dumps(seen | {"later": versions()}), flush=True)
os.kill(os.getppid(), signal.SIGTERM)  # As a user stops `serve`.
time.sleep(60)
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
    monkeypatch.setattr(ports, "free_port", lambda _, port, __: port or free_port())


@pytest.fixture(scope="module")
def whole_version(tmp_path_factory):
    version = publish(tmp_path_factory.mktemp("whole"), 1)
    warmup.write(version, ["serving_default"], ["A sentence."])
    return version


@pytest.fixture
def run_dir(tmp_path, whole_version):
    folder = tmp_path / 'my "rün"[1]\\'
    shutil.copytree(whole_version, folder / "export" / "7")
    return folder


@pytest.mark.parametrize("reason", ["is not on PATH", "listens on every interface"])
def test_the_builtin_server_says_why_picks_up_a_version_and_stops(
    reason, export_dir, request, monkeypatch, capsys
):
    monkeypatch.setenv("PATH", str(export_dir))
    if "interface" in reason:
        request.getfixturevalue("stand_in")
    monkeypatch.setattr(launch, "POLL_SECONDS", 0.01)
    port = free_port()

    def use_and_stop():
        try:
            with Client(f"127.0.0.1:{port}", model_name="mine", retries=50) as client:
                assert client.encode(["ab"]).tolist() == [[2, 1]]
                publish(export_dir, 2)
                eventually(lambda: client.encode(["ab"]).tolist() == [[2, 2]])
        finally:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)

    with ThreadPoolExecutor(1) as thread:
        used = thread.submit(use_and_stop)
        arguments = f"--export_dir={export_dir}", "--model_name=mine", f"--port={port}"
        assert execute(["serve", *arguments]) == 0
    used.result()
    printed = capsys.readouterr()
    assert f"tensorflow_model_server {reason}" in printed.err and not printed.out
    assert printed.err.endswith(
        f"as 'mine' at 127.0.0.1:{port}. Ctrl-C stops it.\nLoaded version 2.\nStopped.\n"
    )


def test_tf_serving_gets_the_kits_settings_and_whole_versions_and_is_stopped_too(
    stand_in, run_dir, monkeypatch, capfd
):
    export_dir = run_dir / "export"
    shutil.copytree(export_dir / "7", export_dir / "next")  # The stand-in publishes it as 9.
    shutil.copytree(export_dir / "7", export_dir / "8", ignore=shutil.ignore_patterns("*.data-*"))
    monkeypatch.chdir(run_dir.parent)
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "3")
    monkeypatch.setattr(launch, "POLL_SECONDS", 0.01)
    arguments = [f"--export_dir={run_dir.name}", "--model_name=m", "--port=0", "--rest_port=0"]
    assert execute(["serve", *arguments, EVERYWHERE]) == 0
    printed = capfd.readouterr()
    seen = json.loads(printed.out)
    assert f"port {seen['flags']['port']} of every interface" in printed.err
    assert printed.err.count(f"Can't load {export_dir / '8'}, which is damaged") == 1
    assert seen["first"] == {"7": str(export_dir / "7")}
    assert seen["later"] == {name: str(export_dir / name) for name in ("7", "9")}
    with pytest.raises(ProcessLookupError):
        os.kill(seen["pid"], 0)
    assert seen["level"] != "3"  # That would silence its log.
    assert int(seen["flags"]["port"]) > 0
    assert int(seen["flags"]["rest_api_port"]) > 0
    for name in "grpc_max_threads", "num_load_threads", "load_retry_interval_micros":
        assert f'"--{name}={seen["flags"][name]}"' in (KIT / "Dockerfile").read_text()
    assert seen["flags"]["enable_batching"] == "true"
    assert not os.path.exists(seen["flags"]["model_config_file"])

    batching = re.sub(r"#.*\n", "", (KIT / "batching.config").read_text())
    assert seen["files"]["batching_parameters_file"] == batching
    expected = text_format.Parse((KIT / "models.config").read_text(), ModelServerConfig())
    expected.model_config_list.config[0].name = "m"
    found = text_format.Parse(seen["files"]["model_config_file"], ModelServerConfig())
    base_path = found.model_config_list.config[0].base_path
    expected.model_config_list.config[0].base_path = base_path
    assert found == expected and os.path.isabs(base_path) and "[" not in base_path


def test_any_name_and_path_survive_the_config(run_dir, tmp_path):
    tf_serving.arguments(run_dir, run_dir.name, 8500, tmp_path)
    written = text_format.Parse((tmp_path / "models.config").read_text(), ModelServerConfig())
    (model,) = written.model_config_list.config
    assert (model.name, model.base_path) == (run_dir.name, str(run_dir))


@pytest.mark.parametrize("damage", ["missing", "empty", "cut short", "a wrong byte"])
def test_tf_serving_sees_no_damaged_version_until_it_is_mended(run_dir, tmp_path, damage):
    export_dir = run_dir / "export"
    links = VersionLinks(export_dir, tmp_path / "links")
    names = ["variables/variables.index", "variables/variables.data-00000-of-00001"]
    if damage != "a wrong byte":  # The graph has no checksum.
        names.append("saved_model.pb")
    if damage in ("cut short", "a wrong byte"):  # A version loads without warm-up requests.
        names.append("assets.extra/tf_serving_warmup_requests")
    for name in names:
        file = shutil.copytree(export_dir / "7", export_dir / "8") / name
        whole = file.read_bytes()
        file.unlink()
        if damage != "missing":
            wrong = whole[:20] + bytes([whole[20] ^ 1]) + whole[21:]
            file.write_bytes({"empty": b"", "cut short": whole[:-1], "a wrong byte": wrong}[damage])
        links.refresh()
        assert os.listdir(links.folder) == ["7"], name
        file.write_bytes(whole)
        links.refresh()
        assert sorted(os.listdir(links.folder)) == ["7", "8"]
        shutil.rmtree(export_dir / "8")
        links.refresh()


def test_the_links_follow_publishing_and_rolling_back(run_dir, tmp_path):
    export_dir = run_dir / "export"
    links = VersionLinks(export_dir, tmp_path / "links")

    def linked():
        links.refresh()
        return sorted(map(int, os.listdir(links.folder)))

    for name in "8", "010":
        shutil.copytree(export_dir / "7", export_dir / name)
    assert linked() == [8, 10]
    shutil.rmtree(export_dir / "010")
    assert linked() == [7, 8]
    shutil.rmtree(links.folder)
    assert linked() == [7, 8]
    assert Servable(links.folder / "8").run("score", [b"a"])["probabilities"] == [0.5]


def test_tf_serving_is_not_started_without_a_whole_version(stand_in, run_dir):
    shutil.rmtree(run_dir / "export" / "7" / "variables")
    with pytest.raises(InputError, match="No version .* loads"):
        run_command(serve, f"--export_dir={run_dir}", "--port=0", EVERYWHERE)


def test_tf_servings_failure_is_reported(stand_in, run_dir, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAILS", "1")
    with pytest.raises(FakesentError, match="status 3.*--builtin"):
        run_command(serve, f"--export_dir={run_dir}", "--port=0", EVERYWHERE)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "either --model"),
        (["--model=a", "--export_dir=b"], "either --model"),
        (["--model=a", "--port=8500"], "Use --rest_port"),
    ],
)
def test_flags_that_do_not_go_together(arguments, advice):
    with pytest.raises(SettingsError, match=advice):
        run_command(serve, *arguments)


def test_builtin_overrides_path(stand_in, run_dir, capsys):
    shutil.rmtree(run_dir / "export" / "7" / "variables")
    with pytest.raises(InputError, match="No version .* loads"):
        run_command(serve, f"--export_dir={run_dir}", "--port=0", "--builtin", EVERYWHERE)
    assert "Starting the built-in server" in capsys.readouterr().err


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
    (tmp_path / "index").mkdir()
    (tmp_path / "index/search-index.json").touch()
    for path, advice in {
        tmp_path / "index": "--model=",
        export_dir / "7": f"--export_dir={re.escape(str(export_dir))}; .*--model_version=7",
        tmp_path / "single": "FOLDER/1",
        tmp_path / "missing": "not a folder",
        tmp_path: "fakesent export",
    }.items():
        with pytest.raises(InputError, match=advice):
            versions_folder(path)
