"""Says so when a job needs packages that the light install leaves out."""

from collections.abc import Iterator
from contextlib import contextmanager

from fakesent_tf.core.errors import FakesentError

ONLY_IN_THE_FULL_INSTALL = {
    *("keras", "matplotlib", "onnx", "pooch", "requests", "safetensors", "scipy", "sentencex"),
    *("sklearn", "tensorflow", "tensorflow_text", "threadpoolctl"),
}


class MissingPackageError(FakesentError, ImportError):
    """The full install has a package that this one lacks."""


@contextmanager
def naming_the_full_install(job: str, other_remedy: str = "") -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in ONLY_IN_THE_FULL_INSTALL:
            raise
        message = (
            f"{job} needs the full install, since {package} isn't here. Run `pip install .` in "
            f"the project's folder. {other_remedy}"
        )
        raise MissingPackageError(message.rstrip()) from error
