"""Tasks with any number of labels a text."""

import json

import numpy as np
import pytest
from eval_samples import FILLER, BagModel, bag, write
from samples import model_of, new_network
from sklearn.metrics import f1_score

from fakesent_tf import FakesentError, evaluate
from fakesent_tf.cli.main import execute
from fakesent_tf.eval import format_results
from fakesent_tf.eval.scoring.intervals import compared
from fakesent_tf.eval.scoring.predictions import micro_and_macro_f1
from fakesent_tf.eval.validation import validation_scorer

CUES = ["owl", "fox", "goat"]


def write_task(path, count, seed):
    """A text's labels are the cues in it."""
    random, lines = np.random.default_rng(seed), ["text\tlabels"]
    for _ in range(count):
        cues = [cue for cue in CUES if random.random() < 0.4]
        lines.append(f"{' '.join([*random.choice(FILLER, 3), *cues])}\t{'|'.join(cues) or '[]'}")
    return write(path, lines)


class Tagger(BagModel):
    classes, multilabel = ["owl", "fox", "yak"], True

    def predict(self, texts):
        return [text.split()[1:] for text in texts]


def test_micro_and_macro_f1_agree_with_scikit_learn_and_can_be_paired():
    random = np.random.default_rng(0)
    truth = random.random((300, 5)) < [0.5, 0.3, 0.1, 0.05, 0]
    good, poor = (truth ^ (random.random(truth.shape) < noise) for noise in (0.05, 0.2))
    result = micro_and_macro_f1(truth, good)
    assert result["micro_f1"] == pytest.approx(100 * f1_score(truth, good, average="micro"))
    macro = f1_score(truth, good, labels=range(4), average="macro")  # No row has the last.
    assert result["macro_f1"] == pytest.approx(100 * macro)
    for name, lead in compared(result, micro_and_macro_f1(truth, poor))["differences"].items():
        assert 0 < lead["interval"][0] < lead["difference"] < lead["interval"][1]
        assert result["intervals"][name][0] < result[name] < result["intervals"][name][1]


def test_a_classifiers_own_labels_are_scored_with_those_that_either_side_lacks(tmp_path):
    write_task(tmp_path / "train.tsv", 40, 0)
    rows = ["a owl fox\towl|fox", "b owl yak\towl", "c\tgoat", "d fox\t[]", "e owl\towl|fox"]
    write(tmp_path / "test.tsv", ["text\tlabels", *rows])
    results = evaluate(Tagger(), tmp_path, label_separator="|", controls=False)
    (result,) = results.values()
    assert result["micro_f1"] == pytest.approx(200 * 4 / (6 + 6))
    assert result["macro_f1"] == pytest.approx((100 + 50 + 0) / 3)
    assert result["by_class"]["fox"] == {"examples": 2, "precision": 50, "recall": 50, "f1": 50}
    assert "model is scored by its own predictions" in format_results(results)


def test_an_encoder_gets_a_probe_that_test_labels_do_not_move(tmp_path):
    for seed, name in enumerate(["train", "dev", "test"]):
        test = write_task(tmp_path / f"{name}.tsv", 150, seed)
    (result,) = evaluate(bag, tmp_path, label_separator="|").values()
    assert result["micro_f1"] > 95 and result["test_examples"] == 150
    texts = [line.split("\t")[0] for line in test.read_text().splitlines()[1:]]
    write(test, ["text\tlabels", *(f"{text}\towl|fox|goat" for text in texts)])
    (changed,) = evaluate(bag, tmp_path, label_separator="|").values()
    for cue in CUES:
        before, after = result["by_class"][cue], changed["by_class"][cue]
        given = before["examples"] * before["recall"] / before["precision"]
        assert 1.5 * after["recall"] == pytest.approx(given)


def test_a_test_table_with_no_second_label_keeps_its_rows_that_have_none(tmp_path):
    tables = {"train": [["owl", "fox"], ["owl"], ["fox"]] * 6, "test": [["owl"], [], ["fox"]]}
    for name, rows in tables.items():
        records = ({"text": f"a b {n} {' '.join(x)}", "labels": x} for n, x in enumerate(rows))
        write(tmp_path / f"{name}.jsonl", map(json.dumps, records))
    assert evaluate(bag, tmp_path, folds=2)[str(tmp_path)]["test_examples"] == 3
    with pytest.raises(FakesentError, match="runs only in `fakesent eval`"):
        validation_scorer([str(tmp_path)], None, 2)


@pytest.mark.usefixtures("untraced")
def test_the_command_cross_validates_tfidf_on_more_than_the_model_reads(tmp_path, capsys):
    model_of(new_network(max_tokens=2, lowercase=False)).save(tmp_path / "model.keras")
    lines = write_task(tmp_path / "rows.tsv", 90, 0).read_text().splitlines()
    write(tmp_path / "rows.tsv", [lines[0], *(f"{'hello ' * 50}{line}" for line in lines[1:])])
    flags = [f"--model={tmp_path}/model.keras", f"--tasks={tmp_path}/rows.tsv", "--folds=2"]
    assert execute(["eval", *flags, f"--output={tmp_path}", "--label_separator=|"]) == 0
    (result,) = json.loads((tmp_path / "results.json").read_text()).values()
    tfidf = result["controls"]["TF-IDF"]
    assert tfidf["micro_f1"] > 80 and tfidf["differences"]["micro_f1"]["interval"][1] < 0
    assert "F1 of TF-IDF" in capsys.readouterr().out
