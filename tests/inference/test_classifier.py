"""What is done with a classifier's outputs, on a backend whose answers are known."""

import contextlib
import csv
import json
import re

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, strategies
from samples import write_lines
from scipy.special import expit, softmax

from fakesent_tf import FakesentError, Model
from fakesent_tf.classify import retired
from fakesent_tf.cli.main import execute
from fakesent_tf.core.settings import Config
from fakesent_tf.inference.backend import EMBED, Coverage, ModelInfo
from fakesent_tf.inference.retired_classifier import Spans, clauses
from fakesent_tf.inference.thresholds import Thresholds

CLASSES = "billing", "card", "parcel"
WEIGHTS = {
    "charged": [6, 0, 0],
    "twice": [1, 0, 0],
    "card": [0, 5, 0],
    "parcel": [0, 0, 9],
    "contract": [12, 0, 0],
}
ON_TOPIC = {"charged", "twice", "card", "parcel", "my", "i", "was", "lost", "where", "is"}
EMAIL = "Dear all,\nWhere is my parcel? Regards, Kim. No contract is made by this email."


class Keywords:
    """The logits are a sum over words, and the similarity is the share that are on topic."""

    def __init__(self, multilabel=False, calibrated=True):
        thresholds = Thresholds([0.5, 0.5, 0.999], False) if multilabel else None
        found = {  # As format 3 stored them.
            "spans": Spans([1, 2], 30, 0.1)._asdict(),
            "likenesses": np.linspace(0.6, 1.2, 200).tolist(),
            "label_thresholds": thresholds and thresholds._asdict(),
        }
        findings = json.loads(json.dumps(found)) if calibrated else {}
        self.info = ModelInfo(3, (EMBED, "predict"), (Config(),), (findings,), None, CLASSES)
        self.multilabel, self.calibrated = multilabel, calibrated

    def run(self, signature, texts):
        words = [re.findall(r"\w+", text.lower()) for text in texts]
        sums = [sum((np.array(WEIGHTS.get(x, 0)) for x in some), np.zeros(3)) for some in words]
        logits = np.reshape(sums, (-1, 3)) - 3
        outputs = {
            "embeddings": logits,
            "probabilities": expit(logits) if self.multilabel else softmax(logits, axis=1),
            "similarity": [sum(x in ON_TOPIC for x in some) / (len(some) or 1) for some in words],
        }
        if not self.calibrated:
            outputs = {"probabilities": softmax(logits, axis=1)}
        coverage = Coverage(np.zeros(len(texts), bool), np.zeros(len(texts)))
        return {name: np.float32(values) for name, values in outputs.items()}, coverage


@pytest.fixture
def predict(monkeypatch, tmp_path, capsys):
    """Runs the command on some lines, and gives what it printed or the rows that it wrote."""

    def run(lines, *flags, multilabel=False, output=None):
        model = contextlib.nullcontext(Model(Keywords(multilabel)))
        monkeypatch.setattr("fakesent_tf.cli.options.load_model", lambda _: model)
        flags = [*flags, f"--output={tmp_path / output}"] if output else flags
        source = write_lines(tmp_path / "in.csv", lines)
        assert execute(["predict", "--model=m", f"--input={source}", *flags]) == 0
        if not output:
            return capsys.readouterr().out.splitlines()
        with open(tmp_path / output, newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file) if output.endswith("csv") else map(json.loads, file))

    return run


def test_an_email_is_judged_by_its_request():
    model = Model(Keywords())
    assert Model(Keywords(calibrated=False)).predict([EMAIL]).tolist() == ["billing"]
    assert model.predict([EMAIL]).tolist() == ["parcel"]
    assert model.familiarity([EMAIL])[0] > 0.9
    short = ["Parcel, contract", "I was charged twice"]
    whole = Keywords().run("predict", short)[0]["probabilities"]
    np.testing.assert_allclose(model.predict_proba(short), whole, rtol=1e-5)


def test_spans_are_runs_of_clauses():
    assert Spans([2], 5).of("a, b. c\r\n\r\nd 1.5") == ["a, b.", "b. c", "c d 1.5"]
    assert clauses("你好。我的卡丢了，怎么办") == ["你好。", "我的卡丢了，", "怎么办"]


@pytest.mark.parametrize("multilabel", [False, True])
@given(
    strategies.lists(
        strategies.lists(
            strategies.sampled_from([*WEIGHTS, "my", "é", *" \n\r\t.,。\u2003", ". ", "? "]),
            max_size=30,
        ).map("".join),
        max_size=4,
    )
)
def test_a_saved_model_takes_the_same_steps(multilabel, texts):
    backend, texts = Keywords(multilabel), [*texts, EMAIL * 50 * (len(texts) == 3)]
    model, strings = Model(backend), tf.constant(texts, tf.string)

    def run(some):
        return backend.run("predict", [text.decode() for text in some.numpy()])[0]

    found = retired._served_predict(run, strings, backend.info)
    np.testing.assert_allclose(found["probabilities"], model.predict_proba(texts), atol=1e-4)
    shares = retired._served_familiarity(run, strings, backend.info)["familiarity"]
    np.testing.assert_allclose(shares, model.familiarity(texts), atol=1e-4)
    if multilabel:
        labels = [{x.decode() for x in row if x} for row in found["labels"].numpy()]
        assert labels == [*map(set, model.predict(texts))]


def test_familiarity_is_the_share_of_held_out_rows_below():
    texts = ["parcel", "my lost parcel moon", "moon", " "]
    # A logit 6 above the mean adds 0.18, so the likenesses are 1.18 and 0.93, among 0.6 to 1.2.
    np.testing.assert_allclose(Model(Keywords()).familiarity(texts), [0.967, 0.55, 0, 0], atol=0.01)


def test_abstaining_takes_either_cut():
    model, texts = Model(Keywords()), ["my parcel", "charged card", "moon moon parcel", ""]
    assert model.predict(texts, abstain=0.9).tolist() == ["parcel", None, None, None]
    assert model.predict(texts, abstain=(0.9, 0)).tolist() == ["parcel", None, "parcel", None]
    assert model.predict(texts, abstain=0).tolist() == ["parcel", "billing", None, None]
    for wrong in 70, (0.1, 0.2, 0.3), "high", True, float("nan"), ():
        with pytest.raises(FakesentError, match="from 0 to 1"):
            model.predict(texts, abstain=wrong)


def test_an_earlier_classifier_says_that_it_has_no_familiarity():
    model = Model(Keywords(calibrated=False))
    assert model.predict(["parcel", "moon"], abstain=(0.9, 0)).tolist() == ["parcel", None]
    for ask in model.familiarity, lambda texts: model.predict(texts, abstain=0.5):
        with pytest.raises(FakesentError, match="earlier release"):
            ask(["parcel"])


def test_each_label_has_its_own_threshold():
    model = Model(Keywords(multilabel=True))
    assert model.multilabel and not Model(Keywords()).multilabel
    texts = ["card charged", "parcel", "parcel parcel", ""]
    assert model.predict(texts) == [["billing", "card"], [], ["parcel"], []]
    assert model.predict([]) == [] and model.predict([""], abstain=0) == [None]
    always = Thresholds([0.5, 0.5], at_least_one=True).apply(np.array([[0.1, 0.2], [0.6, 0.9]]))
    assert always.tolist() == [[False, True], [True, True]]


def test_an_explanation_is_each_words_part_of_the_log_odds():
    [words] = Model(Keywords(multilabel=True)).explain(["Twice charged, TWICE"], top_k=2)
    assert [(word.text, word.start, word.end) for word in words] == [
        ("charged", 6, 13),
        ("Twice", 0, 5),
    ]
    np.testing.assert_allclose([word.score for word in words], [6, 2], atol=1e-3)
    model = Model(Keywords(calibrated=False))
    filler = [f"w{number}" for number in range(500)]
    long = " ".join([*filler[:400], "parcel", *filler[400:], "card", "parcel"])
    words, none = model.explain([long, ""])
    assert (words[0].text, words[-1].text, none) == ("parcel", "card", [])
    assert words[0].score == pytest.approx(18, abs=0.01) and words[-1].score < -4


def test_a_table_comes_back_with_its_results(predict):
    lines = ["id,text", '007,"""My"" parcel"', "008,", "009,moon moon card", "010,charged card"]
    rows = predict(lines, "--abstain=0.5", "--top_k=2", "--explain", output="out.csv")
    assert [row["id"] for row in rows] == ["007", "008", "009", "010"]
    assert list(rows[0])[:5] == ["id", "text", "predicted_label", "probability", "familiarity"]
    assert [row["predicted_label"] for row in rows] == ["parcel", "", "", "billing"]
    assert [row["top_label_1"] for row in rows] == ["parcel", "", "card", "billing"]
    assert [row.pop("abstained") for row in rows] == ["", "blank", "unfamiliar", ""]
    assert rows[0]["text"] == '"My" parcel' and set(rows[1].values()) == {"008", ""}
    assert rows[3]["top_label_2"] == "card"
    assert float(rows[3]["top_probability_2"]) == pytest.approx(softmax([6, 5, 0])[1])
    assert rows[3]["explanation"] == "charged (+6.0), card (-4.3)"


def test_several_labels_are_lists_in_a_table_and_joined_when_printed(predict):
    lines = ["id,text", "1,card charged", "2,moon", "3,"]
    rows = predict(lines, multilabel=True, output="out.jsonl")
    assert [row["predicted_label"] for row in rows] == [["billing", "card"], [], None]
    np.testing.assert_allclose(rows[0]["probability"], expit([3, 2]), atol=1e-6)
    printed = predict(lines, multilabel=True)
    assert printed == ["billing|card\t0.952574|0.880797\tcard charged", "\t\tmoon", "\t\t"]
    assert predict(lines[::3]) == ["\t\t"]
    assert predict(lines[:2], "--abstain=0.9") == ["\t0.729736\tunsure\tcard charged"]
    assert predict(lines[:2], "--top_k=2") == ["billing\t0.729736\tcard\t0.268455\tcard charged"]
