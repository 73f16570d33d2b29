"""Serves a folder until told to stop, with the server that suits it."""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from fakesent_tf.core.errors import FakesentError, InputError, SettingsError
from fakesent_tf.core.messages import say
from fakesent_tf.core.storage import index_folder, layout, light_folder
from fakesent_tf.serving import ports, tf_serving
from fakesent_tf.serving.tf_serving import EXECUTABLE, numbered_versions

POLL_SECONDS = 1.0
_EVERYWHERE = "0.0.0.0"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # These are from glibc's malloc.h.


def serve_light(folder: Path, model_name: str, host: str, port: int) -> None:
    """Serves a light model or an index over REST, until SIGINT or SIGTERM."""
    from fakesent_tf.serving.http_server import rest_server
    from fakesent_tf.serving.light import LatestVersion
    from fakesent_tf.serving.service import Service

    _return_freed_memory()
    with _until_stopped():
        latest = LatestVersion(folder)
        service = Service(model_name, latest)
        with contextlib.closing(service.batcher), rest_server(service, host, port) as address:
            say(f"Its signatures are {', '.join(latest.loaded[1].signatures)}.")
            say(f"Serving {folder} at http://{address}/v1/models/{model_name}. Ctrl-C stops it.")
            _poll(latest.refresh)


def serve_exports(
    export_dir: Path, model_name: str, host: str, port: int, rest_port: int | None, builtin: bool
) -> None:
    """Serves SavedModels over gRPC and perhaps REST, until SIGINT or SIGTERM."""
    folder, executable = versions_folder(export_dir), shutil.which(EXECUTABLE)
    with _until_stopped():
        port = ports.free_port(host, port, "--port")
        if rest_port is not None:
            rest_port = ports.free_port(host, rest_port, "--rest_port")
        if rest_port == port:
            raise SettingsError(f"--port and --rest_port are both {port}. Choose two ports.")
        if not builtin:
            if not executable:
                say(f"{EXECUTABLE} is not on PATH.")
            elif host != _EVERYWHERE:
                say(f"{EXECUTABLE} listens on every interface, so it needs --host={_EVERYWHERE}.")
            else:
                _run_tf_serving(executable, folder, model_name, port, rest_port)
                return
        from fakesent_tf.serving.server import DevelopmentServer

        say("Starting the built-in server, which is for development only.")
        with DevelopmentServer(folder, model_name, host, port, rest_port) as server:
            if rest_port:
                say(f"REST is at http://{server.rest_address}/v1/models/{model_name}.")
            say(f"Serving {folder} as {model_name!r} at {server.address}. Ctrl-C stops it.")
            _poll(server.watcher.refresh)


def versions_folder(path: Path) -> Path:
    """The folder of numbered versions that the user means by `path`."""
    if numbered_versions(path):
        return path
    if numbered_versions(path / layout.EXPORTS):
        return path / layout.EXPORTS
    if light_folder.is_light(path) or index_folder.is_index(path):
        raise InputError(f"{path} is not a folder of SavedModels. Serve it with --model={path}.")
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Give --export_dir a run's export/ folder.")
    if (path / layout.SAVED_MODEL).exists():
        # Serving the parent unasked could answer with another version than the one named.
        parent = path.absolute().parent
        if path.absolute() in numbered_versions(parent).values():
            raise InputError(
                f"{path} is one version, and a server watches the folder of all of them. Use "
                f"--export_dir={parent}; a client picks this one with --model_version={path.name}."
            )
        raise InputError(
            f"{path} is one SavedModel, and a server needs numbered versions. "
            "Move it to FOLDER/1 and use --export_dir=FOLDER."
        )
    raise InputError(f"{path} holds no numbered version. Make one with `fakesent export`.")


def _return_freed_memory() -> None:
    """Loading a model needs some 60 MB for a moment. By default glibc would keep them for good."""
    with contextlib.suppress(OSError):  # Other systems have no such library.
        glibc = ctypes.CDLL("libc.so.6")
        glibc.mallopt(_M_MMAP_THRESHOLD, 1 << 20)
        glibc.mallopt(_M_TRIM_THRESHOLD, 4 << 20)  # With less, every request would resize the heap.


@contextlib.contextmanager
def _until_stopped() -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped.")
    finally:
        signal.signal(signal.SIGTERM, previous)


def _poll(refresh: Callable[[], None]) -> NoReturn:
    while True:
        time.sleep(POLL_SECONDS)
        refresh()


def _run_tf_serving(
    executable: str, folder: Path, model_name: str, port: int, rest_port: int | None
) -> None:
    from fakesent_tf.serving.version_links import VersionLinks

    say(f"Starting {executable} for {folder} as {model_name!r}, on port {port} of every interface.")
    with tempfile.TemporaryDirectory(prefix="fakesent-serve-") as scratch:
        links = VersionLinks(folder, Path(scratch, "versions"))
        flags = tf_serving.arguments(links.folder, model_name, port, Path(scratch))
        if rest_port:
            say(f"REST is on port {rest_port}.")
            flags.append(f"--rest_api_port={rest_port}")
        status = _supervise([executable, *flags], links.refresh)
    if status:
        raise FakesentError(
            f"{EXECUTABLE} ended with status {status}; its log is above. "
            "If it can't load the model, run `fakesent export` again, or add --builtin."
        )


def _supervise(command: list[str], every_second: Callable[[], None]) -> int:
    """Runs TF-Serving and returns its exit status. An interruption stops it too."""
    # The command line sets these to hide TensorFlow's start-up, but a server's log is wanted.
    silencers = {("TF_CPP_MIN_LOG_LEVEL", "3"), ("GRPC_VERBOSITY", "NONE")}
    try:
        process = subprocess.Popen(command, env=dict(os.environ.items() - silencers))
    except OSError as error:
        raise FakesentError(
            f"Can't run {command[0]}: {error.strerror}. Reinstall it, or add --builtin."
        ) from error
    try:
        while True:
            try:
                return process.wait(POLL_SECONDS)
            except subprocess.TimeoutExpired:
                every_second()
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
