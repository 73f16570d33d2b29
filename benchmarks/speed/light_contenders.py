"""One contender of light.py, in a process that imports only what that contender needs.

    python -m benchmarks.speed.light_contenders KIND PATH

It prints a line once it has its first vector. Then it answers each JSON request on its input.
"""

import json
import os
import sys
import time
from pathlib import Path

TEACHER_BATCH_TOKENS = 1_024  # Smaller batches are a little slower.


def ours(path):
    import fakesent_tf

    return fakesent_tf.load(path).encode


def predict(path):
    import fakesent_tf

    model = fakesent_tf.load(path)
    return lambda texts: model.predict(texts)[:, None]


def model2vec(path):
    from model2vec import StaticModel

    return StaticModel.from_pretrained(path).encode


def teacher(path, side_by_side=False):
    """Texts of one length go together, so that nothing is padded."""
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    import onnxruntime
    import tokenizers

    graph, description = path.split(os.pathsep)
    tokenizer = tokenizers.Tokenizer.from_file(description)
    tokenizer.padding = tokenizer.truncation = None
    tokenizer = tokenizer.compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if side_by_side else os.cpu_count()
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    pool = ThreadPoolExecutor(os.cpu_count())

    def run(rows):
        ids = np.array([row if len(row) <= 256 else row[:255] + row[-1:] for row in rows])
        masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, {"input_ids": ids, **masks})[0].mean(axis=1)

    def encode(texts):
        if len(texts) == 1:
            return run([tokenizer.encode(texts[0]).ids])
        rows = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        lengths, batches = np.array([len(row) for row in rows]), []
        for length in np.unique(lengths):
            alike, size = np.flatnonzero(lengths == length), max(1, TEACHER_BATCH_TOKENS // length)
            batches += np.split(alike, range(size, len(alike), size))
        each = pool.map if side_by_side else map
        vectors = list(each(run, ([rows[row] for row in batch] for batch in batches)))
        return np.concatenate(vectors)[np.argsort(np.concatenate(batches))]

    return encode


def teacher_side_by_side(path):
    return teacher(path, side_by_side=True)


def many(encode, texts):
    """Sentences a second."""
    start = time.perf_counter()
    encode(texts)
    return len(texts) / (time.perf_counter() - start)


def one(encode, texts):
    """The milliseconds that each text takes alone."""
    times = []
    for text in texts:
        start = time.perf_counter()
        encode([text])
        times.append(1000 * (time.perf_counter() - start))
    return times


def cosines(encode, pairs):
    these, those = (encode(list(texts)) for texts in zip(*pairs, strict=True))
    these, those = these.astype(float), those.astype(float)
    lengths = ((these**2).sum(axis=1) * (those**2).sum(axis=1)) ** 0.5
    return ((these * those).sum(axis=1) / lengths.clip(1e-12)).tolist()


def peak(encode, nothing):
    """Megabytes, on Linux. `getrusage` would count the process that started this one."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


if __name__ == "__main__":
    every_kind = ours, predict, model2vec, teacher, teacher_side_by_side
    kinds = {kind.__name__: kind for kind in every_kind}
    requests = {request.__name__: request for request in (many, one, cosines, peak)}
    encoder = kinds[sys.argv[1]](sys.argv[2])
    print(len(encoder(["The first sentence."])[0]), flush=True)
    for line in sys.stdin:
        name, argument = json.loads(line)
        print(json.dumps(requests[name](encoder, argument)), flush=True)
