"""A user's own task: its baselines, paired differences, classes and leaks."""

import json
import shutil
import types

import numpy as np
import pytest
from samples import TINY, sentences, write_lines
from scipy.stats import bootstrap as scipy_bootstrap
from sklearn.metrics import f1_score, precision_recall_fscore_support
from sklearn.neighbors import NearestNeighbors
from tiny_teachers import bag_teacher

import fakesent_tf
from fakesent_tf import FakesentError, evaluate
from fakesent_tf.cli.main import execute
from fakesent_tf.eval import format_results
from fakesent_tf.eval.scoring import predictions
from fakesent_tf.eval.scoring.intervals import bootstrap, compared, percentage

pytestmark = pytest.mark.usefixtures("untraced")

TEXTS = list(dict.fromkeys(sentences(700)))
PARTS = {"train.csv": TEXTS[:150], "dev.csv": TEXTS[150:200], "Test.csv": TEXTS[200:300]}


def label_of(text):
    return f"<b>{text.split()[3]}"  # The verb.


def write_task(path, texts):
    return write_lines(path, ["text,label", *(f"{text},{label_of(text)}" for text in texts)])


@pytest.fixture
def task(tmp_path):
    (folder := tmp_path / "task").mkdir()
    write_lines(folder / "SOURCES.md", ["Made up."])
    for name, texts in PARTS.items():
        write_task(folder / name, texts)
    return folder


def blind(texts):
    return np.array([[len(text) % 2, 1] for text in texts])


def test_a_folder_is_a_task_and_differences_are_put_in_words(task, tmp_path):
    compare = {"same": bag_teacher, "blind": blind}
    results = evaluate(bag_teacher, task, compare=compare, output=tmp_path / "out")
    result = results[str(task)]
    same, worse = (result["controls"][name]["differences"]["accuracy"] for name in compare)
    assert result["test_examples"] == 100 and (same["difference"], same["within_noise"]) == (
        0,
        True,
    )
    assert worse["difference"] == result["accuracy"] - result["controls"]["blind"]["accuracy"]
    assert worse["interval"][0] > 0 and not worse["within_noise"]
    assert format_results(results).count("within noise") == 3  # Each score of "same".
    assert json.loads((tmp_path / "out/results.json").read_text()) == results

    page, confusion = (tmp_path / "out/report.html").read_text(), result["confusions"][0]
    assert "&lt;b&gt;sees" in page and "<b>" not in page and confusion["examples"][0] in page
    assert {label_of(text) for text in confusion["examples"]} == {confusion["label"]}

    texts = PARTS["Test.csv"]
    labels, search = np.array([*map(label_of, texts)]), NearestNeighbors(metric="cosine")
    nearest = search.fit(bag_teacher(texts)).kneighbors(n_neighbors=10, return_distance=False)
    assert result["precision_at_10"] == pytest.approx(100 * (labels == labels[nearest].T).mean())


def test_a_folders_tables_must_be_clear_and_are_never_replaced(task):
    (task / "dev.csv").rename(task / "dev.json")
    with pytest.raises(FakesentError, match="input|reads"):
        evaluate(blind, task, format="csv", output=task / "dev.html")
    shutil.copy(task / "train.csv", task / "train.tsv")
    with pytest.raises(FakesentError, match=r"both train\.csv and train\.tsv"):
        evaluate(blind, task)
    (task / "Test.csv").unlink()
    with pytest.raises(FakesentError, match="has no test table"):
        evaluate(blind, task)


def test_the_command_compares_runs_and_tfidf_on_the_same_folds(drop_run, task, tmp_path):
    flags = [f"--model={drop_run}", f"--compare={drop_run}", f"--output={tmp_path / 'out'}"]
    assert execute(["eval", *flags, f"--tasks={task / 'train.csv'}", "--folds=2"]) == 0
    (result,) = json.loads((tmp_path / "out/results.json").read_text()).values()
    assert result["controls"][str(drop_run)]["differences"]["macro_f1"]["interval"] == [0, 0]
    tfidf = result["controls"]["TF-IDF"]
    assert (tfidf["accuracy"], tfidf["test_examples"], tfidf["fitted_rows"]) == (100, 150, 75)


def test_only_columns_that_are_there_are_said_to_be_cross_validated(task):
    classes = sorted({*map(label_of, TEXTS)})
    classifier = types.SimpleNamespace(
        classes=classes,
        encode=blind,
        predict_proba=lambda texts: np.eye(len(classes))[
            [classes.index(label_of(x)) for x in texts]
        ],
    )

    def warnings(**compare):
        [result] = evaluate(classifier, task / "train.csv", folds=2, compare=compare).values()
        return result.get("warnings", [])

    assert warnings(other=classifier) == []
    assert "other columns (blind) are cross-validated" in warnings(other=classifier, blind=blind)[0]


def test_each_class_is_scored_as_scikit_learn_does():
    truth, predicted = np.random.default_rng(0).choice(["a", "b", "c"], (2, 200))
    expected = np.transpose(precision_recall_fscore_support(truth, predicted)) * [100, 100, 100, 1]
    found = predictions.by_class(truth, predicted).values()
    names = "precision", "recall", "f1", "examples"
    np.testing.assert_allclose([[row[name] for name in names] for row in found], expected)
    macro = predictions.accuracy_and_f1(truth, predicted)["macro_f1"]
    assert macro == pytest.approx(expected[:, 2].mean())


def test_the_interval_of_macro_f1_spans_fresh_test_sets_of_rare_classes():
    random, truth = np.random.default_rng(0), np.arange(2_000) // 2
    guesses = random.integers(1_000, size=(100, 2_000))
    predicted = np.where(random.random(guesses.shape) < 0.5, truth, guesses)
    scores = np.array([100 * f1_score(truth, row, average="macro") for row in predicted])
    result = predictions.accuracy_and_f1(truth, predicted[0])
    margins = np.subtract(result["intervals"]["macro_f1"], result["macro_f1"])
    np.testing.assert_allclose(margins, np.array([-1.96, 1.96]) * scores.std(), atol=0.6)


def test_calibration_error():
    confidence, hits = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, False, True, True])
    assert predictions.calibration_error(confidence, hits) == pytest.approx((0.45 + 0.45) / 2)


def test_paired_intervals_match_scipys_and_see_what_separate_ones_miss():
    random = np.random.default_rng(0)
    theirs = random.random(2_000) < 0.7
    ours = theirs | (random.random(2_000) < 0.05)
    gains = 100.0 * ours - 100 * theirs
    expected = scipy_bootstrap([gains], np.mean, rng=0).confidence_interval
    for score in percentage, lambda x, hits: bootstrap(lambda r: {x: 100 * hits[r].mean()}, 2_000):
        these, those = score("x", ours), score("x", theirs)
        assert these["intervals"]["x"][0] < those["intervals"]["x"][1]
        interval = compared(these, those)["differences"]["x"]["interval"]
        np.testing.assert_allclose(interval, expected, atol=0.12)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_neighbours_that_share_labels_are_a_leak(is_sorted, vectors, tmp_path, capsys, no_export):
    table = write_task(tmp_path / "rows.csv", TEXTS)
    corpus = write_lines(tmp_path / "rows.txt", sorted(TEXTS, key=label_of) if is_sorted else TEXTS)
    settings = {
        "objective": "contrastive",
        "word_vectors": vectors,
        "max_steps": 60 - 60 * is_sorted,
    }
    model = fakesent_tf.train(corpus=corpus, run_dir=tmp_path / "run", **TINY | settings)
    assert (
        "ended at chance" in capsys.readouterr().err
    ) != is_sorted  # It learns nothing from no order.
    (result,) = evaluate(model, table, folds=2, controls=False).values()
    assert ("in order of label" in str(result.get("warnings"))) == is_sorted
    assert ("in order of label" in capsys.readouterr().err) == is_sorted
