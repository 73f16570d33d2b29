"""How fast an index is built and searched. It needs Linux.

    python -m benchmarks.speed.search build --student=runs/distill --documents=scifact/
    python -m benchmarks.speed.search large --student=runs/distill --corpus=sentences/

`build` times `fakesent index`, from the start of its process, beside the int8 teacher encoding the
first 256 tokens of each of the same documents. The teacher's time leaves out its start.

`large` builds an index of --passages passages. Each is a code of its own and three random sentences
of the corpus. Encoding them all would take long, so a stand-in gives each the mean of the student's
vectors for its sentences. Everything else is real, and so is the encoding of the queries, which are
runs of 3 to 12 words from other sentences.
"""

import argparse
import itertools
import os
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.machine import MAIN, hardware
from benchmarks.speed.light_contenders import teacher_side_by_side
from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.objective_table import MINILM
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.search.documents import Document, Source, read_documents
from fakesent_tf.search.encoder import Encoder, store_model
from fakesent_tf.search.index import Index, ranker_of, update
from fakesent_tf.tables.reading import corpus_files, read_corpus

SENTENCES, QUERIES, TOP_K = 100_000, 300, 10


@contextmanager
def timed(name):
    def cpu():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    seconds, start = [], np.array([time.perf_counter(), cpu()])
    yield seconds
    seconds += [*(np.array([time.perf_counter(), cpu()]) - start)]
    print(f"{name}: {seconds[0]:.2f} s, and {seconds[1]:.2f} s of CPU", flush=True)


def build(flags, folder):
    documents = read_documents(flags.documents, ReadOptions())
    texts = [f"{document.title} {document.text}" for document in documents]
    files = (
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
        hf_hub_download(MINILM, "tokenizer.json"),
    )
    teacher = teacher_side_by_side(os.pathsep.join(files))
    teacher(texts[:8])
    with timed(f"The teacher encodes {len(texts):,} documents") as theirs:
        teacher(texts)
    command = [sys.executable, MAIN, "index", f"--model={flags.student}"]
    command += [f"--input={flags.documents}", f"--output={folder / 'index'}"]
    with timed("`index` builds their index") as ours:
        subprocess.run(command, check=True)
    print("That is {:.1f} times as fast, and {:.1f} by CPU.".format(*np.divide(theirs, ours)))
    with timed("`index` runs again"):
        subprocess.run(command, check=True)


def large(flags, folder):
    texts = (text for _, text in read_corpus(corpus_files([flags.corpus]), ReadOptions()))
    texts = sorted({text for text in texts if 60 <= len(text) <= 128 and text.isascii()})
    random = np.random.default_rng(0)
    texts = [texts[row] for row in random.permutation(len(texts))[: QUERIES + SENTENCES]]
    held_out, texts = texts[:QUERIES], texts[QUERIES:]
    vectors = store_model(flags.student, folder / "model")(texts).astype(np.float16)
    queries = []
    for words in map(str.split, held_out):
        length = min(len(words), random.integers(3, 13))
        first = random.integers(len(words) - length + 1)
        queries.append(" ".join(words[first : first + length]))
    for count in flags.passages // 10, flags.passages:
        index = folder / str(count)
        in_a_new_process(build_with_stand_in, index, flags.student, texts, vectors, count)
    megabytes = sum(path.stat().st_size for path in index.rglob("*")) / 1e6
    print(f"The larger takes {megabytes:,.0f} MB on disk.", flush=True)
    in_a_new_process(search, index, queries)
    with timed("`search --index`, from the start of its process"):
        command = [sys.executable, MAIN, "search", f"--index={index}", f"--query={queries[0]}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(function, *arguments).result()


def own_megabytes():
    """Without mapped files, which the system takes back whenever it needs the memory."""
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def build_with_stand_in(folder, student, sentences, vectors, count):
    rows = {sentence: row for row, sentence in enumerate(sentences)}

    def documents():
        random = np.random.default_rng(1)
        for number in range(count):
            chosen = (sentences[row] for row in random.integers(len(sentences), size=3))
            yield Document(f"d{number}", "", "\n".join([f"E{number:07}", *chosen]))

    def stand_in(_, passages):
        chosen = [[rows[line] for line in passage.split("\n")[1:]] for passage in passages]
        return unit_length(vectors[chosen].sum(axis=1, dtype=np.float32))

    def watch():
        while True:
            peak[0] = max(peak[0], own_megabytes())
            time.sleep(0.05)

    peak, before = [0], own_megabytes()
    threading.Thread(target=watch, daemon=True).start()
    with mock.patch.object(Encoder, "__call__", stand_in), timed(f"Building {count:,} passages"):
        update(folder, student, lambda _: Source(documents(), {}, []))
    print(f"It took {peak[0] - before:.0f} MB of memory, beyond the stand-in's.", flush=True)


def search(folder, queries):
    with timed("Opening it"):
        index = Index.load(folder)
    found, times = [], []
    for query in queries:
        start = np.array([time.perf_counter(), time.process_time()])
        found.append({hit.id for hit in index.search(query, TOP_K)})
        times.append(1000 * (np.array([time.perf_counter(), time.process_time()]) - start))
    for name, column in zip(("", " of CPU"), np.transpose(times), strict=True):
        median, slow, slowest = np.percentile(column, [50, 95, 100])
        print(f"A query, in ms{name}: median {median:.0f}, 95% {slow:.0f}, most {slowest:.0f}")
    print(f"Searching took {own_megabytes():.0f} MB of memory.")

    ranker = ranker_of(index)
    rows, directions = ranker.vectors.rows, ranker.encoder(queries)
    blocks = np.array_split(rows, 100)
    cosines = np.hstack([directions @ block.astype(np.float32).T for block in blocks])
    recalls = []
    for query, direction, exact, hits in zip(queries, directions, cosines, found, strict=True):

        def truly_nearest(_, count, among=None, exact=exact):
            return np.argpartition(-exact, count)[:count]

        near = np.isin(truly_nearest(None, TOP_K), ranker.vectors.nearest(direction, 200)).mean()
        with mock.patch.object(ranker.vectors, "nearest", truly_nearest):
            recalls.append([near, np.mean([hit.id in hits for hit in index.search(query, TOP_K)])])
    near, mixed = np.mean(recalls, axis=0)
    print(f"Of an exact search's best {TOP_K}: {near:.1%} by vectors, {mixed:.1%} of the results.")
    numbers = itertools.islice(range(0, len(rows), len(rows) // 100), 100)
    right = [index.search(f"{queries[0]} E{n:07}", 1)[0].id == f"d{n}" for n in numbers]
    print(f"A code among unrelated words finds its passage first in {sum(right)} of {len(right)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["build", "large"])
    parser.add_argument("--student", required=True, help="A run folder with light/.")
    parser.add_argument("--documents", help="For build: what `index` takes as --input.")
    parser.add_argument("--corpus", help="For large: English sentences.")
    parser.add_argument("--passages", type=int, default=1_000_000)
    flags = parser.parse_args()
    print(hardware(), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        {"build": build, "large": large}[flags.part](flags, Path(scratch))
