"""A file of marked words as a task."""

import json
import math
import re
import shutil
import sys

import numpy as np
import pytest
from eval_samples import BagModel, bag, write
from samples import sentences
from sklearn.metrics import average_precision_score, roc_auc_score

from fakesent_tf import FakesentError, Word, evaluate
from fakesent_tf.eval import format_results
from fakesent_tf.eval.baselines.word_counts import Bigrams
from fakesent_tf.eval.scoring import wrong_words
from fakesent_tf.tables.marked_words import MarkedSentence, is_marked_words, read_marked_words

LINES = ['"\tc', "He\tc", "go\ti", ",\tc", '"\tc', "", "I\tc", "did\tc", "n't\ti", ""]


class Checker(BagModel):
    """Scores each word by a table. A clitic is part of its word, and a comma is no word."""

    def __init__(self, table, run_dirs=()):
        super().__init__(run_dirs)
        self.table = table

    def score_words(self, texts):
        found = (re.finditer(r"\w+( n't)?", text) for text in texts)
        return [[Word(*x.span(), x[0], self.table.get(x[0], 1)) for x in row] for row in found]

    def score(self, texts):
        return [np.mean([word.score for word in row]) for row in self.score_words(texts)]


@pytest.fixture
def marks(tmp_path):
    """Every other sentence has an unknown word, or a known one out of its place."""
    lines = []
    for number, text in enumerate(sentences(40, seed=1)):
        rows = [f"{token}\tc" for token in text.replace(".", " .").split()]
        if number % 2:
            rows[2] = "zebra\ti" if number % 4 == 1 else "boats\ti"
        lines += [*rows, ""]
    return write(tmp_path / "marks.tsv", lines)


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (LINES, {}),
        (["token\tlabel", *LINES[:-1]], {"end": "\r\n", "encoding": "utf-16"}),
        ([line.replace("\t", " ") for line in LINES], {}),
        (["A title", "", *(line.replace("\t", ";") + ";" for line in LINES)], {}),
        (['"""",c', "He,c", "go,I", '",",c', '"""",c', ",", ",", "I,c", "did,c", "n't,i"], {}),
    ],
)
def test_marked_words_are_read_as_people_save_them(lines, options, tmp_path):
    path = write(tmp_path / "marks.txt", lines, **options)
    assert is_marked_words(path)
    assert read_marked_words(path) == [
        (['"', "He", "go", ",", '"'], [False, False, True, False, False]),
        (["I", "did", "n't"], [False, False, True]),
    ]


def test_other_marks_are_refused_and_a_table_of_such_classes_stays_a_table(tmp_path):
    with pytest.raises(FakesentError, match="line 11: 'Yes.*NA' is no marked token"):
        evaluate(bag, write(tmp_path / "a.tsv", [*LINES, "Yes\tNA"]))
    with pytest.raises(FakesentError, match="line 1: .* is no marked token"):
        evaluate(bag, write(tmp_path / "a.tsv", [x and f"7\t{x}" for x in LINES]))
    with pytest.raises(FakesentError, match="both right and wrong words"):
        evaluate(bag, write(tmp_path / "b.tsv", ["a\tc", "b\tc", "", "d\tc"]))
    assert not is_marked_words(write(tmp_path / "c.csv", ["text,label", "owl,c", "fox,i", ""]))


def test_the_measures_are_scikit_learns_with_ties_and_tokens_that_are_not_words():
    random = np.random.default_rng(0)
    table = {word: random.integers(4) / 4 for word in "abcdefgh"} | {"did n't": 0.1}
    marked, scores = [], []
    for _ in range(100):
        words = random.choice([*"abcdefgh"], 4).tolist()
        marked.append(MarkedSentence([*words, ",", "did", "n't"], list(random.random(7) < 0.1)))
        scores.append([*map(table.get, words), 2, 0.1, 0.1])
    checker = Checker(table)
    result, wrong = wrong_words.score(marked, checker), np.array([row.wrong for row in marked])
    precision = average_precision_score(wrong.ravel(), -np.ravel(scores))
    wholes = checker.score([row.text for row in marked])
    assert {name: result[name] for name in result["intervals"]} == pytest.approx(
        {
            "average_precision": 100 * precision,
            "times_chance": precision / wrong.mean(),
            "sentence_auroc": 100 * roc_auc_score(wrong.any(axis=1), np.negative(wholes)),
            "worst_word_auroc": 100 * roc_auc_score(wrong.any(axis=1), -np.min(scores, axis=1)),
        }
    )
    assert (result["chance"], result["unscored_tokens"]) == (100 * wrong.mean(), 100)


def test_the_bigram_models_scores_follow_absolute_discounting():
    words = Bigrams([["a", "b"], ["a", "c"], ["a", "b"]]).score_words(["A b x"])[0]
    start_a = (3 - 0.75) / 3 / (4 / 9) + 0.75 / 3
    a_b, b_x = (2 - 0.75) / 3 / (3 / 9) + 0.75 * 2 / 3, 0.75 / 2
    expected = [math.log(start_a * a_b), math.log(a_b * b_x), math.log(b_x) - 20]
    assert [word.score for word in words] == pytest.approx(expected)


def test_baselines_count_the_runs_corpus(drop_run, marks, tmp_path):
    model = Checker({"zebra": 0.1}, [drop_run])
    results = evaluate(model, marks, output=tmp_path)
    result = results[str(marks)]
    chance, frequency, ngrams = result["controls"].values()
    assert chance["average_precision"] == pytest.approx(result["chance"])
    assert (chance["times_chance"], chance["sentence_auroc"]) == pytest.approx((1, 50))
    assert 50 < frequency["average_precision"] < 60 and ngrams["average_precision"] > 70
    assert ngrams["differences"]["average_precision"]["interval"][1] < 0
    assert json.loads((tmp_path / "results.json").read_text()) == results
    for report in format_results(results), (tmp_path / "report.html").read_text():
        assert f"{result['times_chance']:.2f} [" in report and "n-gram model" in report


def test_what_a_column_lacks_is_said(drop_run, drop_model, marks, tmp_path, capsys, monkeypatch):
    def columns(run_dirs, **options):
        result = evaluate(Checker({}, run_dirs), marks, **options)[str(marks)]
        return [*result["controls"]], capsys.readouterr().err

    record = json.loads((drop_run / "config.json").read_text())
    record["settings"]["corpus"] = [str(tmp_path / "corpus.txt")]
    write(tmp_path / "config.json", [json.dumps(record)])
    names, said = columns([tmp_path], compare={"old": drop_model})
    assert names == ["chance"] and "can't be found" in said and "--heldout" in said
    assert re.search("old has no column .* no scores for words", said)
    shutil.copy(marks, tmp_path / "corpus.txt")
    assert "has changed since training" in columns([tmp_path])[1]
    names, said = columns([], heldout=sentences(40, seed=1)[::2])
    assert names == ["chance"] and "text other than the marked sentences" in said
    monkeypatch.setitem(sys.modules, "nltk", None)
    names, said = columns([], heldout=sentences(9))
    assert names == ["chance", "word frequency"] and "pip install nltk" in said
    assert "no effect" not in said
    for encoder, message in (drop_model, "no scores for words"), (bag, "gives only vectors"):
        with pytest.raises(FakesentError, match=message):
            evaluate(encoder, marks)
