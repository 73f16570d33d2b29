"""Prints how well `score` tells the main content of real web pages from the rest.

    python -m benchmarks.quality.web_pages --model=runs/distill/light --lines=wcxb/test.tsv.gz

The table has the columns text and label, which is clean or junk.
"""

import argparse

import numpy as np
from sklearn.metrics import roc_auc_score

import fakesent_tf
from fakesent_tf.tables.records import read_table


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True)
    parser.add_argument("--lines", required=True)
    flags = parser.parse_args()
    rows = [row for _, row in read_table(flags.lines).rows]
    texts, is_main = [row["text"] for row in rows], np.array([r["label"] == "clean" for r in rows])
    model = fakesent_tf.load(flags.model)
    scores, lengths = model.score(texts), [len(text.split()) for text in texts]
    rejected = scores < model.thresholds[95]
    print(f"Lines: {len(texts):,}")
    print(f"AUROC of the score: {roc_auc_score(is_main, scores):.2f}")
    print(f"AUROC of the number of words: {roc_auc_score(is_main, lengths):.2f}")
    print(f"Main content rejected at thresholds[95]: {rejected[is_main].mean():.0%}")
    print(f"Other lines rejected: {rejected[~is_main].mean():.0%}")


if __name__ == "__main__":
    main()
