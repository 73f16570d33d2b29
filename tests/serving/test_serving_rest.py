"""The built-in server's REST routes, in the forms that TF-Serving documents."""

import pytest
import requests
import tensorflow as tf
from serving_samples import publish

from fakesent_tf.serving.server import MAX_REQUEST_BYTES, DevelopmentServer


@tf.function(input_signature=[tf.TensorSpec([None], tf.string, "sentences")])
def label(sentences):
    return {"labels": sentences + "é", "sizes": tf.strings.length(sentences)}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest")
    publish(folder, 1)
    publish(folder, 2, more={"label": label})
    with DevelopmentServer(folder, "fakesent", "127.0.0.1", 0, rest_port=0) as server:
        yield f"http://{server.rest_address}/v1/models/fakesent"


@pytest.mark.parametrize(
    ("path", "body", "reply"),
    [
        ("", {"instances": ["a", "é"]}, {"predictions": [[1, 2], [2, 2]]}),
        (
            "",
            {"instances": [{"sentences": "a"}, {"b64": "YWJj"}]},
            {"predictions": [[1, 2], [3, 2]]},
        ),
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
            ]
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors(url, path, body, status, message):
    reply = requests.post(url + path, body)
    assert reply.status_code == status and message in reply.json()["error"]
