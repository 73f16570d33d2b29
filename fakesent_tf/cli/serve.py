"""Serve exported models over gRPC and REST, and pick up new versions.

It starts tensorflow_model_server if that is on PATH, and otherwise a built-in development server.
"""

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.serving.launch import serve


def define(values: flags.FlagValues) -> None:
    text = "The folder of numbered versions, or the run folder whose export/ that is."
    flags.DEFINE_string("export_dir", None, text, flag_values=values)
    flags.DEFINE_string("model_name", "fakesent", "The name to serve under.", flag_values=values)
    text = "The gRPC port; 0 picks a free one."
    flags.DEFINE_integer("port", 8500, text, 0, 65535, flag_values=values)
    text = "Also answer TF-Serving's REST routes on this port; 0 picks a free one."
    flags.DEFINE_integer("rest_port", None, text, 0, 65535, flag_values=values)
    text = "The address that the built-in server listens on. Default: 127.0.0.1."
    flags.DEFINE_string("host", None, text, flag_values=values)
    text = "Use the built-in server even if tensorflow_model_server is on PATH."
    flags.DEFINE_bool("builtin", False, text, flag_values=values)


def run(values: flags.FlagValues) -> None:
    export_dir, name = (options.required(values, flag) for flag in ("export_dir", "model_name"))
    serve(export_dir, name, values.host, values.port, values.builtin, values.rest_port)
