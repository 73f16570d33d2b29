"""The client's settings: keywords of `Client`, and flags of `query`."""

import dataclasses

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.rules import setting


@dataclasses.dataclass(frozen=True)
class ClientOptions:
    server: str = setting("localhost:8500", "The server's gRPC address, as HOST:PORT.")
    model_name: str = setting("fakesent", "The name that the model is served under.")
    model_version: int | None = setting(
        None, "The version to ask. Default: the newest.", int, maximum=2**63 - 1
    )
    timeout: float = setting(
        60.0, "Seconds allowed for one request and its retries.", minimum=0.001, maximum=86_400
    )
    retries: int = setting(4, "How often to try again while the server is UNAVAILABLE.")
    batch_size: int = setting(64, "The most sentences in one request.", minimum=1)
    tls: bool = setting(False, "Encrypt, and trust the public certificate authorities.")
    ca_file: str | None = setting(None, "Encrypt, and trust this PEM file's certificates.", str)

    def __post_init__(self) -> None:
        if self.server.lower().startswith(("http://", "https://", "grpc://", "grpcs://")):
            raise SettingsError(
                "--server takes HOST:PORT, such as localhost:8500, and --tls turns on encryption. "
                f"Received: {self.server!r}."
            )
