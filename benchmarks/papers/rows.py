"""The rows and tasks of docs/results.md."""

from typing import NamedTuple

FIVE = ["MR", "CR", "SUBJ", "MPQA", "TREC"]
DOWNSTREAM = [*FIVE, "MRPC", "SICKEntailment", "SICKRelatedness", "STSBenchmark"]
_MINUTES = 10  # The equal budget.


class Trained(NamedTuple):
    label: str
    runs: list[dict]  # The flags of each. Several runs are combined.
    twin: str  # The row with the same weights before training.


class Control(NamedTuple):
    label: str
    of: str  # The row whose untrained twin this is.
    mean_only: bool = False


class Pretrained(NamedTuple):
    label: str


def _run(objective, minutes=_MINUTES, **flags):
    return {"objective": objective, "max_minutes": minutes, **flags}


ROWS = {
    "joint-60": Trained("joint base, one hour", [_run("joint", 59, preset="base")], "base-twin"),
    "joint-10": Trained("joint base, ten minutes", [_run("joint", 10, preset="base")], "base-twin"),
    "base-twin": Control("Untrained joint base", "joint-60"),
    "joint": Trained("joint", [_run("joint")], "bilstm-twin"),
    "drop": Trained("drop", [_run("drop")], "bilstm-twin"),
    "shuffle": Trained("shuffle", [_run("shuffle")], "bilstm-twin"),
    "bilstm-twin": Control("Untrained BiLSTM", "drop"),
    "skip_thought": Trained("skip_thought", [_run("skip_thought")], "gru-twin"),
    "neighbor": Trained("neighbor", [_run("neighbor")], "gru-twin"),
    "neighbor-ae": Trained("neighbor +AE", [_run("neighbor", autoencoder=True)], "gru-twin"),
    "next": Trained("next", [_run("next")], "gru-twin"),
    "gru-twin": Control("Untrained GRU", "next"),
    "combine": Trained(
        "combine next",
        [_run("next", _MINUTES / 2), _run("next", _MINUTES / 2, encoder="bi_gru", hidden_size=128)],
        "combine-twin",
    ),
    "combine-twin": Control("Untrained combine", "combine"),
    "mean": Control("Mean word vectors", "drop", mean_only=True),
    "minilm": Pretrained("all-MiniLM-L6-v2"),
}
