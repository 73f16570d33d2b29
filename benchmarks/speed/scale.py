"""Time and peak memory of whole commands, at two sizes ten times apart.

    python -m benchmarks.speed.scale --corpus=... [--word_vectors=...]
        [--parts=corpus,inputs,vectors]

The large corpus repeats the given one, with a different first word in each copy of a sentence.
The `vectors` part writes a made-up file of GloVe 840B's size, and needs 15 GB of disk and 16 GB of
memory, as it also trains and exports with the whole table.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.machine import MAIN, hardware, peak_megabytes
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.settings import Config
from fakesent_tf.tables.reading import corpus_files, read_corpus

TRAINING_STEPS = 200
GLOVE_ROWS, GLOVE_SIZE = 2_200_000, 300


def measure(title, *arguments):
    """Runs a command. Returns when each of its messages came, in seconds."""
    start, messages = time.perf_counter(), {}
    command = [sys.executable, MAIN, *arguments]
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    for line in process.stderr:
        messages[line] = time.perf_counter() - start
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("".join(messages))
    seconds = time.perf_counter() - start
    print(f"| {title} | {seconds:,.0f} | {peak_megabytes(usage):,.0f} |", flush=True)
    return messages


def write_lines(path, lines):
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(f"{line}\n" for line in lines)
    return path


def repeated(corpus, count):
    def copy(number):
        sentences = read_corpus(corpus_files([corpus] if corpus else []), ReadOptions())
        return (f"{number} {text}" if number else text for _, text in sentences)

    return itertools.islice(itertools.chain.from_iterable(map(copy, itertools.count())), count)


def train(title, run, *flags):
    base = "--objective=shuffle", "--preset=base", f"--max_steps={TRAINING_STEPS}"
    messages = measure(title, *base, f"--run_dir={run}", *flags)
    began, ended = (
        next(seconds for line, seconds in messages.items() if mark in line)
        for mark in ("Reading", " to train on")
    )
    metrics = json.loads((run / "metrics.json").read_text())
    prepared = metrics["corpus"]["sentences"] / (ended - began)
    return (
        f"{title}: preparation took {ended - began:.0f} s ({prepared:,.0f} sentences/s), "
        f"and training ran at {metrics['examples_per_second']:,.0f} sentences/s."
    )


def glove_like(corpus):
    """The corpus's words come last, so that the whole file must be read to find them."""
    random = np.random.default_rng(0)
    rows = [" ".join(f"{x:.5f}" for x in random.normal(0, 0.4, GLOVE_SIZE)) for _ in range(1_009)]
    words = sorted(set(corpus.read_text("utf-8").lower().split()))
    keys = itertools.chain((f"w{number}" for number in range(GLOVE_ROWS - len(words))), words)
    return map(" ".join, zip(keys, itertools.cycle(rows)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpus")
    parser.add_argument("--word_vectors")
    parser.add_argument("--parts", default="corpus,inputs,vectors")
    parser.add_argument("--sentences", type=int, default=600_000, help="The smaller corpus.")
    parser.add_argument("--rows", type=int, default=10_000, help="The smaller input.")
    options = parser.parse_args()
    vectors = [f"--word_vectors={options.word_vectors}"] * bool(options.word_vectors)

    print(f"{hardware()}\n\n| Command | Seconds | Peak MB |\n| --- | ---: | ---: |")
    notes = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def text(count):
            return write_lines(folder / "text.txt", repeated(options.corpus, count))

        for count in (options.sentences, 10 * options.sentences) * ("corpus" in options.parts):
            corpus, run = f"--corpus={text(count)}", folder / f"run-{count}"
            notes.append(train(f"`train`, {count:,} sentences", run, corpus, *vectors))
        if "inputs" in options.parts:
            run = folder / "model"
            train("`train`, 20,000 sentences", run, f"--corpus={text(20_000)}", *vectors)
            for count in options.rows, 10 * options.rows:
                flags = f"--model={run}", f"--input={text(count)}"
                measure(f"`encode`, {count:,} rows", "encode", *flags, f"--output={folder}/out.npy")
                measure(f"`search`, {count:,} rows", "search", *flags, "--query=peace and war")
        if "vectors" in options.parts:
            corpus = text(20_000)
            glove = write_lines(folder / "glove.txt", glove_like(corpus))
            flags = f"--corpus={corpus}", f"--word_vectors={glove}"
            for kept in Config.vocab_size, GLOVE_ROWS:
                title, run = f"`train`, keeping {kept:,} of 2.2M vectors", folder / f"glove-{kept}"
                train(title, run, *flags, f"--vocab_size={kept}")
                size = sum(path.stat().st_size for path in run.glob("export/1/variables/*"))
                notes.append(f"{title}: the export's variables are {size / 1e9:.2f} GB.")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
