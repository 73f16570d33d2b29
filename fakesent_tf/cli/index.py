"""Make documents searchable by `search --index`, or bring an index up to date.

The documents are the rows of a table, or the Markdown, HTML and text files of a folder. Run again,
it reads them as it did before, encodes only what is new or changed, and drops what is gone.
"""

from functools import partial
from pathlib import Path

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.objective_table import MINILM
from fakesent_tf.core.read_options import ReadOptions

_HELP = {
    "model": "A pretrained ONNX encoder's Hugging Face name or folder, or a model of your own. "
    f"Default: the index's own, or {MINILM} for a new one.",
    "input": "A table, a file with a text on each line, or a folder of pages.",
    "output": "The index's folder.",
    "id_column": "The name or number of the column of ids. Default: id, or the rows' numbers.",
    "title_column": "The name or number of the column of titles. Default: title, if it is there.",
    "judged": "Queries to choose the mix of keywords and vectors on: a table with the columns "
    "query and id, or a folder in BEIR's layout.",
    "language": "The language code, such as de, whose stems keywords use. Default: a guess.",
}


def define(values: flags.FlagValues) -> None:
    for name, text in _HELP.items():
        flags.DEFINE_string(name, None, text, flag_values=values)
    text = "Let an update drop over a quarter of the documents, or those of an emptied folder."
    flags.DEFINE_bool("allow_drop", False, text, flag_values=values)
    options.define_reading(values)


def run(values: flags.FlagValues) -> None:
    from fakesent_tf.search.documents import read_source
    from fakesent_tf.search.index import update
    from fakesent_tf.search.mix import read_judged
    from fakesent_tf.search.terms import language_code

    source, folder = options.required(values, "input"), Path(options.required(values, "output"))
    judged = read_judged(values.judged) if values.judged else None
    language = language_code(values.language) if values.language else None
    given = options.given(values, ReadOptions)
    given |= {n: values[n].value for n in ("id_column", "title_column") if values[n].present}
    given.pop("language", None)  # Here it names the stemmer, and no rule for splitting sentences.
    read = partial(read_source, source, given)
    update(folder.expanduser(), values.model, read, language, judged, values.allow_drop)
