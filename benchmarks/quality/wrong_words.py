"""Prints how well a model's word scores find the words that annotators marked as wrong.

    python -m benchmarks.quality.wrong_words --model=runs/distill/light --corpus=general/ \
        en_realec_dev.tsv en_cweb_g_test.tsv

A file has a token, a tab, and c (correct) or i (incorrect) on each line, as in MultiGED, and a
blank line after each sentence. The baselines count a sample of --corpus, less the marked sentences.
"""

import argparse
import random
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

import fakesent_tf
from benchmarks.quality.word_counts import Bigrams, Chance, Frequency, words_of
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.eval.scoring.intervals import bootstrap
from fakesent_tf.tables.reading import read_rows

_COUNTED = 200_000  # Sentences.


def read_marked(path):
    """Each sentence's tokens, and whether each is wrong."""
    blocks = filter(str.strip, path.read_text("utf-8").split("\n\n"))
    rows = [[line.split("\t") for line in block.strip().split("\n")] for block in blocks]
    is_wrong = {"c": False, "i": True}
    return [[x[0] for x in row] for row in rows], [[is_wrong[x[1]] for x in row] for row in rows]


def token_scores(tokens, words):
    """The least score of the words that each token overlaps. With none, it is the least suspect."""
    by_character = np.full(len(" ".join(tokens)), 1e9)
    for word in words:
        by_character[word.start : word.end] = word.score
    ends = np.cumsum([len(token) + 1 for token in tokens]) - 1
    return [by_character[end - len(x) : end].min() for x, end in zip(tokens, ends, strict=True)]


def measure(scorer, tokens, wrong):
    """Whole sentences are resampled, since the errors of one sentence go together."""
    texts = [" ".join(row) for row in tokens]
    scores = np.concatenate([*map(token_scores, tokens, scorer.score_words(texts))])
    owners, marks = np.repeat(np.arange(len(texts)), [*map(len, tokens)]), np.concatenate(wrong)

    def precision(rows):
        weights = np.bincount(rows, minlength=len(texts))[owners]
        return {"precision": 100 * average_precision_score(marks, -scores, sample_weight=weights)}

    auroc = roc_auc_score([*map(any, wrong)], -scorer.score(texts))
    return bootstrap(precision, len(texts)) | {"auroc": auroc}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True)
    parser.add_argument("--corpus", type=Path, required=True, help="A folder of text files.")
    parser.add_argument("files", type=Path, nargs="+")
    flags = parser.parse_args()
    model = fakesent_tf.load(flags.model)
    paths = sorted(flags.corpus.glob("*.txt*"))
    corpus = [text for path in paths for text in read_rows(path, ReadOptions())]
    sample = [*map(words_of, random.Random(0).sample(corpus, min(len(corpus), _COUNTED)))]
    print("| File | Scorer | Average precision | Sentence AUROC |\n| --- | --- | ---: | ---: |")
    for path in flags.files:
        tokens, wrong = read_marked(path)
        marked = {tuple(words_of(" ".join(row))) for row in tokens}
        counted = [words for words in sample if tuple(words) not in marked]
        baselines = Chance(), Frequency(counted), Bigrams(counted)
        for scorer in model, *baselines:
            result = measure(scorer, tokens, wrong)
            low, high = result["intervals"]["precision"]
            precision = f"{result['precision']:.1f} [{low:.1f}, {high:.1f}]"
            print(
                f"| {path.name} | {type(scorer).__name__} | {precision} | {result['auroc']:.2f} |"
            )


if __name__ == "__main__":
    main()
