"""A classifier that learns from another model's answers."""

import json

import numpy as np
import pytest
from samples import TINY, sentences, write_lines
from tiny_teachers import write_bert

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.classify import report
from fakesent_tf.classify.answers import ask
from fakesent_tf.classify.examples import _correct
from fakesent_tf.classify.split import UNLABELLED, divide_for_teacher
from fakesent_tf.exporting.model_card import _teacher
from fakesent_tf.tables.labels import Example
from fakesent_tf.teachers.classifiers import find_classifier

pytestmark = pytest.mark.usefixtures("eager", "no_export")

KNOWN = list(dict.fromkeys(sentences(300)))
NEW = [text for text in dict.fromkeys(sentences(80, seed=7)) if text not in KNOWN]
# With its own word pieces, a run needs no default teacher.
SETTINGS = TINY | {"subwords": 100, "max_steps": 150, "learning_rate": 0.03}


def label_of(text):
    return "early" if "dawn" in text else "late"


def test_a_function_is_asked_once_a_row_and_its_student_can_teach(tmp_path):
    asked, fails = [], [True]

    def teacher(texts):
        if len(asked) > 100 and fails and fails.pop():
            raise ConnectionError("rate limit")
        asked.extend(texts)
        return ["Unsure" if text == KNOWN[5] else f" {label_of(text).title()}." for text in texts]

    run = {"sentences": KNOWN + KNOWN[:20], "teacher": teacher, "classes": ["early", "late"]}
    with pytest.raises(FakesentError, match="rate limit.*kept"):
        fakesent_tf.train(**run, **SETTINGS, run_dir=tmp_path / "run")
    model = fakesent_tf.train(**run, **SETTINGS, run_dir=tmp_path / "run")
    assert sorted(asked) == sorted(KNOWN)
    assert model.predict(NEW).tolist() == [*map(label_of, NEW)]
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    for lines in report.scores(metrics), _teacher("teacher", metrics["labelled_by"]):
        assert "model-labelled" in "".join(lines) and "is not accuracy" in "".join(lines)

    texts = write_lines(tmp_path / "texts.txt", KNOWN)
    taught = {"corpus": texts, "teacher": tmp_path / "run", "run_dir": tmp_path / "second"}
    with pytest.raises(FakesentError, match="--objective=classify"):
        fakesent_tf.train(objective="distill", **taught)
    second = fakesent_tf.train(objective="classify", **taught, **SETTINGS)
    assert second.predict(NEW).tolist() == [*map(label_of, NEW)]

    quiet = {"sentences": [f"Quietly, {text}" for text in NEW[:40]] + NEW[40:42], "max_steps": 2}
    quiet["labels"] = ["quiet"] * 40 + [*map(label_of, NEW[40:42])]
    for name in "run", "second":  # Neither teacher is needed to add a class.
        folder = tmp_path / f"after-{name}"
        continued = fakesent_tf.train(**quiet, init_from=tmp_path / name, run_dir=folder)
        assert continued.classes == ["early", "late", "quiet"]
        assert json.loads((folder / "metrics.json").read_text())["labelled_by"]["validation"]


def test_true_labels_validate_a_hugging_face_classifiers_student(tmp_path):
    write_bert(tmp_path / "bert", ["EARLY", "LATE"])
    labels = [label_of(text) if row < 200 else None for row, text in enumerate(KNOWN)]
    model = fakesent_tf.train(
        sentences=KNOWN,
        labels=labels,
        teacher=tmp_path / "bert",
        run_dir=tmp_path / "run",
        **SETTINGS,
    )
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert model.classes == ["EARLY", "LATE"] and metrics["validation_rows"] == 100
    assert metrics["labelled_by"] == {"teacher": "bert", "validation": False}
    held = (tmp_path / "run/heldout.txt").read_text().splitlines()
    answers = find_classifier(str(tmp_path / "bert")).load()(held).argmax(axis=1)
    accuracy = 100 * np.mean(answers == [label_of(text) == "late" for text in held])
    assert metrics["comparison"]["teacher"]["accuracy"] == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        *[("b", 1), (" B.", 1), (np.str_("a"), 0), (7, 2), (7.0, 2), ([0.1, 0.7, 0.2], 1)],
        *[({"a": 0.2, "7": 0.8}, 2), ("ab", -1), (None, -1), ([0.5, 0.5], -1), ([np.nan] * 3, -1)],
    ],
)
def test_what_counts_as_an_answer(answer, expected, tmp_path):
    def teacher(texts):
        return [answer if text == "0" else "a" for text in texts]

    texts = [*map(str, range(10))]
    assert ask(teacher, ["a", "b", 7], texts, tmp_path / "answers").tolist() == [expected] + [0] * 9


def test_many_answers_that_are_no_class_stop_the_run_and_are_asked_again(tmp_path):
    path, asked = tmp_path / "answers", []

    def teacher(texts):
        asked.extend(texts)
        return [label_of(text) if len(text) % 2 else "I think" for text in texts]

    with pytest.raises(FakesentError, match="none of the classes.*I think"):
        ask(teacher, ["early", "late"], KNOWN, path)
    valid = {text for text in asked if len(text) % 2}
    assert len(asked) == 64
    path.write_text(path.read_text() + '{"text": "cut sh')
    asked.clear()
    labels = ask(
        lambda texts: asked.extend(texts) or [*map(label_of, texts)], ["early", "late"], KNOWN, path
    )
    assert set(asked) == set(KNOWN) - valid and UNLABELLED not in labels


def test_a_label_that_the_teacher_lacks_is_refused():
    with pytest.raises(FakesentError, match="'neutral' is none of the teacher's classes"):
        divide_for_teacher([Example("train", "neutral", "So so.")], 0, [], ["NO", "YES"], False)


def test_true_labels_outrank_the_teacher():
    one, several = np.array([[3.0, -1, -2]] * 3), np.array([[3.0, -1, -2]] * 2)
    _correct(one, np.array([2, 0])), _correct(several, np.array([[1, -2]]))
    assert one.tolist() == [[-2, -1, 3], [3, -1, -2], [3, -1, -2]]
    assert several.tolist() == [[-3, 1, -2], [3, -1, -2]]
