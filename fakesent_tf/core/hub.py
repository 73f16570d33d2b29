"""The files of a Hugging Face model, from its folder, the hub's cache or the hub. Internal."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from fakesent_tf.core.cache import cache_path, store
from fakesent_tf.core.errors import FetchError, InputError
from fakesent_tf.core.messages import warn

_LONGEST_WAIT = 30  # Seconds. Left to itself, the hub's client waits for a listing without end.


class Repository:
    """A model by its folder or its hub name. Files are fetched only when they are asked for.

    The hub is asked only for what the cache can't tell, and all files come from one commit.
    `alternative` ends the message of a `FetchError`, to say how to do without the model.
    """

    def __init__(self, name: str, alternative: str = "") -> None:
        path = Path(name).expanduser()
        self._local = path if path.is_dir() else None
        self.name = str(self._local or name)
        self.alternative = alternative

    @property
    def folder(self) -> Path:
        """Where the files are, once they have been fetched."""
        return self._local or self._cache / "snapshots" / (self._commit or "none")

    def file(self, name: str) -> Path | None:
        """None if the model has no such file."""
        if (self.folder / name).is_file():
            return self.folder / name
        if self._local or name not in self._listing:
            return None
        return self._download(name)

    def matching(self, pattern: str) -> list[str]:
        """The names of the files that a glob finds, without fetching them."""
        if self._local:
            return _names(self._local, pattern)
        depth = pattern.count("/")
        return [n for n in self._listing if n.count("/") == depth and fnmatchcase(n, pattern)]

    def settings(self, name: str) -> Any:
        """What a JSON file holds, or an empty dict if the model has no such file."""
        path = self.file(name)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except (OSError, ValueError) as error:
            raise InputError(f"Can't read {path} ({error}). Fetch it again.") from error

    @property
    def _cache(self) -> Path:
        return Path(_client().constants.HF_HUB_CACHE, "--".join(["models", *self.name.split("/")]))

    @property
    def _commit(self) -> str | None:
        try:
            return (self._cache / "refs/main").read_text().strip() or None
        except OSError:
            return None

    @cached_property
    def _listing(self) -> list[str]:
        """The hub's cache doesn't tell a file that a model lacks from one that is yet to come."""
        with suppress(OSError, ValueError, TypeError):
            return sorted(json.loads(cache_path(f"listings/{self._commit}.json").read_bytes()))
        hub = _client()
        try:
            with self._explained():
                wait = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
                model = hub.HfApi().model_info(self.name, revision=self._commit, timeout=wait)
                names = sorted(file.rfilename for file in model.siblings)
        except FetchError:
            if not (self.folder / "config.json").is_file():
                raise
            # Another program cached this model, and presumably all the files that it needs.
            warn(f"Can't list {self.name} on Hugging Face, so only its cached files are used.")
            return _names(self.folder, "**/*")
        if model.sha and model.sha.isalnum():
            listing = cache_path(f"listings/{model.sha}.json")
            store(listing, lambda path: path.write_text(json.dumps(names)))
        return names

    def _download(self, name: str) -> Path:
        hub = _client()
        with self._explained():
            # A download retries in silence for minutes, whereas this fails at once.
            url = hub.hf_hub_url(self.name, name, revision=self._commit)
            hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
            return Path(hub.hf_hub_download(self.name, name, revision=self._commit))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The hub's client passes on those of its HTTP library too.
            raise FetchError(
                f"Can't fetch {self.name} from Hugging Face: {_cause_and_remedy(error)} "
                f"{self.alternative}".strip()
            ) from error


def _client() -> Any:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    import huggingface_hub.constants
    import huggingface_hub.errors

    return huggingface_hub


def _names(folder: Path, pattern: str) -> list[str]:
    paths = filter(Path.is_file, folder.glob(pattern))
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def _cause_and_remedy(error: BaseException) -> str:
    hub = _client()
    if isinstance(error, hub.errors.LocalEntryNotFoundError):  # It only wraps what went wrong.
        error = error.__cause__ or error
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, hub.errors.GatedRepoError):
        return (
            "it is gated. Accept its terms on its page there, then run `hf auth login` or set "
            "HF_TOKEN."
        )
    if status == 429:
        return (
            "it has had too many requests from here (HTTP 429). Wait five minutes and try again, "
            "or run `hf auth login` or set HF_TOKEN, for a higher limit."
        )
    if status in (401, 404) or isinstance(error, hub.errors.HFValidationError):
        return (
            "there is no such model there, and no such folder here. Check the name. For a private "
            "model, run `hf auth login` or set HF_TOKEN."
        )
    if status:
        return f"the server answered HTTP {status}. Try again later, or check your proxy and token."
    if isinstance(error, hub.errors.OfflineModeIsEnabled):
        return "it isn't in the cache, and HF_HUB_OFFLINE is set. Unset that for one run."
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
        return (
            f"{hub.constants.HF_HUB_CACHE} can't be written ({error.strerror}). Free some space, "
            "or set HF_HUB_CACHE to a folder that you can write to."
        )
    return (
        f"it isn't in the cache, and the hub can't be reached ({type(error).__name__}: "
        f"{error!s:.100}). Check the network and HTTPS_PROXY."
    )
