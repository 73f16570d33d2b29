"""Prints the tables of docs/score.md: the share of each kind of text that a model's score rejects.

    python -m benchmarks.quality.score --run=runs/distill --domains=domains/ --novels=novels/ \
        --abstracts=scifact/ --html=/usr/share/doc

The threshold is the run's own, which keeps 95% of its held-out sentences. With --dev it reads
development splits and makes other junk, for choosing settings.
"""

import argparse
import gzip
import random
import re
from pathlib import Path

import numpy as np

import fakesent_tf
from benchmarks.quality.junk import junk_of_each_kind
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.search.documents import read_documents
from fakesent_tf.tables.records import read_table
from fakesent_tf.tables.sentences import split

_COUNT = 1_000


def clean_of_each_kind(heldout, flags, chance):
    """Text as its authors left it, so some of it does have faults."""

    def column(name):
        path = flags.domains / name / f"{'dev' if flags.dev else 'test'}.tsv.gz"
        return [row["text"] for _, row in read_table(path).rows]

    def half(texts):
        return texts[flags.dev :: 2]

    def sampled(texts):
        return chance.sample(texts, min(_COUNT, len(texts)))

    ended = [text for text in heldout if text.endswith((".", "?", "!"))]
    abstracts = read_documents(flags.abstracts, ReadOptions())
    paragraphs = {
        "Scientific abstracts": half([document.text for document in abstracts]),
        "Film reviews": column("imdb"),
        "Novels": [
            text for path in half(sorted(flags.novels.glob("*.gz"))) for text in _prose(path)
        ],
    }
    kinds = {"Held-out sentences": heldout}
    for size in 2, 4, 8:
        kinds[f"{size} of them together"] = [
            " ".join(chance.sample(ended, size)) for _ in range(_COUNT)
        ]
    for name, texts in paragraphs.items():
        kinds[f"{name}: paragraphs"] = texts = sampled(texts)
        kinds[f"{name}: sentences"] = [chance.choice(list(split(text, "en"))) for text in texts]
    kinds["Computer science abstracts: sentences"] = sampled(column("csabstruct"))
    kinds["Requests to a bank"] = sampled(column("banking77"))
    kinds["Reddit comments"] = [_named(text) for text in sampled(column("goemotions"))]
    return kinds


def _named(comment):
    """The set's makers masked people's names, in what looks like markup."""
    return comment.replace("[NAME]", "Alex").replace("[RELIGION]", "religious")


def _prose(path):
    """A novel's paragraphs of some length. Where its lines aren't wrapped, each is one."""
    text = gzip.decompress(path.read_bytes()).decode("utf-8-sig").replace("\r", "")
    is_wrapped = max(map(len, text.splitlines())) < 200
    paragraphs = [" ".join(part.split()) for part in re.split("\n\n" if is_wrapped else "\n", text)]
    return [part for part in paragraphs if len(part) > 200 and re.search(r"[.?!]\W?$", part)]


def texts_of_each_kind(flags):
    chance = random.Random(flags.dev)
    heldout = (flags.run / "heldout.txt").read_text("utf-8").splitlines()
    junk = junk_of_each_kind(heldout[flags.dev :: 2], flags.html, _COUNT, chance)
    return {"Junk": junk, "Clean text": clean_of_each_kind(heldout, flags, chance)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "run", "domains", "novels", "abstracts", "html":
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--dev", action="store_true")
    flags = parser.parse_args()
    model = fakesent_tf.load(flags.run / "light")
    for title, kinds in texts_of_each_kind(flags).items():
        print(f"\n| {title} | Texts | Rejected | Median score |\n| --- | ---: | ---: | ---: |")
        for name, texts in kinds.items():
            scores = model.score(texts)
            rejected = np.mean(scores < model.thresholds[95])
            print(f"| {name} | {len(texts):,} | {rejected:.1%} | {np.median(scores):.2f} |")


if __name__ == "__main__":
    main()
