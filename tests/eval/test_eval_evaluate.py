import json
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pytest
from eval_samples import (
    BagModel,
    bag,
    sentences,
    use_simple_fakes,
    write,
    write_mr,
    write_sick,
    write_sst2,
)
from scipy import stats
from sklearn.metrics import f1_score

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.eval import EvaluationError, evaluate, format_results, plan
from fakesent_tf.eval.reports.page import training_plots
from fakesent_tf.eval.scoring import supervised
from fakesent_tf.eval.scoring.intervals import bootstrap, percentage
from fakesent_tf.eval.tasks.dataset import Dataset, Example
from fakesent_tf.eval.validation import validation_scorer


@pytest.fixture
def data(tmp_path):
    write_mr(tmp_path)
    write_sst2(tmp_path)
    write_sick(tmp_path)
    return tmp_path


def recording(seen):
    def encode(texts):
        seen.update(texts)
        return bag(texts)

    return encode


def test_tasks_are_solved_and_each_sentence_is_encoded_once(data):
    seen = Counter()
    results = evaluate(recording(seen), data_dir=data, folds=3)
    assert list(results) == ["MR", "SST2", "SICKEntailment", "SICKRelatedness"]
    assert all(results[task]["accuracy"] > 95 for task in ["MR", "SST2", "SICKEntailment"])
    assert results["SICKRelatedness"]["pearson"] > 0.85
    assert results["SICKRelatedness"]["cosine_spearman"] > 0.85
    assert sum(span["examples"] for span in results["MR"]["by_length"]) == 120
    assert set(seen.values()) == {1}


def test_test_labels_change_the_score_and_no_choice(data):
    before = evaluate(bag, "SST2", data)["SST2"]
    write_sst2(data, flip_test=True)
    after = evaluate(bag, "SST2", data)["SST2"]
    assert (after["penalties"], after["validation"]) == (before["penalties"], before["validation"])
    assert after["accuracy"] == pytest.approx(100 - before["accuracy"])


@pytest.mark.parametrize(
    ("parts", "scale", "mlp"),
    [
        (["train", "train", "test"], None, False),
        (["train", "validation", "test"], None, True),
        (["train", "validation", "test"], (1, 5), False),
    ],
)
def test_no_protocol_chooses_by_test_labels(parts, scale, mlp, monkeypatch):
    monkeypatch.setattr("fakesent_tf.eval.classifiers.selection._EPOCHS", 60)
    vectors = np.random.default_rng(0).normal(size=(300, 8)).astype(np.float32)
    vectors = np.vstack([vectors, np.ones_like(vectors)]) if scale else vectors

    def score(test_sign):
        examples = []
        for part, value in zip(np.repeat(parts, 100), vectors[:300, 0], strict=True):
            high = value * (test_sign if part == "test" else 1) > 0
            examples.append(Example(part, "5" if high else "1", "a", "b" if scale else None))
        return supervised.score(Dataset(examples, scale), vectors, 3, lambda status: None, mlp)

    before, after = score(1), score(-1)
    assert (after["penalties"], after["validation"]) == (before["penalties"], before["validation"])
    metric = "pearson" if scale else "accuracy"
    assert after[metric] < before[metric] / 2


def test_normalize_removes_what_length_alone_tells(data):
    def encode(texts):
        return [[2.0, 2.0] if "good" in text else [1.0, 1.0] for text in texts]

    assert evaluate(encode, "SST2", data)["SST2"]["accuracy"] == 100
    assert evaluate(encode, "SST2", data, normalize=True)["SST2"]["accuracy"] == 50


def test_the_mlp_probe_learns_what_a_linear_one_cannot(tmp_path):
    points = np.random.default_rng(0).normal(size=(3000, 2))
    parts = ["tr"] * 2400 + ["va", "te"] * 300
    lines = [f"{part}\t{x * y > 0}\t{x} {y}" for part, (x, y) in zip(parts, points, strict=True)]
    write(tmp_path / "probing/bigram_shift.txt", lines)

    def score(probe):
        def encode(texts):
            return np.array([text.split() for text in texts], float).repeat(16, axis=1)

        return evaluate(encode, "BShift", tmp_path, probe=probe)["BigramShift"]["accuracy"]

    assert score("logistic") < 70 < 85 < score("mlp")


def test_metrics_match_scipy_and_scikit_learn():
    truth, predicted, cosines = np.random.default_rng(0).integers(5, size=(3, 90)).astype(float)
    result = supervised._relatedness(truth, predicted, cosines)
    assert result["pearson"] == pytest.approx(stats.pearsonr(truth, predicted)[0])
    assert result["spearman"] == pytest.approx(stats.spearmanr(truth, predicted)[0])
    assert result["cosine_spearman"] == pytest.approx(stats.spearmanr(truth, cosines)[0])
    rows = [Example(part, str(x > 1), "a", "b") for part in ("train", "test") for x in truth]
    result = supervised.classification(Dataset(rows, f1=True), (predicted > 2).astype(str))
    assert result["f1"] == pytest.approx(100 * f1_score(truth > 1, predicted > 2))


def test_intervals_agree_with_the_normal_approximation():
    hits = np.arange(1000) < 800
    expected = 80 + np.array([-1, 1]) * 196 * np.sqrt(0.8 * 0.2 / 1000)
    resampled = bootstrap(lambda rows: {"a": 100 * hits[rows].mean()}, 1000)
    np.testing.assert_allclose(percentage("a", hits)["intervals"]["a"], expected, atol=0.15)
    np.testing.assert_allclose(resampled["intervals"]["a"], expected, atol=0.4)


def test_a_model_is_shown_beside_its_controls(data):
    results = evaluate(BagModel(), "SST2,SICK-R", data)
    assert results["SST2"]["controls"]["untrained twin"]["accuracy"] == 50
    assert results["SICKRelatedness"]["controls"]["untrained twin"]["pearson"] == 0
    assert "50.0 [41.2, 58.8]" in format_results(results)
    assert evaluate(BagModel(), "SST2", data, controls=False)["SST2"]["controls"] == {}


def test_published_scores_need_data_of_the_published_size(data, monkeypatch):
    assert "ublished" not in format_results(evaluate(bag, "SST2", data))
    monkeypatch.setitem(plan._STANDARD, "SST2", plan._STANDARD["SST2"]._replace(size=360))
    results = evaluate(bag, "SST2", data)
    assert results["SST2"]["published"]["WordDrop"] == {"accuracy": 82.9}
    assert "published WordDrop" in format_results(results)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda v: v * np.nan, "NaN or infinity for 'bad"),
        (lambda v: v[1:], "one vector a sentence"),
    ],
)
def test_a_failure_keeps_the_other_tasks(data, spoil, message):
    def encode(texts):
        return spoil(bag(texts)) if any("good" in text for text in texts) else bag(texts)

    with pytest.raises(EvaluationError, match=f"MR failed: .*{message}") as failure:
        evaluate(encode, "SICK-E,MR,SICK-R", data, output=data / "out")
    assert list(failure.value.results) == ["SICKEntailment", "SICKRelatedness"]
    assert json.loads((data / "out/results.json").read_text()) == failure.value.results
    assert "SICKRelatedness" in (data / "out/report.html").read_text()


def test_validation_scores_never_see_test_rows(data, capsys):
    scorer, seen = validation_scorer(["mr", "SST2", "SICK-R"], data, folds=3), Counter()
    assert "MR has no test split" in capsys.readouterr().err
    scores = scorer(recording(seen))
    results = evaluate(bag, "SST2,SICK-R", data)
    assert scores["MR"] > 95
    for task, result in results.items():
        assert scores[task] == pytest.approx(result["validation"], abs=0.01)
    assert max(sentences("good", 60, 15), key=len) not in seen
    assert max(sentences("good", 60, 13), key=len) in seen


def test_validation_takes_groups_and_lists_but_no_heldout_task(data, capsys):
    assert list(validation_scorer(["SST2,SICK-E"], data)(bag)) == ["SST2", "SICKEntailment"]
    validation_scorer(["all"], data)
    assert "--heldout" not in capsys.readouterr().err
    with pytest.raises(SettingsError, match="DropRank runs only in `fakesent eval`"):
        validation_scorer(["DropRank"], data)


HISTORY = [
    {"step": 5, "epoch": 0.5, "training_loss": 0.7, "validation_loss": None},
    {"step": 10, "epoch": 1.0, "training_loss": 0.6, "validation_loss": 0.65}
    | {"validation_accuracy": 70.0, "downstream": {"$_a.csv$": 75.0}},
]


def test_training_plots_put_downstream_scores_beside_detection():
    loss, scores = training_plots({"history": HISTORY, "best_step": 10})
    assert loss.lines == {"training": [(0.5, 0.7), (1.0, 0.6)], "validation": [(1.0, 0.65)]}
    assert scores.lines == {"fake detection": [(1.0, 70.0)], "$_a.csv$": [(1.0, 75.0)]}
    assert scores.mark == 1.0


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = Counter(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_sentences_stay_text(data, monkeypatch):
    use_simple_fakes(monkeypatch)
    write(data / "run/heldout.txt", sentences("<b>hi</b> &amp; <script>", 30))
    write(data / "run/metrics.json", [json.dumps({"history": HISTORY, "best_step": 10})])
    evaluate(BagModel([data / "run"]), "MR,DropRank", data, folds=3, output=data / "out.json")
    page = Page(data / "out.html")
    assert "<b>hi</b> &amp; <script>" in page.text
    assert not page.tags["script"] and not page.tags["b"]
    assert len(page.links) == 3  # Accuracy by length, loss, and validation scores.
    assert all(link.startswith("data:image/svg+xml") for link in page.links)
