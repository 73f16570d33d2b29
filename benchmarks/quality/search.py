"""How well an index with its defaults ranks the test queries, and finds mistyped words.

    python -m benchmarks.quality.search techqa/ scifact/ [--model=runs/distill]

Each folder is in BEIR's layout. A rare word has six letters or more, and only one document has it
or another word that starts with the same five. A typo drops or replaces any one of its letters.
"""

import argparse
import random
import re
import string
from collections import defaultdict
from pathlib import Path

import numpy as np

from fakesent_tf import Index
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.search import mix
from fakesent_tf.search.documents import read_documents
from fakesent_tf.search.index import ranker_of
from fakesent_tf.search.measures import ndcg
from fakesent_tf.tables import beir

WORDS = 200


def ndcgs(index, queries):
    """The index's, its vectors' alone, and its BM25's alone."""
    ranker = ranker_of(index)
    rankings = ranker.rankings([q.text for q in queries], [mix.default_weight(ranker), 0, 1], 11)
    for found in rankings.values():
        pairs = zip(queries, found, strict=True)
        yield np.mean([ndcg(query.without_itself(ids), query.grades) for query, ids in pairs])


def first_places(index, documents, seed=0):
    """The share of rare words that find their document first: whole, and with each kind of typo."""
    holders, words = defaultdict(set), set()
    for document in documents:
        for word in re.findall(r"\b[a-z]{5,}\b", f"{document.title} {document.text}".lower()):
            holders[word[:5]].add(document.id)
            words.add(word)
    choose = random.Random(seed)
    rare = sorted(word for word in words if len(word) > 5 and len(holders[word[:5]]) == 1)
    rare = choose.sample(rare, min(WORDS, len(rare)))

    def mistyped(word, letters):
        place = choose.randrange(len(word))
        new = choose.choice([letter for letter in letters if letter != word[place]])
        return word[:place] + new + word[place + 1 :]

    typos = ([mistyped(word, new) for word in rare] for new in ([""], string.ascii_lowercase))
    for queries in (rare, *typos) if rare else ():
        pairs = zip(index.search(queries, 1), rare, strict=True)
        yield np.mean([hits[0].id in holders[word[:5]] for hits, word in pairs])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", help="What `index` takes as --model.")
    flags = parser.parse_args()
    print("| Set | The index | Vectors | BM25 | Rare words | A letter dropped | A letter wrong |")
    for folder in flags.folders:
        documents = list(read_documents(folder, ReadOptions()))
        ids, titles, texts, _ = zip(*documents, strict=True)
        index = Index.build(flags.model, texts, ids, titles=titles)
        shares = *ndcgs(index, beir.read_split(folder, "test")), *first_places(index, documents)
        print("|", " | ".join([folder.name, *(f"{100 * s:.1f}" for s in shares)]), "|", flush=True)


if __name__ == "__main__":
    main()
