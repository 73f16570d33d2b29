"""How requests become batches, and what a server does when it is full or its client leaves."""

import http.client
import json
import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
import requests
from serving_samples import eventually

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.serving import http_server
from fakesent_tf.serving.batching import Batcher, Refusal
from fakesent_tf.serving.http_server import rest_server
from fakesent_tf.serving.service import Service


class Recorder:
    """Records its batches, and holds each until `released` is set."""

    signatures = {"serving_default": {"inputs": {"sentences": {}}}}

    def __init__(self):
        self.batches, self.released = [], threading.Event()

    def run(self, signature, sentences):
        self.batches.append(sentences)
        assert self.released.wait(30)
        if b"refused" in sentences:
            raise SettingsError("Not that text.")
        if b"crash" in sentences:
            raise RuntimeError("It broke.")
        if signature == "score_words":  # As the exports of earlier releases pad it.
            width = max(len(text.split()) for text in sentences)
            words = np.array([(text.split() + [b""] * width)[:width] for text in sentences], object)
            return {"words": words, "probabilities": np.where(words == b"", 1, 0.5).astype("f4")}
        return {"texts": np.array(sentences, object)}


@pytest.fixture
def model():
    return Recorder()


@pytest.fixture
def submit(model):
    """The first call's batch is running when it returns, so that later calls wait together."""

    def submit(texts, signature="serving_default"):
        future = batcher.submit(model, signature, texts, {})
        eventually(lambda: model.batches)
        return future

    with closing(Batcher()) as batcher:
        yield submit
        model.released.set()


def test_a_request_is_split_by_rows_and_by_bytes(model, submit):
    texts = [b"%d" % number for number in range(130)] + [b"a" * 6000] * 5 + [b"b" * 20_000, b"c"]
    model.released.set()
    assert submit(texts).result()["texts"].tolist() == texts
    assert [len(batch) for batch in model.batches] == [64, 64, 4, 2, 1, 1, 1]


def test_waiting_requests_share_a_batch_and_do_not_wait_for_all_of_a_large_one(model, submit):
    asked = [[b"large"] * 128, [b"a"], [b"b", b"c"], [b"d"]]
    futures = [*map(submit, asked[:3]), submit(asked[3], "other")]
    model.released.set()
    assert [future.result()["texts"].tolist() for future in futures] == asked
    assert model.batches == [[b"large"] * 64, [b"a", b"b", b"c"], [b"d"], [b"large"] * 64]


@pytest.mark.parametrize(
    ("text", "code"), [(b"refused", "INVALID_ARGUMENT"), (b"crash", "INTERNAL")]
)
def test_a_failure_spares_the_others_in_its_batch(model, submit, text, code):
    _, before, failing, after = (submit([one]) for one in (b"first", b"a", text, b"b"))
    model.released.set()
    assert isinstance(failing.exception(), Refusal) and failing.exception().code == code
    assert [future.result()["texts"].tolist() for future in (before, after)] == [[b"a"], [b"b"]]


def test_batches_of_different_widths_are_padded_as_one(model, submit):
    texts = [b"one"] * 64 + [b"one two three"] + [b"one two"] * 64
    model.released.set()
    joined, whole = submit(texts, "score_words").result(), model.run("score_words", texts)
    for name in whole:
        np.testing.assert_array_equal(joined[name], whole[name], strict=True)


@pytest.fixture
def service(model):
    return Service("m", SimpleNamespace(loaded={1: model}, retired={}))


@pytest.fixture
def send(model, service):
    """Sends a request, and gives its connection without reading the reply."""

    def send(texts):
        connection = stack.enter_context(closing(http.client.HTTPConnection(address, timeout=30)))
        connection.request("POST", "/v1/models/m:predict", json.dumps({"instances": texts}))
        return connection

    with closing(service.batcher), rest_server(service, "127.0.0.1", 0) as address:
        with ExitStack() as stack:
            send.url = f"http://{address}/v1/models/m"
            yield send
        model.released.set()


@pytest.mark.parametrize(("size", "fitting"), [(1, 253), (4_000_000, 15)])
def test_a_full_server_answers_503_and_its_health_check(model, service, send, size, fitting):
    model.run = lambda _, texts: model.released.wait(30) and {"sizes": np.array([*map(len, texts)])}
    admitted = [send(["a" * size]) for _ in range(fitting)]
    eventually(lambda: service._reserved > fitting * (size + 2**18 + 2**11))
    refused = send(["a" * size]).getresponse()
    assert refused.status == 503 and "full" in json.load(refused)["error"]
    assert requests.get(send.url).status_code == 200
    model.released.set()
    for connection in [*admitted, None]:
        assert json.load((connection or send(["a" * size])).getresponse()) == {
            "predictions": [size]
        }
    eventually(lambda: not service._reserved)


def test_the_work_ends_when_its_client_leaves(model, service, send):
    connection = send(["a"] * 1024)
    eventually(lambda: model.batches)
    connection.close()
    eventually(lambda: not service._reserved)
    model.released.set()
    assert send(["b"]).getresponse().status == 200
    assert model.batches == [[b"a"] * 64, [b"b"]]


def test_a_client_that_never_reads_gives_up_its_place(model, service, send, monkeypatch):
    monkeypatch.setattr(http_server, "_IDLE_SECONDS", 0.2)
    model.run = lambda _, texts: {"long": np.array(["a" * 100_000] * len(texts), object)}
    assert send(["a"] * 1024).getresponse().status == 200
    eventually(lambda: not service._reserved)
