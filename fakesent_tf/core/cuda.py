"""What must happen before TensorFlow looks for GPUs, and why it may find none."""

import ctypes
import importlib.util
import os
from contextlib import suppress
from pathlib import Path

_DRIVER_FILES = "/proc/driver/nvidia/version", "/dev/nvidiactl"
_CUSOLVER = "cusolver/lib/libcusolver.so.11"


def has_driver() -> bool:
    return any(map(os.path.exists, _DRIVER_FILES))


def prepare() -> None:
    # TensorFlow would otherwise take all of each GPU's memory.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # Its 2.21.0 wheel doesn't search the folder of this library, but finds it if it is loaded.
    if has_driver() and (library := _cusolver()):
        with suppress(OSError):  # `why_no_gpu` reports it.
            ctypes.CDLL(str(library))


def why_no_gpu() -> str:
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES={chosen!r} hides them all. Unset it to use them."
    if not (library := _cusolver()):
        return "CUDA's libraries aren't installed. Install the `gpu` extra."
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        return f"a CUDA library doesn't load ({error}). Install the `gpu` extra again."
    return (
        "the driver may be too old for CUDA 12, or this process may have no access to the GPU. "
        "Check `nvidia-smi`, and set TF_CPP_MIN_LOG_LEVEL=0 to see TensorFlow's reason."
    )


def _cusolver() -> Path | None:
    wheels = importlib.util.find_spec("nvidia")
    folders = wheels.submodule_search_locations if wheels else None
    paths = (Path(folder, _CUSOLVER) for folder in folders or ())
    return next(filter(Path.is_file, paths), None)
