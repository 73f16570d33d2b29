"""Serve a light model, an index or SavedModels, and pick up new versions.

With --model, it answers TF-Serving's REST routes, and needs no TensorFlow.
With --export_dir, it answers gRPC too. It starts tensorflow_model_server if that is on PATH and
--host is 0.0.0.0, and otherwise a built-in development server.
"""

from pathlib import Path

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.errors import SettingsError
from fakesent_tf.serving import launch


def define(values: flags.FlagValues) -> None:
    text = "A light model, the run folder whose light/ that is, or an index."
    flags.DEFINE_string("model", None, text, flag_values=values)
    text = "A folder of numbered SavedModels, or the run folder whose export/ that is."
    flags.DEFINE_string("export_dir", None, text, flag_values=values)
    flags.DEFINE_string("model_name", "fakesent", "The name to serve under.", flag_values=values)
    text = "With --export_dir, the gRPC port; 0 picks a free one."
    flags.DEFINE_integer("port", 8500, text, 0, 65535, flag_values=values)
    text = "The REST port; 0 picks a free one. Default: 8501 with --model, and otherwise none."
    flags.DEFINE_integer("rest_port", None, text, 0, 65535, flag_values=values)
    flags.DEFINE_string("host", "127.0.0.1", "The address to listen on.", flag_values=values)
    text = "Use the built-in server even if tensorflow_model_server is on PATH."
    flags.DEFINE_bool("builtin", False, text, flag_values=values)


def run(values: flags.FlagValues) -> None:
    if bool(values.model) == bool(values.export_dir):
        raise SettingsError(
            "Give either --model, for a light model or an index, or --export_dir, for SavedModels."
        )
    folder = Path(values.model or values.export_dir).expanduser()
    name = options.required(values, "model_name")
    # An empty host would mean every interface.
    host = values.host.strip("[]") or str(values["host"].default)
    if values.export_dir:
        launch.serve_exports(folder, name, host, values.port, values.rest_port, values.builtin)
    elif values["port"].present:
        raise SettingsError("--port is for gRPC, and --model is served on REST. Use --rest_port.")
    else:
        launch.serve_light(
            folder, name, host, 8501 if values.rest_port is None else values.rest_port
        )
