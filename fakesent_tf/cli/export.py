"""Export a model as the next numbered SavedModel, for TF Hub and TF-Serving."""

from absl import flags

from fakesent_tf.cli import options


def define(values: flags.FlagValues) -> None:
    options.define_model(values, dim=True)
    text = "The folder of numbered versions. Default: export/ in the run folder."
    flags.DEFINE_string("export_dir", None, text, flag_values=values)
    text = "Also write the .tar.gz that TF Hub loads from a URL."
    flags.DEFINE_bool("archive", False, text, flag_values=values)


def run(values: flags.FlagValues) -> None:
    with options.load_model(values) as model:
        from fakesent_tf.exporting.publishing import export

        version = export(model, values.export_dir, values.archive)
    print(version)
    if values.archive:
        print(f"{version}.tar.gz")
