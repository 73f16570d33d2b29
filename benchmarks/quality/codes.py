"""How often an exact code or name finds its document first.

    python -m benchmarks.quality.codes --student=runs/distill --documents=scifact/

Each of some documents gets a made-up code or name, between two of its words. A query is that alone,
or among words that have nothing to do with the document.
"""

import argparse
import random

import numpy as np

from fakesent_tf import Index
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.search.documents import read_documents
from fakesent_tf.search.index import ranker_of

EACH = 100
SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]


def made_up(choose):
    """For each kind, some that differ little from each other, and a query to put one in."""

    def names(count):
        return ["".join(choose.sample(SYLLABLES, 3)).title() for _ in range(count)]

    error = "error {} after an update"
    first_names, last_names = names(10), names(EACH // 10)
    return {
        "E1042": ([f"E{1000 + n}" for n in range(EACH)], error),
        "ERR-7042-b": ([f"ERR-{7000 + n // 4}-{'abcd'[n % 4]}" for n in range(EACH)], error),
        "v2.14.1": ([f"v2.{n // 10}.{n % 10}" for n in range(EACH)], "what is new in {}"),
        "A surname": (names(EACH), "the invoice that {} sent last week"),
        "A full name": (
            [f"{first} {last}" for first in first_names for last in last_names],
            "the invoice that {} sent last week",
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--student", required=True)
    parser.add_argument("--documents", required=True, help="What `index` takes as --input.")
    flags, choose = parser.parse_args(), random.Random(0)
    documents = [found for found in read_documents(flags.documents, ReadOptions()) if found.text]
    texts, kinds = [document.text for document in documents], made_up(choose)
    places = np.reshape(choose.sample(range(len(texts)), EACH * len(kinds)), (-1, EACH))
    for rows, (literals, _) in zip(places, kinds.values(), strict=True):
        for row, literal in zip(rows, literals, strict=True):
            words = texts[row].split()
            words.insert(choose.randrange(len(words)), literal)
            texts[row] = " ".join(words)
    index = Index.build(flags.student, texts, titles=[document.title for document in documents])
    print("| Kind | Query | Vectors alone | BM25 alone | The index |")
    for rows, (kind, (literals, among)) in zip(places, kinds.items(), strict=True):
        for form in "{}", among:
            queries = [form.format(literal) for literal in literals]
            firsts = [*ranker_of(index).rankings(queries, [0, 1], 1).values()]
            firsts.append([[hit.id for hit in hits] for hits in index.search(queries, 1)])
            shares = (f"{np.mean(np.ravel(ids) == rows):.0%}" for ids in firsts)
            print(f"| {kind} | {form.format('…')} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
