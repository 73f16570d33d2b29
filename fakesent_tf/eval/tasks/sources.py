"""Fetches SentEval's data from pinned addresses. Internal."""

import csv
import hashlib
import time
import urllib.error
import urllib.request
from collections.abc import Iterable
from http.client import HTTPException
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.support import files
from fakesent_tf.support.errors import FakesentError
from fakesent_tf.support.messages import Progress, say

_PAUSES = (1.0, 3.0, 9.0)  # Seconds before each retry.
_TIMEOUT = 30.0
_TRANSIENT = (408, 429)


class Source(NamedTuple):
    path: str
    git_blob_sha1: str
    url: str


class _Failure(Exception):
    def __init__(self, cause: object, lasting: bool = False, unreachable: bool = False) -> None:
        super().__init__(cause)
        self.lasting, self.unreachable = lasting, unreachable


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
        files.check_writable(target)
        try:
            content = _fetch_with_retries(source, place)
        except _Failure as failure:
            failures.append(f"Can't fetch {source.url}: {failure}.")
            if failure.unreachable:  # The other files would only fail as slowly.
                break
            continue
        with files.atomic(target) as partial:
            partial.write_bytes(content)
        say(f"{place} is saved.")
    if failures:
        remedy = (
            "Check the connection and any proxy (HTTPS_PROXY), then run the command again: it "
            "keeps the finished files. SentEval's own get_transfer_data.bash is another source."
        )
        raise FakesentError("\n".join([*failures, remedy]))


def _fetch_with_retries(source: Source, place: str) -> bytes:
    for pause in _PAUSES:
        try:
            return _fetch(source, place)
        except _Failure as failure:
            if failure.lasting:
                raise
            say(f"{place}: {failure}. Trying again in {pause:g} s.")
            time.sleep(pause)
    return _fetch(source, place)


def _fetch(source: Source, place: str) -> bytes:
    content = bytearray()
    try:
        with urllib.request.urlopen(source.url, timeout=_TIMEOUT) as reply, Progress() as progress:
            while block := reply.read(1 << 16):
                content += block
                progress.show(f"{place}: {len(content) / 1e6:.1f} MB")
    except urllib.error.HTTPError as error:
        raise _Failure(error, lasting=error.code < 500 and error.code not in _TRANSIENT) from error
    except urllib.error.URLError as error:
        raise _Failure(error.reason, unreachable=True) from error
    except (OSError, HTTPException) as error:
        raise _Failure(f"the transfer broke off ({error})") from error
    if _blob_hash(bytes(content)) != source.git_blob_sha1:
        raise _Failure(f"the {len(content):,} bytes received don't have the expected hash")
    return bytes(content)


def _blob_hash(content: bytes) -> str:
    """Git's name for the content, which anyone can compare with the source repository's."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()
