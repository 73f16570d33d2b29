"""Fetching from Hugging Face: the cache comes first, and each failure has its own message."""

import shutil

import mock_hub
import pytest
from huggingface_hub import constants

from fakesent_tf.core.errors import FetchError
from fakesent_tf.core.hub import Repository

NAME = "someone/model"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model/onnx").mkdir(parents=True)
    for name in "config.json", "vocab.txt", "onnx/config.json":
        (tmp_path / "model" / name).write_text('"first"')
    return tmp_path / "model"


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    with mock_hub.serving(monkeypatch, tmp_path) as hub:
        hub.publish(NAME, folder)
        yield hub


def assert_readable(name):
    model = Repository(name)
    assert model.settings("config.json") == "first" and model.file("absent.json") is None
    assert model.matching("*.json") == ["config.json"]
    assert model.matching("*/*.json") == ["onnx/config.json"]


def test_a_folder_and_a_name_are_alike_and_only_a_first_use_asks_the_hub(hub, folder):
    assert_readable(str(folder))
    assert not hub.requests
    assert_readable(NAME)
    assert hub.downloads == {"config.json"}
    hub.requests.clear()
    assert_readable(NAME)
    assert not hub.requests


def test_all_files_come_from_one_commit(hub, folder):
    Repository(NAME).file("config.json")
    (folder / "vocab.txt").write_text('"second"')
    hub.publish(NAME, folder)
    assert Repository(NAME).settings("vocab.txt") == "first"


@pytest.mark.parametrize("content", ["", "7", '["config.js'])
def test_a_damaged_listing_is_fetched_again(hub, tmp_path, content):
    assert_readable(NAME)
    [listing] = (tmp_path / "own-cache").rglob("*.json")
    listing.write_text(content)
    assert_readable(NAME)


def test_a_model_that_another_program_cached_works_offline(hub, tmp_path, capsys):
    Repository(NAME).file("config.json")
    shutil.rmtree(tmp_path / "own-cache")
    hub.requests.clear()
    hub.refusal = ".", 429, ""
    assert Repository(NAME).settings("config.json") == "first" and not hub.requests
    assert Repository(NAME).file("absent.json") is None
    assert "only its cached files are used" in capsys.readouterr().err


def test_a_file_that_is_yet_to_come_is_not_taken_for_absent(hub, monkeypatch):
    Repository(NAME).file("config.json")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(FetchError, match="HF_HUB_OFFLINE is set"):
        Repository(NAME).file("vocab.txt")


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((".", 429, ""), "too many requests .* Wait"),
        (("/resolve/", 429, ""), "too many requests .* Wait"),
        (("/resolve/", 401, "GatedRepo"), "is gated. Accept its terms"),
        (("/resolve/", 403, "GatedRepo"), "is gated. Accept its terms"),
        ((".", 401, "RepoNotFound"), "no such model .* Check the name"),
        ((".", 503, ""), "answered HTTP 503. Try again later"),
    ],
)
def test_each_refusal_is_explained_without_retries(hub, refusal, message):
    hub.refusal = refusal
    with pytest.raises(FetchError, match=f"{NAME} from Hugging Face: .*{message}.* Or go without."):
        Repository(NAME, "Or go without.").file("vocab.txt")
    assert len(hub.requests) <= 2


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_silent_server_is_given_up_on(hub, monkeypatch, is_listed):
    if is_listed:
        Repository(NAME).file("config.json")
    hub.silent = True
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.05)
    with pytest.raises(FetchError, match="can't be reached .*Timeout"):
        Repository(NAME).file("vocab.txt")


def test_a_proxy_that_refuses(hub, monkeypatch):
    hub.refusal = ".", 403, ""
    monkeypatch.setattr(constants, "ENDPOINT", hub.url.replace("http", "https"))
    monkeypatch.setenv("https_proxy", hub.url)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(FetchError, match="ProxyError.* HTTPS_PROXY"):
        Repository(NAME).file("vocab.txt")
    assert hub.requests[0].startswith("CONNECT")


def test_a_cache_that_cannot_be_written(hub, folder, monkeypatch):
    monkeypatch.setenv("FAKESENT_CACHE", str(folder / "vocab.txt"))
    assert_readable(NAME)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "vocab.txt"))
    with pytest.raises(FetchError, match="can't be written .* set HF_HUB_CACHE"):
        Repository(NAME).file("vocab.txt")
