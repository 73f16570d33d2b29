import shutil
import socket
import subprocess
import sys
import threading
import time

import grpc
import numpy as np
import pytest
from serving_samples import CLASSES, ROOT, Scripted, run_command, vectors

from fakesent_tf.cli import query
from fakesent_tf.core.errors import FakesentError, InputError, SettingsError
from fakesent_tf.serving import connection
from fakesent_tf.serving.client import Client

TEXTS = ["A longer sentence.", "", "naïve 😀", " ", "b"]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_PAUSE", 0.005)
    monkeypatch.setattr(connection, "_RESEND_PAUSE", 0.001)


@pytest.fixture
def silent_address():
    """A port that is ours, with nothing listening on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_encode_and_score_keep_the_order(address):
    with Client(address, batch_size=2) as client:
        encoded, scores = client.encode(iter(TEXTS)), client.score(t.encode() for t in TEXTS)
    assert encoded.dtype == scores.dtype == np.float32
    np.testing.assert_array_equal(encoded, vectors(TEXTS, 2))
    np.testing.assert_allclose(scores, 1 / (1 + encoded[:, 0]), rtol=1e-6)


def test_no_sentences_one_sentence_and_a_bare_string(address):
    with Client(address) as client:
        assert (client.encode([]).shape, client.score([]).shape) == ((0, 2), (0,))
        assert (client.encode([""]).shape, client.score([""]).shape) == ((1, 2), (1,))
        with pytest.raises(TypeError, match="Wrap"):
            client.encode("A sentence.")


def test_input_beyond_the_servers_limits_is_split(address):
    texts = ["x" * (number % 97) for number in range(5000)] + ["y" * 900_000] * 6
    with Client(address, model_version=1) as client:
        np.testing.assert_array_equal(client.encode(texts), vectors(texts, 1))


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"model_name": "other"}, "NOT_FOUND.*--model_name"),
        ({"model_version": 9}, "NOT_FOUND.*--model_version"),
        ({"model_version": 1}, "FAILED_PRECONDITION.*detect"),
        ({"batch_size": 2000}, "INVALID_ARGUMENT.*--batch_size"),
    ],
)
def test_status_codes_become_advice(address, settings, advice):
    with Client(address, **settings) as client, pytest.raises(FakesentError, match=advice) as info:
        client.score(["a"] * 2000)
    assert isinstance(info.value.__cause__, grpc.RpcError)


def test_requests_are_bounded_and_of_like_lengths(monkeypatch):
    monkeypatch.setattr(connection, "_REQUEST_BYTES", 8)
    script, texts = Scripted(), ["éééé", "a", "over the limit", "bb", "c"]
    with script.listening() as address, Client(address, batch_size=2) as client:
        np.testing.assert_array_equal(client.encode(texts), vectors(texts))
    assert script.batches == [["a", "c"], ["bb"], ["éééé"], ["over the limit"]]


def test_a_reply_above_four_mebibytes():
    script = Scripted(answer=lambda texts: np.ones((len(texts), 4096), np.float32))
    with script.listening() as address, Client(address, batch_size=300) as client:
        assert client.encode(["a"] * 300).shape == (300, 4096)


def test_a_reply_with_the_wrong_number_of_rows_is_refused():
    script = Scripted(answer=lambda texts: vectors(texts)[1:])
    with script.listening() as address, pytest.raises(FakesentError, match="row for each"):
        Client(address).encode(TEXTS)


def test_unavailable_is_retried():
    script = Scripted(["UNAVAILABLE"] * 2)
    with script.listening() as address, Client(address, retries=2) as client:
        np.testing.assert_array_equal(client.encode(TEXTS), vectors(TEXTS))


@pytest.mark.parametrize(
    ("code", "tries"),
    [("UNAVAILABLE", 3), ("INTERNAL", 1), ("NOT_FOUND", 1), ("FAILED_PRECONDITION", 1)],
)
def test_retries_are_bounded_and_only_for_unavailable(code, tries):
    script = Scripted([code] * 9)
    with script.listening() as address, pytest.raises(FakesentError, match=f"{code} .scripted"):
        Client(address, retries=2).encode(TEXTS)
    assert len(script.batches) == tries


@pytest.mark.parametrize(
    "spoiled",
    [
        "FAILED_PRECONDITION: Tensors with name 'serving_default_sentences:0' from different tasks "
        "have different shapes and padding is turned off.",
        "INTERNAL: Tensor concat operation failed: Cannot concatenate tensors that have different "
        "data types.",
    ],
    ids=["shape", "type"],
)
def test_a_batch_that_another_caller_spoiled_is_sent_again_and_then_explained(spoiled):
    script = Scripted([spoiled] * 20 + ["OK"] + [spoiled] * 22)
    with script.listening() as address:
        np.testing.assert_array_equal(Client(address).encode(TEXTS), vectors(TEXTS))
        for retries, requests in (4, 21), (0, 1):
            script.batches.clear()
            with pytest.raises(FakesentError, match="another caller's") as failure:
                Client(address, retries=retries).encode(TEXTS)
            assert len(script.batches) == requests and "signature" not in str(failure.value)


def test_the_client_and_query_learn_the_classes(address, capsys):
    with Client(address) as client:
        assert client.classes == CLASSES
    with pytest.raises(FakesentError, match="only a classifier.*`fakesent export`"):
        _ = Client(address, model_version=1).classes
    run_command(query, f"--server={address}", "--signature=classes")
    assert capsys.readouterr().out == "007\nnaïve one\nends in NUL \n"
    with pytest.raises(SettingsError, match="Leave out"):
        run_command(query, f"--server={address}", "--signature=classes", "--output=classes.npy")


def test_the_deadline_covers_retries(silent_address):
    start = time.monotonic()
    with pytest.raises(FakesentError, match="UNAVAILABLE|DEADLINE_EXCEEDED"):
        Client(silent_address, timeout=0.3, retries=1000).encode(TEXTS)
    assert time.monotonic() - start < 10


def test_nothing_listening(silent_address):
    with pytest.raises(FakesentError, match=f"{silent_address} .*UNAVAILABLE.*fakesent serve"):
        Client(silent_address).encode(TEXTS)


def test_a_slow_server():
    released = threading.Event()
    with Scripted(answer=lambda texts: released.wait(30) and vectors(texts)).listening() as address:
        with pytest.raises(FakesentError, match="DEADLINE_EXCEEDED.*--timeout"):
            Client(address, timeout=0.1).encode(TEXTS)
        released.set()


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_tls(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    credentials = grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])
    with Scripted().listening(credentials) as address:
        with Client(address, ca_file=certificate) as client:
            np.testing.assert_array_equal(client.encode(TEXTS), vectors(TEXTS))
        for untrusting in ({}, {"tls": True}):
            with pytest.raises(FakesentError, match="UNAVAILABLE.*--tls"):
                Client(address, retries=0, **untrusting).encode(TEXTS)
        with pytest.raises(InputError, match="no certificate"):
            Client(address, ca_file=key)
        with pytest.raises(InputError, match="Can't read"):
            Client(address, ca_file=tmp_path / "missing.pem")


def test_tls_never_falls_back_to_plain_text():
    script = Scripted()
    with script.listening() as address, pytest.raises(FakesentError, match="UNAVAILABLE"):
        Client(address, tls=True, retries=0).encode(TEXTS)
    assert not script.batches


@pytest.mark.parametrize(
    "wrong", [{"batch_size": 0}, {"timeout": 0}, {"retries": -1}, {"model_version": "latest"}]
)
def test_impossible_settings(silent_address, wrong):
    with pytest.raises(SettingsError, match=next(iter(wrong))):
        Client(silent_address, **wrong)


def test_a_url_is_not_an_address(silent_address):
    with pytest.raises(SettingsError, match="HOST:PORT"):
        Client(f"http://{silent_address}")


def test_without_the_extra_the_class_imports_and_names_it(silent_address, monkeypatch):
    code = "import sys, fakesent_tf.serving.client, fakesent_tf.cli.query, fakesent_tf.cli.serve;"
    code += "assert not {'grpc', 'tensorflow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    monkeypatch.setitem(sys.modules, "tensorflow_serving.apis", None)
    for name in ("connection", "stubs"):
        monkeypatch.delitem(sys.modules, f"fakesent_tf.serving.{name}")
    with pytest.raises(FakesentError, match="the `serving` extra"):
        Client(silent_address)


@pytest.fixture
def lines(tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(TEXTS) + "\n", encoding="utf-8")
    return f"--input={tmp_path / 'in.txt'}"


def test_query_prints_or_saves_a_row_for_each_line(address, lines, tmp_path, capsys):
    run_command(query, f"--server={address}", lines)
    printed = np.loadtxt(capsys.readouterr().out.splitlines(), delimiter="\t")
    np.testing.assert_array_equal(printed, vectors(TEXTS, 2))
    output = tmp_path / "out.npy"
    run_command(query, f"--server={address}", lines, f"--output={output}", "--model_version=1")
    np.testing.assert_array_equal(np.load(output), vectors(TEXTS, 1))
    assert capsys.readouterr().out == ""


def test_query_prints_a_records_score_on_one_line(address, tmp_path, capsys):
    table = tmp_path / "in.csv"
    table.write_text('id,text\n1,"a\nb"\n2,\n3,c\n')
    run_command(query, f"--server={address}", f"--input={table}", "--signature=score")
    assert capsys.readouterr().out == "0.250000\ta b\n1.000000\t\n0.500000\tc\n"


def test_query_never_overwrites_its_input(silent_address, lines):
    with pytest.raises(SettingsError, match="replace the input"):
        run_command(query, f"--server={silent_address}", lines, lines.replace("input", "output", 1))


def test_query_never_writes_an_array_over_a_table(silent_address, lines, tmp_path):
    with pytest.raises(SettingsError, match="name a .npy file"):
        run_command(query, f"--server={silent_address}", lines, f"--output={tmp_path}/old.xlsx")


def test_a_failed_query_leaves_the_old_output(lines, tmp_path):
    output = tmp_path / "out.npy"
    output.write_text("old")
    with Scripted(["OK", "INTERNAL"]).listening() as address, pytest.raises(FakesentError):
        run_command(query, f"--server={address}", lines, f"--output={output}", "--batch_size=2")
    assert output.read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "out.npy"]


def test_a_server_that_is_out_of_threads_is_retried_and_an_oversized_request_is_not():
    script = Scripted(
        ["RESOURCE_EXHAUSTED: Server Threadpool Exhausted"] * 2 + ["RESOURCE_EXHAUSTED"]
    )
    with script.listening() as address, Client(address, retries=1) as client:
        for advice, requests in ("--grpc_max_threads", 2), ("too much for it", 3):
            with pytest.raises(FakesentError, match=advice):
                client.encode(TEXTS)
            assert len(script.batches) == requests
