"""The built-in server's REST routes, in the forms that TF-Serving documents."""

import contextlib
import gzip
import http.client
import json
import tracemalloc
from urllib.parse import urlsplit

import pytest
import requests
import tensorflow as tf
from serving_samples import CLASSES, classes, publish

from fakesent_tf.serving import http_server
from fakesent_tf.serving.server import DevelopmentServer
from fakesent_tf.serving.service import MAX_REQUEST_BYTES

PREDICT = "/v1/models/fakesent:predict"
BODY, REPLY = b'{"instances": ["a"]}', {"predictions": [[1, 2]]}
GZIP, CHUNKED = {"Content-Encoding": "gzip"}, {"Transfer-Encoding": "chunked"}
MEBIBYTE = b" " * 2**20


@tf.function(input_signature=[tf.TensorSpec([None], tf.string, "sentences")])
def label(sentences):
    return {"labels": sentences + "é", "sizes": tf.strings.length(sentences)}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest")
    publish(folder, 1)
    publish(folder, 2, more={"label": label, "classes": classes})
    with DevelopmentServer(folder, "fakesent", "127.0.0.1", 0, rest_port=0) as server:
        yield f"http://{server.rest_address}/v1/models/fakesent"


@pytest.mark.parametrize(
    ("path", "body", "reply"),
    [
        ("", {"instances": ["a", "é"]}, {"predictions": [[1, 2], [2, 2]]}),
        ("", {"instances": ["a", {"b64": "YWJj"}]}, {"predictions": [[1, 2], [3, 2]]}),
        (
            "",
            {"instances": [{"sentences": "a"}, {"sentences": {"b64": "YWJj"}}]},
            {"predictions": [[1, 2], [3, 2]]},
        ),
        ("", {"signature_name": "classes", "instances": [""]}, {"predictions": [CLASSES]}),
        ("/versions/1", {"inputs": ["ab"]}, {"outputs": [[2, 1]]}),
        ("", {"signature_name": "score", "inputs": {"sentences": ["a"]}}, {"outputs": [0.5]}),
        (
            "",
            {"signature_name": "label", "instances": ["a"]},
            {"predictions": [{"labels": "aé", "sizes": 1}]},
        ),
        (
            "",
            {"signature_name": "label", "inputs": ["a"]},
            {"outputs": {"labels": ["aé"], "sizes": [1]}},
        ),
    ],
)
def test_predict(url, path, body, reply):
    assert requests.post(f"{url}{path}:predict", json=body).json() == reply


@pytest.mark.parametrize(("form", "key"), [("instances", "predictions"), ("inputs", "outputs")])
def test_a_long_reply_comes_in_chunks(url, form, key):
    texts = [f"{number}" * 100 for number in range(1024)]
    reply = requests.post(f"{url}:predict", json={"signature_name": "label", form: texts})
    assert reply.headers["Transfer-Encoding"] == "chunked"
    found = reply.json()[key]
    labels = found["labels"] if form == "inputs" else [row["labels"] for row in found]
    assert labels == [f"{text}é" for text in texts]


def test_status_and_metadata(url):
    fine = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    statuses = [{"version": "2"} | fine, {"version": "1"} | fine]
    assert requests.get(url).json() == {"model_version_status": statuses}
    reply = requests.get(f"{url}/versions/1/metadata").json()
    assert reply["model_spec"] == {"name": "fakesent", "signature_name": "", "version": "1"}
    signature = reply["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert signature["inputs"]["sentences"]["dtype"] == "DT_STRING"


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("s:predict", '{"instances": ["a"]}', 404, "not 'fakesents'"),
        ("/versions/9:predict", '{"instances": ["a"]}', 404, "Version 9"),
        ("/labels/new:predict", '{"instances": ["a"]}', 400, "label"),
        (":classify", "{}", 400, "Malformed request: POST"),
        (":predict", '{"instances": ["a"], "signature_name": "x"}', 400, "no signature 'x'"),
        (":predict", '{"instances": [' + '"a", ' * 1024 + '"a"]}', 400, "the limit is 1024"),
        (":predict", '{"instances": ["' + "a" * MAX_REQUEST_BYTES + '"]}', 429, "4,194,304 bytes"),
        *(
            (":predict", body, 400, "must be JSON like")
            for body in [
                *("", "[]", "{}", '{"instances": []}', '{"instances": "a"}', '{"instances": [1]}'),
                *('{"instances": [["a"]]}', '{"inputs": {"text": ["a"]}}'),
                '{"inputs": ["a"], "instances": ["a"]}',
                '{"instances": [{"sentences": "a"}, "b"]}',
                '{"instances": [{"sentences": "a"}, {"b64": "YWJj"}]}',
                '{"instances": [{"sentences": "a", "id": "1"}]}',
                '{"instances": [{"sentences": {"b64": "YWJj", "id": "1"}}]}',
                '{"instances": {"sentences": ["a"]}}',
                '{"inputs": [{"sentences": "a"}]}',
                '{"instances": ["a"], "signature_name": null}',
                '{"instances": 1, "instances": ["a"]}',
                *('{"instances": [{"b64": "!"}]}', '{"instances": [{"b64": 1}]}'),
                *('{"instances": ["\\ud800"]}', BODY.decode().encode("utf-16"), "[" * 100_000),
            ]
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors(url, path, body, status, message):
    reply = requests.post(url + path, body)
    assert reply.status_code == status and message in reply.json()["error"]


@pytest.fixture
def connection(url):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)) as opened:
        yield opened


def post(connection, body, headers=None, path=PREDICT):
    """Sends all of `body` before it reads. A list goes as chunks, unless `headers` frame it."""
    connection.request("POST", path, body, headers or {})
    reply = connection.getresponse()
    return reply.status, json.loads(reply.read())


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b"\xef\xbb\xbf" + BODY, {}),
        ([BODY[:7], BODY[7:]], {}),
        (b"14;note=1\r\n" + BODY + b"\r\n0\r\nTrailer: 1\r\n\r\n", CHUNKED),
        (gzip.compress(BODY), GZIP),
        ([gzip.compress(BODY[:7]), gzip.compress(BODY[7:])], GZIP),
    ],
    ids=["byte order mark", "chunked", "trailer", "gzip", "chunked gzip"],
)
def test_ways_to_send_a_body_twice_on_one_connection(connection, body, headers):
    assert post(connection, body, headers) == post(connection, body, headers) == (200, REPLY)


@pytest.mark.parametrize(
    ("pack", "headers"), [(bytes, {}), (lambda body: [body], {}), (gzip.compress, GZIP)]
)
def test_the_limit_is_four_mebibytes_exactly(connection, pack, headers):
    assert post(connection, pack(BODY.ljust(4 * 2**20)), headers) == (200, REPLY)
    assert post(connection, pack(BODY.ljust(4 * 2**20 + 1)), headers)[0] == 429


@pytest.mark.parametrize(
    ("pieces", "headers"),
    [
        ([MEBIBYTE] * 64, {"Content-Length": 64 * 2**20}),
        ([MEBIBYTE] * 64, {}),
        ([b"4000000\r\n", *[MEBIBYTE] * 64, b"\r\n0\r\n\r\n"], CHUNKED),
        ([gzip.compress(MEBIBYTE)] * 1024, GZIP),
    ],
    ids=["declared", "chunks", "one chunk", "gzip"],
)
def test_an_oversize_body_is_never_held_and_spares_its_connection(connection, pieces, headers):
    tracemalloc.start()
    try:
        status, reply = post(connection, pieces, headers)
        first_socket = connection.sock
        assert post(connection, BODY) == (200, REPLY) and connection.sock is first_socket
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert status == 429 and "4,194,304 bytes" in reply["error"]
    assert peak < 4 * MAX_REQUEST_BYTES


def test_a_declared_size_is_refused_before_its_body_comes(connection):
    assert post(connection, b"", {"Content-Length": 2**30})[0] == 429


def test_a_client_that_closes_after_one_request_still_gets_the_refusal(connection):
    assert post(connection, [MEBIBYTE] * 32, {"Connection": "close"})[0] == 429


def test_a_chunked_body_for_a_wrong_route_spares_its_connection(connection):
    assert post(connection, [BODY], path="/other")[0] == 400
    assert post(connection, BODY) == (200, REPLY)


@pytest.mark.parametrize(
    "body",
    [BODY, gzip.compress(BODY)[:-9], gzip.compress(BODY)[:10] + b"\xff" * 20],
    ids=["plain", "cut short", "garbled"],  # The bytes hold the time, which differs by worker.
)
def test_damaged_gzip(connection, body):
    status, reply = post(connection, body, GZIP)
    assert status == 400 and "gzip" in reply["error"]


@pytest.mark.parametrize(
    ("body", "headers"),
    [(b"xyz\r\n", CHUNKED), (b"-1\r\n", CHUNKED), (BODY, {"Content-Length": -1})],
)
def test_broken_framing_is_a_bad_request(connection, body, headers):
    connection.request("POST", PREDICT, body, headers)
    reply = connection.getresponse()
    assert reply.status == 400 and reply.will_close


def test_a_body_that_stops_coming_gives_up_its_place(connection, monkeypatch):
    monkeypatch.setattr(http_server, "_IDLE_SECONDS", 0.05)
    assert post(connection, BODY, {"Content-Length": 99})[0] == 408
