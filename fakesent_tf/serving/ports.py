"""Opening a port, with a message that names the flag to change."""

import socket

from fakesent_tf.core.errors import FakesentError


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise FakesentError(
            f"Can't listen on {address(host, port)}: {error.strerror}. "
            f"Choose another {flag} or --host."
        ) from error


def free_port(host: str, port: int, flag: str) -> int:
    """Fails before a slow start. TF-Serving would even share a port with another of its kind."""
    with listen(host, port, flag) as probe:
        return probe.getsockname()[1]
