"""Measures the servers over REST on loopback: their speed, their memory and any failed request.

    python -m benchmarks.speed.serving --model=runs/classify

Each client is a thread with its own connection, and sends one text on getting its last reply. The
servers take turns, and the table has the median round. The light server is then measured while its
folder is replaced. Last, each server gets one request of many long texts. It needs Linux's /proc.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from benchmarks.machine import MAIN, hardware
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.storage import light_folder
from fakesent_tf.serving.ports import free_port
from fakesent_tf.tables.reading import corpus_files, read_corpus


class Server:
    def __init__(self, stack, main, flags, signature):
        self.port, self.signature = free_port("127.0.0.1", 0, "--rest_port"), signature
        command = [sys.executable, main, "serve", *flags, f"--rest_port={self.port}"]
        self.process = stack.enter_context(subprocess.Popen(command))
        stack.callback(self.process.terminate)
        while self.process.poll() is None:
            with suppress(ConnectionError), self.connect() as connection:
                self.ask(connection, ["Ready?"])
                return
            time.sleep(0.1)
        sys.exit("A server ended.")

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=600))

    def ask(self, connection, texts):
        """The seconds that a request took, and whether it was answered."""
        body = json.dumps({"signature_name": self.signature, "instances": texts}).encode()
        start = time.perf_counter()
        connection.request("POST", "/v1/models/fakesent:predict", body)
        with connection.getresponse() as reply:
            reply.read()
        return time.perf_counter() - start, reply.status == 200

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def one_round(server, texts, clients, seconds, meanwhile=lambda: None):
    """Requests a second; the p50, the p99 and the server's CPU time, in ms; and the failures."""
    end, cpu_before = time.perf_counter() + seconds, server.cpu_seconds()

    def keep_asking(seed):
        draw, results = random.Random(seed), []
        with server.connect() as connection:
            while time.perf_counter() < end:
                results.append(server.ask(connection, [draw.choice(texts)]))
        return results

    with ThreadPoolExecutor(clients) as threads:
        running = threads.map(keep_asking, range(clients))
        meanwhile()
        times, answered = zip(*itertools.chain(*running), strict=True)
    costs = *np.percentile(times, [50, 99]), (server.cpu_seconds() - cpu_before) / len(times)
    return sum(answered) / seconds, *np.multiply(costs, 1000), answered.count(False)


def print_row(name, server, rounds):
    rate, *milliseconds, _ = map(statistics.median, zip(*rounds, strict=True))
    failed, peak = sum(result[-1] for result in rounds), server.peak_megabytes()
    times = " | ".join(f"{value:.2f}" for value in milliseconds)
    print(f"| {name} | {rate:,.0f} | {times} | {peak:,.0f} | {failed} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, required=True, help="a run with light/ and export/")
    parser.add_argument("--corpus", nargs="*", default=[], help="default: the one that trains")
    parser.add_argument("--other", type=Path, help="another checkout, whose server is compared")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5, help="of each round")
    parser.add_argument("--long", type=int, default=1000, help="texts in the large request")
    flags = parser.parse_args()
    corpus = read_corpus(corpus_files(flags.corpus), ReadOptions())
    texts = [text for _, text in itertools.islice(corpus, 10_000)]
    config, contents = light_folder.read(flags.model / "light")
    signature = "predict" if config["classes"] else "serving_default"

    with ExitStack() as stack:
        light = Path(stack.enter_context(tempfile.TemporaryDirectory()), "light")
        shutil.copytree(flags.model / "light", light)
        built_in = [f"--export_dir={flags.model}", "--builtin", "--port=0"]
        servers = {
            "Light": Server(stack, MAIN, [f"--model={light}"], signature),
            "Built-in": Server(stack, MAIN, built_in, signature),
        }
        if flags.other:
            servers["Other"] = Server(stack, flags.other / MAIN.name, built_in, signature)
        words = np.mean([len(text.split()) for text in texts])
        print(f"{signature}, {flags.clients} clients, {words:.0f} words a text, {hardware()}\n")
        print("| Server | Requests/s | p50, ms | p99, ms | CPU, ms | Peak, MB | Failed |")
        print("| --- |" + " ---: |" * 6)
        load = texts, flags.clients, flags.seconds
        rounds = [[one_round(s, *load) for s in servers.values()] for _ in range(flags.rounds)]
        for (name, server), *own in zip(servers.items(), *rounds, strict=True):
            print_row(name, server, own)

        def replace():  # The server takes any change of the config for a new model.
            light_folder.write(light, config | {"replaced": time.time()}, contents, "")

        replaced = [one_round(servers["Light"], *load, replace) for _ in range(flags.rounds)]
        print_row("Light, while replaced", servers["Light"], replaced)

        draw, count = random.Random(0), round(230 / words)  # As long as a film review.
        long = [" ".join(draw.choices(texts, k=count)) for _ in range(flags.long)]
        for name in "Light", "Built-in":
            with servers[name].connect() as connection:
                seconds, is_answered = servers[name].ask(connection, long)
            outcome, peak = "answered" if is_answered else "FAILED", servers[name].peak_megabytes()
            print(f"\n{name}: {len(long)} long texts {outcome} in {seconds:.1f} s, {peak:,.0f} MB")


if __name__ == "__main__":
    main()
