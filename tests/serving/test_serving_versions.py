"""Publishing versions under a running server, and the built-in server's own limits."""

import itertools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import numpy as np
import pytest
from serving_samples import Scripted, builtin_server, eventually, publish, vectors
from tensorflow_serving.apis import get_model_status_pb2 as status
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub

from fakesent_tf.core.errors import FakesentError, InputError
from fakesent_tf.serving import service
from fakesent_tf.serving.client import Client
from fakesent_tf.serving.client_options import ClientOptions
from fakesent_tf.serving.connection import Connection
from fakesent_tf.serving.servable import Servable
from fakesent_tf.serving.service import MAX_REQUEST_BYTES


def newest(address):
    with Client(address, retries=0) as client:
        return client.encode(["a"])[0, 1]


def states(address):
    request = status.GetModelStatusRequest(model_spec={"name": "fakesent"})
    with grpc.insecure_channel(address) as channel:
        entries = ModelServiceStub(channel).GetModelStatus(request).model_version_status
    name = status.ModelVersionStatus.State.Name
    return {entry.version: (name(entry.state), bool(entry.status.error_code)) for entry in entries}


def test_no_request_fails_while_a_version_is_published(start_server, export_dir):
    with start_server(export_dir) as (address, refresh), ThreadPoolExecutor(8) as threads:
        client, started, done = Client(address, retries=0, batch_size=1), [], threading.Event()

        def ask():
            seen = [tuple(client.encode(["a", "b"])[:, 1])]
            started.append(True)
            while not done.wait(0.01):
                seen.append(tuple(client.encode(["a", "b"])[:, 1]))
            return {*seen, tuple(client.encode(["a", "b"])[:, 1])}

        clients = [threads.submit(ask) for _ in range(8)]
        try:
            eventually(lambda: len(started) == 8)
            publish(export_dir, 2)
            refresh()
            eventually(lambda: newest(address) == 2)
        finally:
            done.set()
        assert [future.result() for future in clients] == [{(1, 1), (2, 2)}] * 8


def test_an_endless_stream_keeps_to_its_first_version(start_server, export_dir):
    with (
        start_server(export_dir) as (address, refresh),
        closing(Connection(ClientOptions(address))) as connection,
    ):
        stream = connection.answers(itertools.repeat(["a", "a"]), "serving_default")
        np.testing.assert_array_equal([row.numbers for row in next(stream)[1]], vectors("aa", 1))
        publish(export_dir, 2)
        refresh()
        eventually(lambda: newest(address) == 2)
        np.testing.assert_array_equal([row.numbers for row in next(stream)[1]], vectors("aa", 1))
        publish(export_dir, 10)  # Newest by number, not by name.
        refresh()
        eventually(lambda: states(address)[1] == ("END", False) and newest(address) == 10)
        with pytest.raises(FakesentError, match="unloaded version 1"):
            next(stream)


def test_encode_starts_again_if_its_version_goes():
    script = Scripted(["OK", "NOT_FOUND"])
    with script.listening() as address, Client(address, batch_size=1) as client:
        np.testing.assert_array_equal(client.encode(["a", "bb"]), vectors(["a", "bb"]))
    assert script.batches == [["a"], ["bb"], ["a"], ["bb"]]


def test_a_half_copied_version_is_reported_once_and_loads_when_whole(export_dir, tmp_path, capsys):
    whole = publish(tmp_path / "elsewhere", 2)
    with builtin_server(export_dir) as (address, refresh):
        shutil.copytree(whole, export_dir / "2", ignore=shutil.ignore_patterns("variables"))
        shutil.copytree(whole, export_dir / "3.partial")
        (export_dir / "4").write_text("A file is no version.")
        refresh()
        refresh()
        assert capsys.readouterr().err.count("is damaged, half copied") == 1
        assert states(address) == {1: ("AVAILABLE", False), 2: ("END", True)}
        assert newest(address) == 1
        shutil.copytree(whole / "variables", export_dir / "2" / "variables")
        refresh()
        assert states(address)[2] == ("AVAILABLE", False)
        assert newest(address) == 2


def test_deleting_a_version_rolls_back_but_the_last_one_stays(export_dir):
    second = publish(export_dir, 2)
    with builtin_server(export_dir) as (address, refresh):
        shutil.rmtree(second)
        refresh()
        assert newest(address) == 1
        shutil.rmtree(export_dir)
        refresh()
        assert newest(address) == 1


def test_no_version_loads(tmp_path):
    (tmp_path / "1").mkdir()
    with pytest.raises(InputError, match="No version"), builtin_server(tmp_path):
        pass


def test_the_size_limit(export_dir):
    with builtin_server(export_dir) as (address, _), Client(address) as client:
        with pytest.raises(FakesentError, match="RESOURCE_EXHAUSTED.*4,194,304 bytes.*Shorten"):
            client.encode(["a" * MAX_REQUEST_BYTES])
        assert client.encode(["a" * (MAX_REQUEST_BYTES - 100)])[0, 0] == MAX_REQUEST_BYTES - 100


def test_a_full_server_is_unavailable_and_a_stopping_one_finishes(export_dir, monkeypatch):
    monkeypatch.setattr(service, "MAX_RESERVED_BYTES", 300_000)
    running, released, run = threading.Event(), threading.Event(), Servable.run

    def held(*arguments):
        running.set()
        released.wait(30)
        return run(*arguments)

    with ThreadPoolExecutor(1) as thread, builtin_server(export_dir) as (address, _):
        monkeypatch.setattr(Servable, "run", held)
        first = thread.submit(newest, address)
        assert running.wait(30)
        with pytest.raises(FakesentError, match="UNAVAILABLE.*is full"):
            newest(address)
        threading.Timer(0.1, released.set).start()
    assert first.result() == 1


def test_a_version_that_is_made_again_is_loaded_again(export_dir, tmp_path):
    with builtin_server(export_dir) as (address, refresh):
        shutil.rmtree(export_dir / "1")
        publish(tmp_path / "elsewhere", 7).rename(export_dir / "1")
        refresh()
        assert newest(address) == 7
