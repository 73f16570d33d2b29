"""A folder in BEIR's layout as a task."""

import gzip
import json

import pytest
from eval_samples import write

from fakesent_tf.readers import beir
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.ranking import ndcg, recall

HEADER = "query-id\tcorpus-id\tscore"


def write_records(path, texts):
    return write(path, [json.dumps({"_id": name, "text": text}) for name, text in texts.items()])


@pytest.fixture
def folder(tmp_path):
    write_records(tmp_path / "corpus.jsonl", {"007": "An owl.", "7": "A fox."})
    write_records(tmp_path / "queries.jsonl", {"a": "bird", "b": "unjudged"})
    write(tmp_path / "qrels/test.tsv", [HEADER, "a\t007\t2", "a\t7\t0"])
    return tmp_path


def test_the_measures_give_what_trec_eval_gave():
    ranked, grades = list("bexac"), {"a": 3, "b": 1, "c": 0, "d": 2, "e": -1}
    assert [ndcg(ranked, grades, k) for k in (3, 10)] == pytest.approx([0.2100020, 0.4813308])
    assert [recall(ranked, grades, k) for k in (3, 10)] == [1 / 3, 2 / 3]
    assert ndcg(ranked, {"b": 0}) == recall(ranked, {"b": 0}, 10) == 0


def test_a_folder_is_read_in_any_format(folder):
    (folder / "corpus.jsonl").unlink()
    rows = "_id,title,text\n007,Owls,An owl hunts at night.\n7,,A fox hunts at dawn.\n"
    (folder / "corpus.csv.gz").write_bytes(gzip.compress(rows.encode()))
    write(folder / "qrels/valid.jsonl", ['{"score": 1.0, "corpus-id": 7, "query-id": "b"}'])
    assert beir.read_corpus(folder) == {
        "007": "Owls\n\nAn owl hunts at night.",
        "7": "A fox hunts at dawn.",
    }
    assert beir.read_split(folder, "test") == [("a", "bird", {"007": 2, "7": 0})]
    assert beir.read_split(folder, "dev") == [("b", "unjudged", {"7": 1})]
    assert beir.read_split(folder, "train") == []


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("qrels/test.tsv", ["a\t007\t1", "a\t7\t1"], "no column 'query-id'"),
        ("qrels/test.tsv", [HEADER, "a\t7\t1", "a\t007\tyes"], "line 3: a judgement needs"),
        ("qrels/test.tsv", [HEADER, "c\t7\t1"], "no text for the query 'c'"),
        ("qrels/test.tsv", [HEADER, "a\t7\t1", "a\t7\t2"], "line 3: .* another grade"),
        ("qrels/test.csv", [HEADER], r"both test\.csv and test\.tsv"),
        ("queries.jsonl", [f'{{"_id": "a", "text": "{x}"}}' for x in "xy"], "line 2: .* id 'a'"),
    ],
)
def test_what_is_unclear_in_a_folder_is_named(folder, name, lines, message):
    write(folder / name, lines)
    with pytest.raises(InputError, match=message):
        beir.read_split(folder, "test")
