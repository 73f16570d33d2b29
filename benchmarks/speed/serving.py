"""Measures a server under concurrent clients on loopback, while a new version is published.

    python -m benchmarks.speed.serving --model=runs/drop

It runs `fakesent serve`, so it measures TF-Serving where that is on PATH. Each client is a thread
with its own connection, and sends its next request on getting a reply. Retries are off, so that
every failure counts. The export runs in another process, as it does when a training job ends.
"""

import argparse
import itertools
import multiprocessing
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

import fakesent_tf
from benchmarks.machine import MAIN
from fakesent_tf.cli.quiet import hide_start_up_noise
from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.serving.tf_serving import EXECUTABLE
from fakesent_tf.tables.reading import corpus_files, read_corpus


def publish(model, export_dir):
    return int(fakesent_tf.export(model, export_dir).name)


@contextmanager
def running_server(export_dir):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, MAIN, "serve", f"--export_dir={export_dir}", f"--port={port}"]
    with subprocess.Popen(command) as process:
        try:
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


def wait_for(address, version):
    deadline = time.monotonic() + 300
    with fakesent_tf.Client(address, model_version=version, retries=0) as client:
        while True:
            try:
                return client.encode(["Ready?"])
            except FakesentError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)


def measure(name, address, sentences, clients, size, meanwhile):
    """Prints a row for the requests sent while `meanwhile` runs, and returns how many failed."""
    done, latencies, failures = threading.Event(), [], []

    def keep_asking(seed):
        draw = random.Random(seed)
        with fakesent_tf.Client(address, retries=0, batch_size=size) as client:
            while not done.is_set():
                batch, sent = draw.choices(sentences, k=size), time.perf_counter()
                try:
                    client.encode(batch)
                    latencies.append(time.perf_counter() - sent)
                except FakesentError as error:
                    failures.append(error)

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        finished = threads.map(keep_asking, range(clients))
        try:
            meanwhile()
        finally:
            done.set()
        list(finished)
    rate = size * len(latencies) / (time.perf_counter() - start)
    p50, p99 = 1000 * np.percentile(latencies or [np.nan], [50, 99])
    counts = f"{len(latencies) + len(failures):,} | {len(failures):,}"
    print(f"| {name} | {size} | {rate:,.0f} | {p50:.1f} | {p99:.1f} | {counts} |", flush=True)
    if failures:
        print(failures[0], file=sys.stderr)
    return len(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True, help="a run folder")
    parser.add_argument("--corpus", nargs="*", default=[], help="default: the one that trains")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 32], help="sentences a request")
    parser.add_argument("--seconds", type=float, default=20, help="for each steady row")
    flags = parser.parse_args()
    hide_start_up_noise()
    corpus = read_corpus(corpus_files(flags.corpus), ReadOptions())
    sentences = [sentence for _, sentence in itertools.islice(corpus, 10_000)]

    with (
        tempfile.TemporaryDirectory() as export_dir,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as exporter,
    ):

        def next_version():
            return exporter.submit(publish, flags.model, export_dir).result()

        def steady():
            time.sleep(flags.seconds)

        def publishing():
            wait_for(address, next_version())
            time.sleep(2)  # Long enough for requests to move over, and an old version to unload.

        first = next_version()
        with running_server(export_dir) as address:
            dim = wait_for(address, first).shape[1]
            kind = "TF-Serving" if shutil.which(EXECUTABLE) else "Built-in server"
            words = np.mean([len(sentence.split()) for sentence in sentences])
            print(
                f"{kind}, {flags.clients} clients, {os.cpu_count()} cores, {dim:,} dimensions, "
                f"{words:.0f} words a sentence\n\n"
                "| Phase | Sentences a request | Sentences a second | p50, ms | p99, ms "
                "| Requests | Failed |\n| --- |" + " ---: |" * 6
            )
            failed = measure("one client", address, sentences, 1, 1, steady) + sum(
                measure(phase.__name__, address, sentences, flags.clients, size, phase)
                for phase in (steady, publishing)
                for size in flags.sizes
            )
    if failed:
        sys.exit(f"{failed:,} requests failed.")


if __name__ == "__main__":
    main()
