"""The arithmetic and the minimal pairs behind docs/results.md."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.papers import page as results_page
from benchmarks.papers import wellformed
from fakesent_tf.eval.tasks.catalog import TASKS

ROOT = Path(__file__).parents[1]
SENTENCES = [
    "The boat is in the old harbour.",
    "The owls were flying over a very dark wood.",
    "Rain has come.",
]


def test_each_rule_makes_its_own_error():
    assert [fake for _, fake in wellformed.agreement(SENTENCES)] == [
        "The boat are in the old harbour.",
        "The owls was flying over a very dark wood.",
    ]
    assert wellformed.word_order(SENTENCES)[0][1] == "The boat in the old is harbour."
    assert wellformed.missing_words(SENTENCES)[1][1] == "The owls were flying over a."


def test_a_scorer_that_counts_words_is_found_out():
    results = wellformed.measure(lambda texts: np.array([t.count(" ") for t in texts]), SENTENCES)
    assert results["length_correlation"] == pytest.approx(1)
    assert results["agreement"]["accuracy"] == results["word_order"]["accuracy"] == 0


def test_a_row_is_compared_with_its_own_twin(tmp_path):
    for name, score in {"drop": 80, "bilstm-twin": 78.5, "gru-twin": 90}.items():
        tasks = {task.name: {"accuracy": [score, score - 2, score + 2]} for task in TASKS}
        for task in "SICKRelatedness", "STSBenchmark":
            tasks[task] = dict.fromkeys(["pearson", "cosine_spearman"], [0.5, 0.4, 0.6])
        record = {"tasks": tasks, "dim": 1, "runs": [{"precision": "float32"}], "hardware": "a CPU"}
        (tmp_path / f"{name}.json").write_text(json.dumps(record))
    page = tmp_path / "page.md"
    page.write_text("<!-- downstream -->\nold<!-- end -->\nkept\n<!-- probing -->\n<!-- end -->")
    results_page.write(page, tmp_path)
    text = page.read_text("utf-8")
    assert "| **80.0** ±0.9 | +1.5 |" in text  # 2 / sqrt(5)
    assert "| 10 of 10 |" in text and "kept" in text and "old" not in text


@pytest.mark.parametrize("name", ["docs/results.md", "benchmarks/papers/README.md"])
def test_the_page_shows_the_recorded_scores(name, tmp_path):
    page = Path(shutil.copy(ROOT / name, tmp_path))
    results_page.write(page, ROOT / "benchmarks/scores/papers")
    assert page.read_text("utf-8") == (ROOT / name).read_text("utf-8")
