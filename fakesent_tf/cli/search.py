"""Print the documents of an index, or the texts of a file, that best answer a query.

With --index, a line has a score, a document's id and its best passage, with tabs between them.
With --model and --input, it has the cosine, a tab, and the text.
With several queries, or with --queries, each line starts with its query and a tab.
"""

import json
import re
from collections.abc import Iterator

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.arrays import as_texts
from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.messages import one_line
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.model import Hit
from fakesent_tf.tables.reading import read_rows


def define(values: flags.FlagValues) -> None:
    text = "A folder that `fakesent index` wrote, in place of --model and --input."
    flags.DEFINE_string("index", None, text, flag_values=values)
    text = "With --index, search only the documents whose id starts with this."
    flags.DEFINE_string("within", None, text, flag_values=values)
    options.define_model(values, dim=True)
    flags.DEFINE_multi_string("query", None, "A sentence to search for.", flag_values=values)
    text = "A file with a query on each line."
    flags.DEFINE_string("queries", None, text, flag_values=values)
    text = "The .npy file that `encode` wrote for --input, which saves encoding it again."
    flags.DEFINE_string("vectors", None, text, flag_values=values)
    flags.DEFINE_integer("top_k", 5, "How many texts to print.", 1, flag_values=values)
    text = "Print each hit as a line of JSON. An index's has its title, heading and anchor too."
    flags.DEFINE_bool("jsonl", False, text, flag_values=values)
    options.define_input(values)


def run(values: flags.FlagValues) -> None:
    queries = _queries(values)
    found = _from_index(values, queries) if values.index else _from_file(values, queries)
    for query, hits in zip(queries, found, strict=True):
        start = f"{one_line(query)}\t" if values.queries or len(queries) > 1 else ""
        for rank, hit in enumerate(hits, 1):
            if values.jsonl:
                print(_json_line(query, rank, hit))
            elif values.index:
                print(f"{start}{hit.score:.4f}\t{one_line(str(hit.id))}\t{one_line(hit.sentence)}")
            else:
                print(f"{start}{hit.score:.4f}\t{one_line(hit.sentence)}")


def _from_index(values: flags.FlagValues, queries: list[str]) -> Iterator[list[Hit]]:
    from fakesent_tf.search.index import Index

    for name in "model", "input", "vectors", "dim":
        if values[name].value is not None:
            raise SettingsError(f"An index holds its own model and texts. Leave out --{name}.")
    index = Index.load(values.index)
    for query in queries:
        hits = index.search(query, values.top_k, within=values.within)
        if values.within and query.strip() and not hits:
            raise SettingsError(
                f"No document's id starts with {values.within!r}. Their ids are like "
                f"{next(index.passages())[0]!r:.80}. Mend --within, or leave it out."
            )
        yield hits


def _from_file(values: flags.FlagValues, queries: list[str]) -> list[list[Hit]]:
    if values.within:
        raise SettingsError("--within needs the ids of an --index. Name one, or leave it out.")
    texts = options.input_texts(values)
    with options.load_model(values) as model:
        return model.search(queries, texts, values.top_k, vectors=values.vectors)


def _json_line(query: str, rank: int, hit: Hit) -> str:
    """Without an index, the id is the row's number, from 1."""
    id = str(hit.index + 1) if hit.id is None else hit.id
    record = {"query": query, "rank": rank, "id": id, "score": round(hit.score, 4)}
    if hit.id is not None:
        record |= {"title": hit.title, "heading": hit.heading, "anchor": hit.anchor}
    line = json.dumps(record | {"passage": hit.sentence}, ensure_ascii=False)
    # JSON lets these stand, but they can command a terminal or end a line.
    return re.sub(r"[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line)


def _queries(values: flags.FlagValues) -> list[str]:
    if values.queries == values.input == "-":
        raise SettingsError("Only one of --queries and --input can be standard input.")
    queries = as_texts(values.query or [])
    if values.queries:
        reading = ReadOptions(encoding=options.reading(values).encoding)
        queries += filter(str.strip, read_rows(values.queries, reading))
    if not any(queries):
        raise SettingsError("--query is missing. Name a sentence, or a file of --queries.")
    return queries
