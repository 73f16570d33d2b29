"""Scores the mean of word vectors, the usual baseline, as a check on the protocol.

    python -m benchmarks.quality.word_vectors --data_dir=senteval --word_vectors=glove.txt.gz

Tokens are lower-cased and split at spaces. Unknown ones are skipped.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union

from fakesent_tf.eval import evaluate, format_results


def read_vectors(path):
    """Each word's row number, and the `[words, dim]` table, from GloVe's text format."""
    vectors, dim = {}, 0
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8") as lines:
        for line in lines:
            dim = dim or line.rstrip().count(" ")
            word, *numbers = line.rstrip().rsplit(" ", dim)  # Some of GloVe's keys hold spaces.
            vectors[word] = np.array(numbers, np.float32)
    return {word: row for row, word in enumerate(vectors)}, np.stack(list(vectors.values()))


def pool(sentences, index, table, reduce):
    """Reduces the rows of each sentence's known words. With none known, it gives zeros."""
    features = np.zeros((len(sentences), table.shape[1]), np.float32)
    for row, sentence in zip(features, sentences, strict=True):
        if known := [index[word] for word in sentence.lower().split() if word in index]:
            row[:] = reduce(table[known], axis=0)
    return features


def tfidf_vectorizer():
    """The other usual baseline: words, pairs of words, and runs of characters."""
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", type=Path, required=True)
    parser.add_argument("--word_vectors", type=Path, required=True, help="GloVe's text format")
    parser.add_argument("--tasks", default="downstream")
    parser.add_argument("--probe", default="logistic", choices=["logistic", "mlp"])
    parser.add_argument("--output", type=Path, help="A folder for the JSON and the report")
    flags = parser.parse_args()

    index, table = read_vectors(flags.word_vectors)
    results = evaluate(
        lambda sentences: pool(sentences, index, table, np.mean),
        flags.tasks,
        flags.data_dir,
        probe=flags.probe,
        output=flags.output,
    )
    print(format_results(results))


if __name__ == "__main__":
    main()
