"""Training and encoding speed, beside ONNX Runtime, stock Keras and PyTorch.

    pip install torch==2.13.0     # Without it, its rows are left out.
    python -m benchmarks.speed.frameworks [--corpus=... --word_vectors=... --parts=student,512,2048]

Each contender has a process of its own, so that thread pools and peak memory don't mix. They take
turns, round after round, on the same sentences. On a machine with a GPU they all use it.
"""

import argparse
import importlib.util
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.machine import MAIN, hardware, peak_megabytes
from fakesent_tf.cli.quiet import hide_start_up_noise

# For a round at 512 units a direction. Wider models get fewer, so that rounds stay short.
TRAINING_BATCHES = 6
ENCODED_SENTENCES = 2_048
STUDENT_SENTENCES = 8_192

OURS, RIVAL = "fakesent_tf", "The teacher, int8"
TF, TORCH, ONNX = (
    "benchmarks.speed.on_tensorflow",
    "benchmarks.speed.on_torch",
    "benchmarks.speed.on_onnx",
)

_work = None


def _start(module, name, *arguments):
    global _work
    hide_start_up_noise()
    _work = getattr(importlib.import_module(module), name)(*arguments)
    _work()  # Tracing and first allocations are not timed.


def _timed():
    """A contender returns the tokens that it did, or the seconds that each single text took."""
    time.sleep(0.3)  # The last contender's threads may still be spinning.
    start, done = time.perf_counter(), _work()
    return done if isinstance(done, list) else done / (
        time.perf_counter() - start
    ), peak_megabytes()


def race(contenders, rounds):
    """Each contender's rate in every round, and its peak memory."""
    contenders = {name: recipe for name, recipe in contenders.items() if recipe}
    with ExitStack() as stack:
        workers = {}
        for name, recipe in contenders.items():
            print(f"Starting: {name}", file=sys.stderr)
            workers[name] = stack.enter_context(new_process())
            workers[name].submit(_start, *recipe).result()
        laps = [
            {name: w.submit(_timed).result() for name, w in workers.items()} for _ in range(rounds)
        ]
    return {name: ([lap[name][0] for lap in laps], laps[-1][name][1]) for name in contenders}


def new_process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _call(name, *arguments):
    hide_start_up_noise()
    return getattr(importlib.import_module(TF), name)(*arguments)


def call(name, *arguments):
    with new_process() as worker:
        return worker.submit(_call, name, *arguments).result()


def groups(folder, size, batches, bfloat16):
    """Title, operations a token, and contenders. The first of each group is the one to compare."""
    lstm, gru = folder / f"drop-{size}", folder / f"skip_thought-{size}"
    ids, has_torch = folder / f"ids-{size}.npz", importlib.util.find_spec("torch") is not None
    inputs = int(np.load(ids)["inputs"])
    forward = 2 * 2 * 4 * size * (inputs + size)  # Two directions, four gates.
    # A step reads a sentence and its fake. Backward costs twice forward, less the frozen inputs'.
    step = 2 * (3 * forward - 16 * size * inputs)
    for precision in ("float32", "bfloat16")[: 1 + bfloat16]:
        low = precision == "bfloat16"
        training = {
            OURS: (TF, "training", lstm, batches, precision),
            "Keras": (TF, "training", lstm, batches, precision, True),
            "PyTorch": has_torch and (TORCH, "training", ids, size, batches, low),
        }
        yield f"BiLSTM training, {precision}", step, training
        encoding = {
            OURS: (TF, "encoding", lstm, ids, precision),
            "Our export": not low and (TF, "exported", lstm, ids),
            "Keras": not low and (TF, "encoding", lstm, ids, precision, True),
            "PyTorch": has_torch and not low and (TORCH, "encoding", ids, size),
            "ONNX Runtime" + ", int8" * low: (ONNX, "bilstm", ids, size, low),
        }
        yield f"BiLSTM encoding, {precision}", forward, encoding
    if size <= 512:
        training = {
            OURS: (TF, "training", gru, batches // 2, "float32"),
            "Keras": (TF, "training", gru, batches // 2, "float32", True),
        }
        yield "Skip-thought training, float32", None, training
        encoding = {
            OURS: (TF, "encoding", gru, ids, "float32"),
            "Keras": (TF, "encoding", gru, ids, "float32", True),
        }
        yield "GRU encoding, float32", 2 * 3 * size * (inputs + size), encoding


def papers_models(folder, size, options, peak, bfloat16):
    share, settings = min(1.0, 512 / size) ** 1.5, (options.corpus, options.word_vectors)
    batches, count = max(1, round(TRAINING_BATCHES * share)), int(ENCODED_SENTENCES * share)
    tokens = call("set_up", folder, size, *settings, batches * (options.rounds + 1), count)
    print(f"\n{size} units a direction, and {tokens:.1f} tokens a sentence.\n")
    print("| Work | Contender | Sentences/s | Our lead | Of peak | Peak MB |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for title, operations, contenders in groups(folder, size, batches, bfloat16):
        results = race(contenders, options.rounds)
        for name, (rates, megabytes) in results.items():
            rate, lead = np.median(rates), np.median(np.divide(results[OURS][0], rates))
            used = f"{rate * operations / peak:.0%}" if operations else ""
            row(title, name, f"{rate / tokens:,.0f}", f"{lead:.2f}x", used, f"{megabytes:,.0f}")
    cosine = call("least_cosine", folder / f"drop-{size}", folder / f"ids-{size}.npz")
    print(f"\nThe lowest cosine of bfloat16 with float32 is {cosine:.5f}.")


def student(folder, options, bfloat16):
    """The recipe's model against its teacher, all from raw strings."""
    run, texts = folder / "student", folder / "texts.npz"
    tokens = call("set_up_student", run, texts, options.corpus, STUDENT_SENTENCES)

    def contenders(singly):
        return {
            "`model.encode`": (TF, "encoding", run, texts, "float32", False, singly),
            "The export's signature": (TF, "exported", run, texts, singly),
            RIVAL: (ONNX, "minilm", texts, True, singly),
            "The teacher, float32": (ONNX, "minilm", texts, False, singly),
        }

    vectors = options.word_vectors
    others = {
        "`model.encode`, one thread an op": (TF, "unshared", "encoding", run, texts, "float32"),
        "The signature, one thread an op": (TF, "unshared", "exported", run, texts),
        "`model.encode`, bfloat16": bfloat16 and (TF, "encoding", run, texts, "bfloat16"),
        "TF-IDF": (ONNX, "tfidf", texts),
        "Mean word vectors": vectors and (ONNX, "word_means", texts, vectors),
    }
    many = race(contenders(False) | others, options.rounds)
    single = race(contenders(True), options.rounds)
    print(f"\nThe student, with {tokens:.1f} tokens a sentence. Leads are over int8.\n")
    print("| Contender | Sentences/s | Lead | One sentence, p50 ms | p99 ms | Lead | Peak MB |")
    print("| --- |" + " ---: |" * 6)
    for name, (rates, megabytes) in many.items():
        lead, latency = np.median(np.divide(rates, many[RIVAL][0])), ["", "", ""]
        if name in single:
            ours, theirs = ([*map(np.median, single[who][0])] for who in (name, RIVAL))
            p50, p99 = 1000 * np.percentile(np.concatenate(single[name][0]), [50, 99])
            latency = [f"{p50:.2f}", f"{p99:.2f}", f"{np.median(np.divide(theirs, ours)):.2f}x"]
        row(
            name, f"{np.median(rates) / tokens:,.0f}", f"{lead:.1f}x", *latency, f"{megabytes:,.0f}"
        )
    commands = {
        "`fakesent score` on one line": [MAIN, "score", f"--model={run}", "--input=-"],
        "`import tensorflow`": ["-c", "import tensorflow"],
        "`fakesent --help`": [MAIN, "--help"],
    }
    laps = [[*map(seconds_of, commands.values())] for _ in range(options.rounds)]
    for name, seconds in zip(commands, np.median(laps, axis=0), strict=True):
        print(f"\n{name} takes {seconds:.2f} s.")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def seconds_of(arguments):
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, input=b"A sentence.\n", capture_output=True, check=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpus")
    parser.add_argument("--word_vectors")
    parser.add_argument("--parts", default="student,512,2048", help="numbers are units")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    peak, bfloat16 = call("machine_facts")
    print(f"{hardware()}. Matrix products peak at {peak / 1e9:.0f} GFLOP/s in float32.")
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts.split(","):
            if part == "student":
                student(Path(scratch), options, bfloat16)
            else:
                papers_models(Path(scratch), int(part), options, peak, bfloat16)


if __name__ == "__main__":
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    main()
