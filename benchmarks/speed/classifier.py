"""A light classifier's `predict` beside the int8 teacher, from raw strings, as lines of JSON.

    python -m benchmarks.speed.classifier runs/classify/light test.tsv.gz

Each contender has a process of its own, and they take turns, round after round. A lead is the
median over the rounds, against the quicker way of running the teacher. The teacher reads 256 tokens
of a text, so `lead_a_token` counts what each has read.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
import tokenizers

from benchmarks.machine import hardware
from benchmarks.speed.light import TEACHERS, Contender, teachers
from fakesent_tf.tables.records import read_table

SINGLY, TEACHERS_TOKENS = 200, 256


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("light", type=Path)
    parser.add_argument("table", help="with a column named text")
    parser.add_argument("--texts", type=int, default=3_000)
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()
    texts = [row["text"] for _, row in read_table(flags.table).rows][: flags.texts]
    ours = Contender(sys.executable, "predict", flags.light, flags.light.iterdir())
    contenders = {"ours": ours} | teachers()
    for each in contenders.values():
        each.start()
        each.ask("many", texts[:256])  # First allocations are not timed.

    def rounds(request, some):
        laps = [
            {name: np.median(each.ask(request, some)) for name, each in contenders.items()}
            for _ in range(flags.rounds)
        ]
        return {name: np.array([lap[name] for lap in laps]) for name in contenders}

    rates, times = rounds("many", texts), rounds("one", texts[:SINGLY])
    best_rates = max((rates[name] for name in TEACHERS), key=np.median)
    best_times = min((times[name] for name in TEACHERS), key=np.median)
    tokenizer = tokenizers.Tokenizer.from_file(str(flags.light / "tokenizer.json")).compile()
    lengths = np.array([len(tokenizer.encode(text).ids) for text in texts])
    lead = np.median(rates["ours"] / best_rates)
    record = {
        "hardware": hardware(),
        "tokens_a_text": lengths.mean(),
        "megabytes": [ours.megabytes, contenders[TEACHERS[0]].megabytes],
        "texts_a_second": [np.median(rates["ours"]), np.median(best_rates)],
        "lead": lead,
        "lead_a_token": lead * lengths.sum() / np.minimum(lengths, TEACHERS_TOKENS).sum(),
        "one_text_ms": [np.median(times["ours"]), np.median(best_times)],
        "one_text_lead": np.median(best_times / times["ours"]),
    }
    for each in contenders.values():
        each.stop()
    print(json.dumps(record, default=lambda number: round(float(number), 3)))


if __name__ == "__main__":
    main()
