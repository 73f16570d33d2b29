"""Search over documents, by vectors and keywords together. It needs no TensorFlow."""

from fakesent_tf.core.install import MissingPackageError

try:
    import markdown_it  # noqa: F401
    import pathspec  # noqa: F401
    import tantivy  # noqa: F401
    import yaml  # noqa: F401
except ModuleNotFoundError as error:
    raise MissingPackageError(
        f"An index needs {error.name}, which the light install has in its `search` extra. Run "
        "`pip install './export/light[search]'` in the project's folder."
    ) from error
