"""Checks cuDNN against the CPU's numbers, and reports training speed from one GPU to all of them.

    python -m benchmarks.speed.gpu
    python -m benchmarks.speed.gpu --cpus=2 --hidden_size=32    # on logical CPU devices

It trains on the default corpus with learned word vectors, so it needs no file and no network. It
exits with an error if the two ways of computing disagree.
"""

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

import fakesent_tf  # noqa: F401 (it must come before TensorFlow looks for GPUs)
from benchmarks.machine import MAIN, hardware

_TOLERANCE = 1e-3  # Of the largest value, with TensorFloat-32 turned off.


def disagreement(run):
    """Of a batch's gradients: Keras's layers on any GPU, against the scan on the CPU."""
    import tensorflow as tf

    from fakesent_tf.nn.network import read_network
    from fakesent_tf.nn.recurrent import Engine
    from fakesent_tf.training.batches import validation_batches
    from fakesent_tf.training.data.prepared import Prepared

    tf.config.experimental.enable_tensor_float_32_execution(False)
    gpus = tf.config.get_visible_devices("GPU")

    def gradients(engine, device):
        with tf.device(device):
            network = read_network(run)
            batch = next(iter(validation_batches(network, Prepared.open(run / "prepared"))))

            @tf.function(autograph=False)
            def compute():
                with tf.GradientTape() as tape:
                    loss, _ = network.objective.measure(network.encoder, batch, engine, True)[
                        "loss"
                    ]
                found = tape.gradient(loss, [weight.value for weight in network.trainable_weights])
                return [loss, *map(tf.convert_to_tensor, found)]

            ops = {op.type for op in compute.get_concrete_function().graph.get_operations()}
            return compute(), any(op.startswith("CudnnRNN") for op in ops)

    stock, used_cudnn = gradients(Engine.KERAS, "GPU:0" if gpus else "CPU:0")
    ours, _ = gradients(Engine.TUNED_SCAN, "CPU:0")
    errors = [np.abs(a - b).max() / np.abs(b).max() for a, b in zip(stock, ours, strict=True)]
    names = [tf.config.experimental.get_device_details(gpu).get("device_name") for gpu in gpus]
    return {"gpus": names, "cudnn": used_cudnn, "error": float(max(errors))}


def speed(run, replicas, flags):
    """Source sentences a second. Each replica gets a whole batch."""
    from fakesent_tf.nn.network import read_network
    from fakesent_tf.training.batches import training_batches
    from fakesent_tf.training.data.prepared import Prepared
    from fakesent_tf.training.devices import make_strategy
    from fakesent_tf.training.steps import Steps

    strategy = make_strategy(replicas)
    with strategy.scope():
        network = read_network(run)
    size = flags.batch_size * replicas
    network.settings = dataclasses.replace(network.settings, batch_size=size)
    steps, sentences = Steps(strategy, network), 0
    with closing(training_batches(network, Prepared.open(run / "prepared"), 0)) as batches:
        for step in range(-3, flags.steps):  # The first ones trace and warm up.
            if step == 0:
                start, sentences = time.monotonic(), 0
            steps.train(batch := next(batches), 1e-4, step + 4, [0.0])
            sentences += len(batch.ids)
    return sentences / (time.monotonic() - start)


def in_a_process(*arguments):
    """A process's devices are fixed once TensorFlow starts."""
    command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--part", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--objectives", nargs="+", default=["shuffle", "neighbor"])
    parser.add_argument("--hidden_size", type=int, default=512)
    parser.add_argument("--batch_size", type=int, default=128, help="For each replica.")
    parser.add_argument("--steps", type=int, default=64)
    parser.add_argument("--cpus", type=int, default=1, help="Logical devices, if there is no GPU.")
    parser.add_argument("--part", nargs=2, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.part:
        run, replicas = Path(flags.part[0]), int(flags.part[1])
        print(json.dumps(speed(run, replicas, flags) if replicas else disagreement(run)))
        return

    faults = []
    for objective in flags.objectives:
        with tempfile.TemporaryDirectory() as run:
            settings = f"--objective={objective} --hidden_size={flags.hidden_size} --max_steps=10"
            settings += " --word_vectors=none --max_sentences=20000 --precision=float32"
            command = [sys.executable, MAIN, *settings.split(), f"--run_dir={run}"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            check = in_a_process(run, 0)
            print(f"{objective} on {', '.join(check['gpus']) or hardware()}")
            way = "cuDNN" if check["cudnn"] else "Keras's loop, not cuDNN,"
            print(f"  {way} differs from the CPU's recurrence by {check['error']:.1e}")
            if not check["error"] < _TOLERANCE or (check["gpus"] and not check["cudnn"]):
                faults.append(objective)
            rates = []
            for replicas in range(1, 1 + (len(check["gpus"]) or flags.cpus)):
                rates.append(rate := in_a_process(run, replicas))
                print(f"  {replicas} replica(s): {rate:,.0f} sentences/s, {rate / rates[0]:.2f}x")
    if faults:
        sys.exit(f"The check failed for {', '.join(faults)}.")


if __name__ == "__main__":
    main()
