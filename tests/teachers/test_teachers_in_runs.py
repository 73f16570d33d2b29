"""What a run does when its teacher can't be fetched, or isn't the one that it began with."""

import mock_hub
import numpy as np
import pytest
from samples import TINY, sentences
from tiny_teachers import DIM, bag_teacher

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.distill.teacher_vectors import COLUMN, check_same_teacher
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.training.data import columns

pytestmark = pytest.mark.usefixtures("eager", "no_export")

ENGLISH = sentences(120)
OTHER = [text[::-1] for text in ENGLISH]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with mock_hub.serving(monkeypatch, tmp_path) as hub:
        hub.refusal = ".", 429, ""
        yield hub


@pytest.fixture
def settings(tmp_path):
    return TINY | {
        "objective": "distill",
        "word_scores": False,
        "max_steps": 0,
        "run_dir": tmp_path / "run",
    }


@pytest.mark.parametrize(
    "changes",
    [
        {"sentences": ENGLISH},
        {"sentences": ENGLISH, "objective": "classify", "labels": ["a", "b"] * 60},
        {"sentences": OTHER, "teacher": "someone/multilingual"},
    ],
)
def test_a_run_that_needs_its_teacher_stops_and_keeps_no_choice(hub, settings, changes):
    remedy = "" if "teacher" in changes else "--teacher=corpus"
    with pytest.raises(FakesentError, match=f"HTTP 429.* Wait .*{remedy}"):
        fakesent_tf.train(**settings | changes)
    assert not settings["run_dir"].exists()


def test_other_text_goes_on_without_the_hub(hub, settings, capsys):
    fakesent_tf.train(sentences=OTHER, **settings)
    assert "So this run has --teacher=corpus" in capsys.readouterr().err


def test_the_corpus_teacher_never_asks_the_hub(hub, settings):
    fakesent_tf.train(sentences=ENGLISH, teacher="corpus", **settings)
    assert not hub.requests


def test_teachers_with_narrow_cosines_are_told_apart(tmp_path):
    def narrow(shift):
        return Teacher("narrow", lambda texts: 20 + np.roll(bag_teacher(texts), shift, axis=1))

    first, other = narrow(0), narrow(DIM // 2)
    assert (first(ENGLISH) * other(ENGLISH)).sum(axis=1).mean() > 0.9
    part = columns.Part("validation", 64, lambda rows: [ENGLISH[row] for row in rows], 1)
    columns.fill(tmp_path, columns.ColumnIndex(), [part], {COLUMN: first}, np.inf)
    check_same_teacher(narrow(0), tmp_path, part)
    with pytest.raises(FakesentError, match="doesn't give the vectors that this run began with"):
        check_same_teacher(other, tmp_path, part)
