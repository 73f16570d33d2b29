"""TF-Serving's folder layout, configs and command line. The development server follows them too."""

import os
import re
from pathlib import Path

EXECUTABLE = "tensorflow_model_server"
KEPT_VERSIONS = 2  # So that a job which began on one version can finish after the next appears.
MAX_SENTENCES = 1024
# A request holds a thread while it waits for its batch, so this lets four batches fill with
# requests of one sentence. TF-Serving's default is four a core.
_GRPC_THREADS = 256
# By default a version that fails to load is tried for five minutes, while all others wait.
_LOAD_THREADS = 2
_LOAD_RETRY_MICROSECONDS = 3_000_000

_BATCHING = f"""\
max_batch_size {{ value: {MAX_SENTENCES} }}
enable_large_batch_splitting {{ value: true }}
max_execution_batch_size {{ value: 64 }}
batch_timeout_micros {{ value: 2000 }}
max_enqueued_batches {{ value: 256 }}
"""
_MODELS = """\
model_config_list {{
  config {{
    name: "{name}"
    base_path: "{path}"
    model_platform: "tensorflow"
    model_version_policy {{ latest {{ num_versions: {kept} }} }}
  }}
}}
"""


def numbered_versions(folder: Path) -> dict[int, Path]:
    """The children that TF-Serving takes for versions. An unreadable folder has none."""
    try:
        numbered = [path for path in folder.iterdir() if re.fullmatch("[0-9]{1,18}", path.name)]
        return {int(path.name): path for path in numbered if path.is_dir()}
    except OSError:
        return {}


def arguments(export_dir: Path, model_name: str, port: int, config_dir: Path) -> list[str]:
    """Writes the configs in `config_dir`, and returns the server's flags."""
    models, batching = config_dir / "models.config", config_dir / "batching.config"
    name, path = _escaped(model_name), _escaped(os.path.abspath(export_dir))
    models.write_text(_MODELS.format(name=name, path=path, kept=KEPT_VERSIONS))
    batching.write_text(_BATCHING)
    return [
        f"--port={port}",
        f"--model_config_file={models}",
        f"--grpc_max_threads={_GRPC_THREADS}",
        f"--num_load_threads={_LOAD_THREADS}",
        f"--load_retry_interval_micros={_LOAD_RETRY_MICROSECONDS}",
        "--enable_batching=true",
        f"--batching_parameters_file={batching}",
    ]


def _escaped(text: str) -> str:
    """`text` as the inside of a string in protobuf's text format."""
    special = re.compile(rb'[^ -~]|["\\]')  # Bytes that don't print, quotes and backslashes.
    return special.sub(lambda match: b"\\%03o" % ord(match[0]), os.fsencode(text)).decode()
