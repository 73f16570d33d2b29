"""--pairs, as users save it."""

import numpy as np
import pytest
from samples import write_lines

from fakesent_tf import FakesentError
from fakesent_tf.tables.questions import questions_of, read_questions

WHY, HOW = "Why is it red?", "How do I log in?"


@pytest.mark.parametrize(
    ("name", "lines", "by_id"),
    [
        ("a.csv", ["question,answer", f"{WHY},a1", "", f"{HOW},b2", f"{HOW},b2"], False),
        ("a.csv", ["id;Answer;Query", f"1;a1;{WHY}", f"2;b2;{HOW}"], False),
        ("a.csv", ["Doc ID,question", f"a1,{WHY}", f"b2,{HOW}"], True),
        ("a.csv", ["query,id,relevant", f"{WHY},a1,1", f"{WHY},b2,0", f"{HOW},b2,2"], True),
        ("a.txt", ["page\tquestion", f"a1\t{WHY}", f"b2\t{HOW}"], False),
        (
            "a.jsonl",
            [f'{{"query": "{WHY}", "id": ["a1"]}}', f'{{"query": "{HOW}", "id": "b2"}}'],
            True,
        ),
    ],
)
def test_a_table_gives_its_pairs(name, lines, by_id, tmp_path):
    questions = read_questions(write_lines(tmp_path / name, lines))
    assert (questions.pairs, questions.by_id) == ([(WHY, "a1"), (HOW, "b2")], by_id)


def test_a_list_of_ids_gives_a_pair_each_and_half_a_pair_is_reported(tmp_path, capsys):
    rows = ['{"query": "Why?", "id": [4, 5]}', '{"query": "How?"}', '{"query": " ", "id": 6}']
    questions = read_questions(write_lines(tmp_path / "a.jsonl", rows))
    assert questions.pairs == [("Why?", "4"), ("Why?", "5")]
    assert "left out 2 pair(s) with no question or no answer" in capsys.readouterr().err


def test_judgements_take_their_texts_from_the_queries_beside_or_above_them(tmp_path, capsys):
    (tmp_path / "qrels").mkdir()
    rows = ["query-id\tcorpus-id\tscore", "q1\ta1\t1", "q1\tb2\t0", "q2\tb2\t2"]
    paths = [write_lines(tmp_path / name, rows) for name in ("qrels/train.tsv", "test.tsv")]
    with pytest.raises(FakesentError, match="Put queries.jsonl beside it"):
        read_questions(paths[0])
    queries = [f'{{"_id": "q1", "text": "{WHY}"}}', f'{{"_id": "q2", "text": "{HOW}"}}']
    write_lines(tmp_path / "queries.jsonl", queries)
    for path in tmp_path, *paths:
        assert read_questions(path)[1:] == ([(WHY, "a1"), (HOW, "b2")], True)
        assert ("is for testing" in capsys.readouterr().err) == (path.name == "test.tsv")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["question", WHY, HOW], "has the columns question. It needs a header"),
        (["id,question,solution", f"1,{WHY},It is hot."], "has the columns id, question, solution"),
        (["question,answer", f"{WHY},", f"{HOW},"], "has no question with an answer"),
        ([f"{WHY},a1", f"{HOW},b2"], "It needs a header"),
        ([], "has no rows"),
    ],
)
def test_a_table_with_no_clear_pairs_is_refused(lines, message, tmp_path):
    with pytest.raises(FakesentError, match=message):
        read_questions(write_lines(tmp_path / "a.csv", lines))


def test_pythons_pairs_are_checked():
    assert questions_of(zip([WHY], np.array([3]), strict=True))[1:] == ([(WHY, "3")], True)
    for pairs in ["ab"], [(WHY, None)], [(WHY, "a", "b")], {WHY: "a1"}, 7:
        with pytest.raises(FakesentError, match=r"\(query, document\) pairs.* But pairs\[0\] is"):
            questions_of(pairs)
