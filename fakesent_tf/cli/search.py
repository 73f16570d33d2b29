"""Print the texts of a file that are nearest to a query: the cosine, a tab, and the text."""

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.support.messages import one_line


def define(values: flags.FlagValues) -> None:
    options.define_model(values)
    flags.DEFINE_string("query", None, "The sentence to search for.", flag_values=values)
    flags.DEFINE_integer("top_k", 5, "How many texts to print.", 1, flag_values=values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    query = options.required(values, "query")
    texts = (text for chunk in options.input_chunks(values) for text in chunk if text.strip())
    for hit in options.load_model(values).search(query, texts, values.top_k):
        print(f"{hit.score:.4f}\t{one_line(hit.sentence)}")
