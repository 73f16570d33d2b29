"""The rows and tasks of docs/results.md."""

from typing import NamedTuple

FIVE = ["MR", "CR", "SUBJ", "MPQA", "TREC"]
DOWNSTREAM = [*FIVE, "MRPC", "SICKEntailment", "SICKRelatedness", "STSBenchmark"]


class Row(NamedTuple):
    label: str
    runs: list[dict]  # Flags beside --preset=base. Several runs are combined; none is MiniLM.
    twin: str | None = None  # The row with the same weights before training.
    mean_only: bool = False


def _run(objective, minutes=10, **flags):
    limit = {"max_minutes": minutes} if minutes else {"max_steps": 0}
    return {"objective": objective, **limit, **flags}


def _combine(minutes):
    return [_run("next", minutes), _run("next", minutes, encoder="bi_gru", hidden_size=256)]


ROWS = {
    "joint-60": Row("joint, one hour", [_run("joint", 59)], "joint-0"),
    "joint": Row("joint", [_run("joint")], "joint-0"),
    "joint-0": Row("Untrained twin of joint", [_run("joint", 0)]),
    "drop": Row("drop", [_run("drop")], "detection-0"),
    "shuffle": Row("shuffle", [_run("shuffle")], "detection-0"),
    "detection-0": Row("Untrained twin of drop and shuffle", [_run("drop", 0)]),
    "skip_thought": Row("skip_thought", [_run("skip_thought")], "decoder-0"),
    "neighbor": Row("neighbor", [_run("neighbor")], "decoder-0"),
    "neighbor-ae": Row("neighbor +AE", [_run("neighbor", autoencoder=True)], "decoder-0"),
    "next": Row("next", [_run("next")], "decoder-0"),
    "decoder-0": Row("Untrained twin of those four", [_run("next", 0)]),
    "combine": Row("combine next", _combine(5), "combine-0"),
    "combine-0": Row("Untrained twin of combine", _combine(0)),
    "mean": Row("Mean word vectors", [_run("drop", 0)], mean_only=True),
    "minilm": Row("all-MiniLM-L6-v2", []),
}
