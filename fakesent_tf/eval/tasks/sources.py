"""Fetches SentEval's data from pinned addresses. Internal."""

import csv
import hashlib
import shutil
import tempfile
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import pooch
import requests

from fakesent_tf.core import files
from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.messages import say
from fakesent_tf.core.storage.outputs import checked_output

_RETRIES = 3
_TIMEOUT = 30.0


class Source(NamedTuple):
    path: str
    git_blob_sha1: str
    url: str


def manifest() -> list[Source]:
    lines = resources.files("fakesent_tf.eval.tasks").joinpath("downloads.tsv").read_text("utf-8")
    return [Source(**row) for row in csv.DictReader(lines.splitlines(), delimiter="\t")]


def download(data_dir: files.PathLike, sources: Iterable[Source] | None = None) -> None:
    """Fetches each file that is missing or has another hash. It is safe to run again."""
    sources = manifest() if sources is None else list(sources)
    failures = []
    for number, source in enumerate(sources, start=1):
        target = Path(data_dir).expanduser() / source.path
        place = f"[{number}/{len(sources)}] {source.path}"
        if target.is_file() and _blob_hash(target.read_bytes()) == source.git_blob_sha1:
            say(f"{place} is already there.")
            continue
        try:
            _fetch(source, checked_output(target))
            say(f"{place} is saved.")
        except (requests.RequestException, _WrongHash) as error:
            failures.append(f"Can't fetch {source.url}: {error!s:.300}.")
            if isinstance(error, requests.ConnectionError):  # The rest would only fail as slowly.
                break
    if failures:
        remedy = (
            "Check the connection and any proxy (HTTPS_PROXY), then run the command again: it "
            "keeps the finished files. SentEval's own get_transfer_data.bash is another source."
        )
        raise FakesentError("\n".join([*failures, remedy]))


class _WrongHash(ValueError):
    """pooch tries again after a ValueError."""


def _fetch(source: Source, target: Path) -> None:
    # pooch checks only plain hashes, and those that are published for these files are Git's.
    def checked_download(url: str, path: str, fetcher: pooch.Pooch) -> None:
        pooch.HTTPDownloader(timeout=_TIMEOUT)(url, path, fetcher)
        if _blob_hash(Path(path).read_bytes()) != source.git_blob_sha1:
            raise _WrongHash("what arrived doesn't have the expected hash")

    pooch.get_logger().setLevel("WARNING")
    with tempfile.TemporaryDirectory() as folder:
        fetcher = pooch.Pooch(
            folder, "", {"file": None}, {"file": source.url}, retry_if_failed=_RETRIES
        )
        fetched = fetcher.fetch("file", downloader=checked_download)
        with files.atomic(target) as partial:
            shutil.copyfile(fetched, partial)


def _blob_hash(content: bytes) -> str:
    """Git's name for the content, which anyone can compare with the source repository's."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()
