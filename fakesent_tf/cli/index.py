"""Make documents searchable by `search --index`, or bring an index up to date.

The documents are the rows of a table, or the text and Markdown files of a folder. Run again, it
encodes only what is new or changed, and drops what is gone.
"""

from pathlib import Path

from absl import flags

from fakesent_tf.cli import options

_HELP = {
    "model": "A run folder, a light folder or a .keras file. Default: the index's own.",
    "input": "A table, a file with a text on each line, or a folder of text and Markdown files.",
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
    options.define_reading(values)


def run(values: flags.FlagValues) -> None:
    from fakesent_tf.search.documents import read_documents
    from fakesent_tf.search.index import update
    from fakesent_tf.search.mix import read_judged
    from fakesent_tf.search.terms import language_code

    source, folder = options.required(values, "input"), Path(options.required(values, "output"))
    judged = read_judged(values.judged) if values.judged else None
    language = language_code(values.language) if values.language else None
    reading = options.reading(values)
    documents = read_documents(source, reading, values.id_column, values.title_column)
    update(folder.expanduser(), values.model, documents, language, judged)
