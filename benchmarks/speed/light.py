"""The light student beside its teacher in int8 and model2vec: size, start, memory, speed, STS-B.

    python -m venv rival && rival/bin/pip install torch 'model2vec[distill]'
    python -m benchmarks.speed.light --student=runs/distill \
        --data_dir=data --corpus=novels/ --model2vec_python=rival/bin/python

The run needs its light/ folder. model2vec is distilled from the same teacher, with its default
settings, unless --model2vec holds it already. Each contender has a process of its own, and they
take turns, round after round, on the same raw strings. It needs Linux.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from scipy.stats import spearmanr

import fakesent_tf
from benchmarks.machine import MAIN, hardware
from fakesent_tf.cli.quiet import hide_start_up_noise
from fakesent_tf.core.objective_table import MINILM

MANY, SINGLY = 4_096, 300  # sentences
LIGHT, KERAS, MODEL2VEC = "The light student", "The Keras student", "model2vec"
TEACHERS = "The teacher, int8", "The teacher, int8, a batch a core"


class Contender:
    def __init__(self, python, kind, path, files):
        self.command = [python, "-m", "benchmarks.speed.light_contenders", kind, path]
        self.megabytes = megabytes(files)
        self.process = None

    def start(self):
        """The seconds from a new process to its first vector."""
        self.stop()
        start, pipe = time.perf_counter(), subprocess.PIPE
        self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, text=True)
        self.dim = int(self.process.stdout.readline())
        return time.perf_counter() - start

    def ask(self, request, argument=None):
        time.sleep(0.2)  # The last contender's threads may still be spinning.
        print(json.dumps([request, argument]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def stop(self):
        if self.process:
            self.process.communicate()


def megabytes(files):
    return sum(Path(file).stat().st_size for file in files) / 1e6


def teachers():
    """The default teacher in int8, run in both of the ways that may be its quickest."""
    files = [
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
        hf_hub_download(MINILM, "tokenizer.json"),
    ]
    kinds = zip(TEACHERS, ("teacher", "teacher_side_by_side"), strict=True)
    return {
        name: Contender(sys.executable, kind, os.pathsep.join(files), files) for name, kind in kinds
    }


def contenders_of(flags):
    light, rival = flags.student / "light", flags.model2vec
    if not rival.exists():
        code = f"from model2vec.distill import distill; distill({MINILM!r})"
        code += f".save_pretrained({str(rival)!r})"
        subprocess.run([flags.model2vec_python, "-c", code], check=True)
    python = sys.executable
    return {
        LIGHT: Contender(python, "ours", light, light.iterdir()),
        KERAS: Contender(python, "ours", flags.student, [flags.student / "model.keras"]),
        **teachers(),
        MODEL2VEC: Contender(flags.model2vec_python, "model2vec", rival, rival.iterdir()),
    }


def sts_pairs(data_dir, split):
    path = data_dir / "downstream/STS/STSBenchmark" / f"sts-{split}.csv"
    rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
    return [row[5:7] for row in rows], [float(row[4]) for row in rows]


def race(contenders, texts, flags):
    def rounds(measure, count=flags.rounds):
        laps = [{name: measure(each) for name, each in contenders.items()} for _ in range(count)]
        return {name: np.array([lap[name] for lap in laps]) for name in contenders}

    starts = rounds(Contender.start, 3)
    first_peaks = rounds(lambda each: each.ask("peak"), 1)
    rounds(lambda each: each.ask("many", texts[:512]), 1)  # First allocations are not timed.
    rates = rounds(lambda each: each.ask("many", texts))
    times = rounds(lambda each: each.ask("one", texts[:SINGLY]))
    peaks = rounds(lambda each: each.ask("peak"), 1)
    pairs, gold = sts_pairs(flags.data_dir, flags.split)

    # A lead is over the way of running the teacher that is quicker at that work.
    medians = {name: np.median(laps, axis=1) for name, laps in times.items()}
    best_rates = max((rates[name] for name in TEACHERS), key=np.median)
    best_medians = min((medians[name] for name in TEACHERS), key=np.median)
    return {
        name: {
            "dim": each.dim,
            "megabytes": each.megabytes,
            "start_seconds": np.median(starts[name]),
            "first_peak_megabytes": first_peaks[name][0],
            "peak_megabytes": peaks[name][0],
            "one_ms": np.median(times[name]),
            "one_p99_ms": np.percentile(times[name], 99),
            "one_lead": np.median(best_medians / medians[name]),
            "sentences_a_second": np.median(rates[name]),
            "many_lead": np.median(rates[name] / best_rates),
            "sts_b": 100 * spearmanr(each.ask("cosines", pairs), gold).statistic,
        }
        for name, each in contenders.items()
    }


def show(record):
    print(f"{record['hardware']}. A sentence has {record['words']:.1f} words on average.")
    print(f"RAM is the peak up to the first vector, and Peak after calls on {MANY:,} texts.\n")
    print("| Model | MB | Start, s | RAM MB | Peak MB | One, ms | Lead | Many/s | Lead | STS-B |")
    print("| --- |" + " ---: |" * 9)
    line = (
        "| {name} | {megabytes:.1f} | {start_seconds:.2f} | {first_peak_megabytes:,.0f} | "
        "{peak_megabytes:,.0f} | {one_ms:.2f} | "
        "{one_lead:.1f}x | {sentences_a_second:,.0f} | {many_lead:.1f}x | {sts_b:.2f} |"
    )
    for name, figures in record["encoders"].items():
        print(line.format(name=name, **figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--student", type=Path, required=True, help="a run of distill")
    parser.add_argument("--data_dir", type=Path, required=True, help="SentEval's folder")
    parser.add_argument("--split", default="test", choices=["dev", "test"], help="of STS-B")
    parser.add_argument("--corpus", help="the sentences to time")
    parser.add_argument("--model2vec", type=Path, default=Path("runs/model2vec"))
    parser.add_argument("--model2vec_python", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--output", type=Path, default=MAIN.parent / "benchmarks/scores/light.json")
    flags = parser.parse_args()
    hide_start_up_noise()
    texts = [text for (text,) in fakesent_tf.preview(flags.corpus, limit=0)]
    texts = random.Random(0).sample(texts, MANY)
    contenders = contenders_of(flags)
    record = {
        "hardware": hardware(),
        "words": np.mean([len(text.split()) for text in texts]),
        "sts_b_split": flags.split,
        "encoders": race(contenders, texts, flags),
    }
    for contender in contenders.values():
        contender.stop()
    flags.output.write_text(json.dumps(record, indent=2) + "\n")
    show(record)


if __name__ == "__main__":
    main()
