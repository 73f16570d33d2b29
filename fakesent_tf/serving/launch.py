"""Serves an export folder until told to stop: with TF-Serving if there is one, or else built in."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from fakesent_tf.core.errors import FakesentError, InputError, SettingsError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import say
from fakesent_tf.core.storage import layout
from fakesent_tf.serving import ports, tf_serving
from fakesent_tf.serving.tf_serving import EXECUTABLE, numbered_versions
from fakesent_tf.serving.watcher import POLL_SECONDS

_LOOPBACK, _EVERYWHERE = "127.0.0.1", "0.0.0.0"


def serve(
    export_dir: PathLike,
    model_name: str,
    host: str | None,
    port: int,
    builtin: bool,
    rest_port: int | None = None,
) -> None:
    """Returns on SIGINT or SIGTERM. Port 0 picks a free one."""
    folder = versions_folder(Path(export_dir).expanduser())
    executable = None if builtin else shutil.which(EXECUTABLE)
    if executable and host not in (None, _EVERYWHERE):
        raise SettingsError(
            f"{EXECUTABLE} listens on every interface, so it can't keep to --host={host}. "
            "Leave out --host, or add --builtin."
        )
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        host = _EVERYWHERE if executable else (host or _LOOPBACK).strip("[]")
        port = ports.free_port(host, port, "--port")
        if rest_port is not None:
            rest_port = ports.free_port(host, rest_port, "--rest_port")
        if rest_port == port:
            raise SettingsError(f"--port and --rest_port are both {port}. Choose two ports.")
        if executable:
            _run_tf_serving(executable, folder, model_name, port, rest_port)
        else:
            reason = "" if builtin else f"{EXECUTABLE} is not on PATH. "
            say(f"{reason}Starting the built-in server, which is for development only.")
            _run_builtin(folder, model_name, host, port, rest_port)
    except KeyboardInterrupt:
        say("Stopped.")
    finally:
        signal.signal(signal.SIGTERM, previous)


def versions_folder(path: Path) -> Path:
    """The folder of numbered versions that the user means by `path`."""
    if numbered_versions(path):
        return path
    if numbered_versions(path / layout.EXPORTS):
        return path / layout.EXPORTS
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


def _run_builtin(
    folder: Path, model_name: str, host: str, port: int, rest_port: int | None
) -> None:
    from fakesent_tf.serving.server import DevelopmentServer

    with DevelopmentServer(folder, model_name, host, port, rest_port) as server:
        if server.rest_address:
            say(f"REST is at http://{server.rest_address}/v1/models/{model_name}.")
        say(f"Serving {folder} as {model_name!r} at {server.address}. Ctrl-C stops it.")
        server.watch()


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
