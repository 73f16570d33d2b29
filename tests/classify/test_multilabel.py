"""A classifier that gives a text any number of labels, and the review of a table's labels."""

import json

import numpy as np
import pandas
import pytest
from samples import TINY, sentences, write_lines
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
from tiny_teachers import bag_teacher

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.classify import report
from fakesent_tf.classify.given_labels import label_values
from fakesent_tf.classify.mix import Prior, best_mix, stacked
from fakesent_tf.classify.split import divide, is_labelled, truth_of
from fakesent_tf.cli.main import execute
from fakesent_tf.serving.server import DevelopmentServer
from fakesent_tf.tables.labels import Example
from fakesent_tf.teachers.label_thresholds import best_thresholds
from fakesent_tf.teachers.unit_logistic import tuned_logistic

pytestmark = pytest.mark.usefixtures("eager", "unchecked_exports")

CLASSES = ["boats", "dawn", "fox"]
KNOWN = list(dict.fromkeys(sentences(400)))
NEW = [text for text in dict.fromkeys(sentences(14, seed=7)) if text not in KNOWN]


def labels_of(text):
    return [label for label in CLASSES if label in text]


@pytest.fixture(scope="module")
def run(shared_run, vectors):
    labels = [labels_of(text) if row % 9 else None for row, text in enumerate(KNOWN)]
    settings = TINY | {"teacher": bag_teacher, "word_vectors": vectors, "learning_rate": 0.03}
    return shared_run("multilabel", sentences=KNOWN, labels=labels, max_steps=300, **settings)


@pytest.fixture(scope="module")
def light(run):
    return fakesent_tf.load(run / "light")


def test_it_learns_each_label_and_reports_f1(run, light):
    assert light.multilabel and light.classes == CLASSES
    assert [*map(sorted, light.predict(NEW))] == [*map(labels_of, NEW)]
    assert {len(labels_of(text)) for text in NEW} >= {0, 1, 2}
    metrics = json.loads((run / "metrics.json").read_text())
    held, binarizer = (run / "heldout.txt").read_text().splitlines(), MultiLabelBinarizer()
    truth = binarizer.fit([CLASSES]).transform(map(labels_of, held))
    micro = 100 * f1_score(truth, binarizer.transform(light.predict(held)), average="micro")
    assert metrics["validation_micro_f1"] == pytest.approx(micro)
    assert metrics["comparison"]["TF-IDF + SVM"]["micro_f1"] > 90
    assert list(metrics["comparison"]) == ["this model", "TF-IDF + SVM", "frozen teacher"]
    assert "micro-F1 of the rest" in "\n".join(report.scores(metrics))


def test_keras_the_light_model_and_the_export_agree(run, light, tmp_path, capsys):
    texts = [*NEW, "", f"Dear all, hello. {NEW[0]} Regards, Kim of Zebra Ltd.", "Zebra quiz."]
    model, source = fakesent_tf.load(run), write_lines(tmp_path / "texts.txt", texts)
    probabilities, familiarity = model.predict_proba(texts), model.familiarity(texts)
    with (
        DevelopmentServer(run / "export", "fakesent", "127.0.0.1", 0) as server,
        fakesent_tf.Client(server.address) as client,
    ):
        for other, tolerance in (client, 1e-4), (light, 0.05):
            np.testing.assert_allclose(other.predict_proba(texts), probabilities, atol=tolerance)
            np.testing.assert_allclose(other.familiarity(texts), familiarity, atol=tolerance)
        assert client.predict(texts) == model.predict(texts) and client.predict([]) == []
        flags = f"--server={server.address}", f"--input={source}", "--signature=predict"
        assert execute(["query", *flags]) == 0
    printed = [line.split("\t")[0] for line in capsys.readouterr().out.splitlines()]
    assert printed == ["|".join(labels) for labels in model.predict(texts)]
    assert familiarity[len(NEW)] == 0 and familiarity[-1] < np.median(familiarity)


def test_review_finds_a_label_too_many_and_one_too_few(light):
    labels = [*map(labels_of, KNOWN)]
    with_dawn = next(row for row in range(1, 99) if row % 9 and "dawn" in KNOWN[row])
    without_fox = next(row for row in range(100, 199) if row % 9 and "fox" not in KNOWN[row])
    labels[with_dawn].remove("dawn"), labels[without_fox].append("fox")
    found = light.review(KNOWN, labels)[:2]
    assert {row.index for row in found} == {with_dawn, without_fox}
    assert all(sorted(row.predicted_label) == labels_of(KNOWN[row.index]) for row in found)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([("a", "b"), {"c", "a"}, "a", [], None], [["a", "b"], ["a", "c"], ["a"], [], None]),
        (pandas.Series([np.array([1.0, 2]), [3], np.nan]), [[1, 2], [3], None]),
        (np.array([[1, 0, 1], [0, 0, 0]]), [[0, 2], []]),
        ([[0, 1], [1, 0], [0, 0]], [1, 0, None]),
        (pandas.DataFrame({"a": [1, 0], "b": [True, True]}), [["a", "b"], ["b"]]),
    ],
)
def test_labels_from_python(given, expected):
    assert repr(label_values(given)) == repr(expected)


def test_joined_labels_from_python_need_their_separator():
    labels = ["a|b", "a", "b", ""]
    with pytest.raises(FakesentError, match="label_separator"):
        label_values(labels)
    assert label_values(labels, "|") == [["a", "b"], ["a"], ["b"], None]
    assert label_values(labels, "none") == ["a|b", "a", "b", None]
    for wrong in [[["a"]]], [{"a": 1}], pandas.DataFrame({"a": ["x"], "b": ["y"]}):
        with pytest.raises(FakesentError, match="takes a label"):
            label_values(wrong)


def test_rows_keep_their_labels_through_the_split():
    given = {text: tuple(labels_of(text)) for text in KNOWN} | {"unlabelled": None}
    divided = divide([Example("train", "", text, labels=own) for text, own in given.items()], 0)
    texts, labelled = np.array(divided.training + divided.validation), is_labelled(divided.labels)
    assert texts[~labelled].tolist() == ["unlabelled"] and len(divided.validation) == 39
    expected = [[label in text for label in CLASSES] for text in texts[labelled]]
    assert truth_of(divided.labels[labelled], 3).tolist() == expected


def test_the_teachers_classifier_is_a_regression_for_each_label(monkeypatch):
    monkeypatch.setattr("fakesent_tf.teachers.unit_logistic._C_VALUES", [3.0])
    random = np.random.default_rng(0)
    vectors = random.normal(1, 0.5, (200, 4))
    truth = vectors[:, :3] + random.normal(size=(200, 3)) > [0, 1, 2]
    weights = tuned_logistic(vectors, truth, 3, vectors, truth)
    expected = [
        LogisticRegression(C=3).fit(vectors, x).predict_proba(vectors)[:, 1] for x in truth.T
    ]
    np.testing.assert_allclose(expit(vectors @ weights[:-1] + weights[-1]).T, expected, atol=0.005)


def test_calibration_and_thresholds_find_what_made_the_labels():
    random = np.random.default_rng(0)
    parts = stacked(random.normal(size=(2, 20_000, 2)), multilabel=True)
    probabilities = expit(parts @ [1.4, 0.3, -2])
    truth = random.random(probabilities.shape) < probabilities
    np.testing.assert_allclose(
        best_mix(parts, truth, Prior((1, 1), (1, 1))), [1.4, 0.3, -2], atol=0.07
    )
    # For true probabilities, the best threshold is half of the best F1 (Lipton et al., 2014).
    thresholds = best_thresholds(probabilities, truth)
    half = f1_score(truth, thresholds.apply(probabilities), average="micro") / 2
    np.testing.assert_allclose(thresholds.values, half, atol=0.03)
    assert not thresholds.at_least_one
