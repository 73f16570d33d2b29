"""Print the texts of a file that are nearest to a query: the cosine, a tab, and the text.

With several queries, or with --queries, each line starts with its query and a tab.
"""

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.support.errors import SettingsError
from fakesent_tf.support.messages import one_line


def define(values: flags.FlagValues) -> None:
    options.define_model(values, dim=True)
    flags.DEFINE_multi_string("query", None, "A sentence to search for.", flag_values=values)
    text = "A file with a query on each line."
    flags.DEFINE_string("queries", None, text, flag_values=values)
    text = "The .npy file that `encode` wrote for --input, which saves encoding it again."
    flags.DEFINE_string("vectors", None, text, flag_values=values)
    flags.DEFINE_integer("top_k", 5, "How many texts to print.", 1, flag_values=values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    queries = _queries(values)
    texts = (text for chunk in options.input_chunks(values) for text in chunk)
    with options.load_model(values) as model:
        found = model.search(queries, texts, values.top_k, vectors=values.vectors)
    for query, hits in zip(queries, found, strict=True):
        start = f"{one_line(query)}\t" if values.queries or len(queries) > 1 else ""
        for hit in hits:
            print(f"{start}{hit.score:.4f}\t{one_line(hit.sentence)}")


def _queries(values: flags.FlagValues) -> list[str]:
    from fakesent_tf.readers.reading import read_rows
    from fakesent_tf.support.arrays import as_texts

    if values.queries == values.input == "-":
        raise SettingsError("Only one of --queries and --input can be standard input.")
    queries = as_texts(values.query or [])
    if values.queries:
        reading = ReadOptions(encoding=options.reading(values).encoding)
        queries += filter(str.strip, read_rows(values.queries, reading))
    if not any(queries):
        raise SettingsError("--query is missing. Name a sentence, or a file of --queries.")
    return queries
