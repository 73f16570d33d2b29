"""Export a model as a SavedModel for TF Hub and TF-Serving, or as a light model."""

from absl import flags

from fakesent_tf.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_model(values, dim=True)
    text = "A light model is small, starts quickly and needs no TensorFlow."
    flags.DEFINE_enum("format", "saved_model", ["saved_model", "light"], text, flag_values=values)
    text = (
        "The folder of numbered versions, or the light model's own. Default: export/ or light/ in "
        "the run folder."
    )
    flags.DEFINE_string("export_dir", None, text, flag_values=values)
    text = "Also write the .tar.gz that TF Hub loads from a URL."
    flags.DEFINE_bool("archive", False, text, flag_values=values)
    text = "Store the SavedModel's tables of token vectors in bytes, at a quarter of the size."
    flags.DEFINE_bool("quantize", False, text, flag_values=values)


def run(values: flags.FlagValues) -> None:
    with options.load_model(values) as model:
        from fakesent_tf.exporting.publishing import export

        version = export(
            model, values.export_dir, values.archive, format=values.format, quantize=values.quantize
        )
    print(version)
    if values.archive:
        print(f"{version}.tar.gz")
