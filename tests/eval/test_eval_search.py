"""A folder in BEIR's layout as a task."""

import gzip
import json
import math
from collections import Counter

import numpy as np
import pytest
from eval_samples import bag, write
from samples import sentences
from tiny_teachers import bag_teacher

from fakesent_tf import Index, evaluate, export, load
from fakesent_tf.core.errors import FakesentError, InputError
from fakesent_tf.eval import format_results
from fakesent_tf.eval.scoring.search import Bm25
from fakesent_tf.eval.tasks.collection import read_collection
from fakesent_tf.eval.validation import validation_scorer
from fakesent_tf.search.measures import ndcg, recall
from fakesent_tf.tables import beir
from fakesent_tf.teachers.teacher import Teacher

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
    (folder / "corpus.jsonl").rename(folder / "corpus.jsonl.bak")
    write(folder / "corpus.txt", ["Saved for training."])
    rows = "_id,title,text\n007,Owls,An owl hunts at night.\n7,,A fox hunts at dawn.\n"
    (folder / "corpus.csv.gz").write_bytes(gzip.compress(rows.encode()))
    write(folder / "qrels/valid.jsonl", ['{"score": 1.0, "corpus-id": 7, "query-id": "b"}'])
    assert [each[:3] for each in read_collection(folder, "auto").documents] == [
        ("007", "Owls", "An owl hunts at night."),
        ("7", "", "A fox hunts at dawn."),
    ]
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


def write_collection(folder, documents, queries, **splits):
    """A split is a list of a query's id, a document's id and a grade."""
    write_records(folder / "corpus.jsonl", documents)
    write_records(folder / "queries.jsonl", queries)
    for name, rows in splits.items():
        write(folder / f"qrels/{name}.tsv", [HEADER, *("\t".join(map(str, row)) for row in rows)])
    return folder


def test_grades_count_and_a_query_does_not_find_itself(tmp_path, capsys):
    documents = {"q": "a b c", "near": "a b c d", "far": "a e", "blank": " ", "r": "x y"}
    test = [("q", "near", 1), ("q", "far", 3), ("r", "r", 1), ("r", "blank", 1)]
    write_collection(tmp_path, documents, {"q": "a b c", "r": "x y"}, test=test)
    (result,) = evaluate(bag, tmp_path, controls=False).values()
    second = 1 / math.log2(3)
    expected = (1 + 3 * second) / (3 + second), 1 / (1 + second)  # "r" is its own answer.
    assert result["ndcg_at_10"] == pytest.approx(100 * np.mean(expected))
    assert (result["recall_at_10"], result["test_examples"], result["controls"]) == (75, 2, {})
    assert "1 of the 4 relevant documents, such as 'blank'" in capsys.readouterr().err


def test_a_search_that_cannot_be_scored_is_refused_and_its_files_are_spared(folder):
    with pytest.raises(FakesentError, match="its own column 'BM25'"):
        evaluate(bag, folder, compare={"BM25": bag})
    with pytest.raises(FakesentError, match="runs only in `fakesent eval`"):
        validation_scorer([str(folder)], None)
    (folder / "queries.jsonl").rename(folder / "queries.json")
    with pytest.raises(FakesentError, match="input|reads"):
        evaluate(bag, folder, output=folder / "queries.html")
    write(folder / "corpus.jsonl", [f'{{"_id": "007", "text": "{x} owl"}}' for x in ("An", "No")])
    with pytest.raises(InputError, match="the id '007' twice"):
        evaluate(bag, folder)
    write_records(folder / "corpus.jsonl", {"7": "A spreadsheet dropped the zeros."})
    with pytest.raises(InputError, match="Spell the ids"):
        evaluate(bag, folder)
    (folder / "qrels/test.tsv").rename(folder / "qrels/dev.tsv")
    with pytest.raises(InputError, match="no qrels/test.tsv"):
        evaluate(bag, folder)
    (folder / "qrels").rename(folder / "judgements")
    assert beir.is_beir(folder)
    write(folder / "test.csv", ["text,label"])
    assert not beir.is_beir(folder)


def test_bm25_follows_its_formula_on_stems():
    documents = ["The owls hunt the owl.", "A fox hunts by the river and the hill.", "The boat."]
    stems = ["the owl hunt the owl", "a fox hunt by the river and the hill", "the boat"]
    counts, expected = [Counter(text.split()) for text in stems], np.zeros(3)
    for term in "owl", "hunt":
        holders = sum(term in each for each in counts)
        for row, each in enumerate(counts):
            share = each[term] / (each[term] + 0.9 * (0.6 + 0.4 * each.total() / (16 / 3)))
            expected[row] += math.log(1 + (3 - holders + 0.5) / (holders + 0.5)) * share
    scores = Bm25(documents).scorer(0.9, 0.4)(["The hunting owl", "zebra"])
    np.testing.assert_allclose(scores, [expected, [0, 0, 0]], rtol=1e-6)


def test_dev_queries_tune_bm25_and_test_queries_do_not(tmp_path):
    """The long document wins only if length counts for little."""
    documents = {"short": "owl x", "long": "owl owl " + "y " * 6, "other": "z z z z z"}
    queries = dict.fromkeys("ab", "owl")
    write_collection(tmp_path, documents, queries, test=[("a", "long", 1)])
    untuned = evaluate(bag, tmp_path)[str(tmp_path)]["controls"]["BM25"]
    assert (untuned["b"], untuned["ndcg_at_10"]) == (0.75, pytest.approx(100 / math.log2(3)))
    write_collection(tmp_path, documents, queries, dev=[("b", "long", 1)])
    tuned = evaluate(bag, tmp_path)[str(tmp_path)]["controls"]["BM25"]
    assert (tuned["b"], tuned["ndcg_at_10"]) == (0.4, 100)


def test_a_model_ranks_as_its_index_does_beside_its_rivals(drop_model, tmp_path, monkeypatch):
    documents = {f"d{n}": text for n, text in enumerate(dict.fromkeys(sentences(60)))}
    queries = {f"q{name}": " ".join(text.split()[1:4]) for name, text in documents.items()}
    rows = [(name, name[1:], 1) for name in queries]
    folder = write_collection(tmp_path / "<b>", documents, queries, dev=rows[:20], test=rows[20:])
    encoded = []
    teacher = Teacher(
        "t",
        lambda texts: bag_teacher(encoded.extend(texts) or texts),
        files=[write(tmp_path / "weights", [])],
    )
    monkeypatch.setattr("fakesent_tf.eval.contenders._teacher", lambda _: teacher)
    export(drop_model, tmp_path / "light", format="light")
    model = load(tmp_path / "light")
    results = evaluate(model, folder, output=tmp_path / "out")
    result = results[str(folder)]
    assert [*result["controls"]] == ["vectors alone", "BM25", "teacher", "teacher + BM25"]

    def mean_ndcg(search):
        found = [ndcg(search(queries[name]), {answer: 1}) for name, answer, _ in rows[20:]]
        return pytest.approx(100 * np.mean(found), abs=1e-6)

    ids, texts = [*documents], [*documents.values()]
    index = Index.build(model, texts, ids, judged=[(queries[q], d) for q, d, _ in rows[:20]])
    assert result["ndcg_at_10"] == mean_ndcg(lambda text: [x.id for x in index.search(text, 10)])
    vectors = np.float32(teacher(texts))
    assert result["controls"]["teacher"]["ndcg_at_10"] == mean_ndcg(
        lambda text: [ids[row] for row in np.argsort(-vectors @ teacher([text])[0])]
    )
    alone = result["controls"]["vectors alone"]
    assert alone["differences"]["ndcg_at_10"]["interval"][0] > 0

    page = (tmp_path / "out/report.html").read_text()
    note = f"Keywords make {result['keyword_weight']:.0%} of a score, as chosen on 20 dev queries"
    assert note in page and note in format_results(results)
    assert "recall_at_100" in page and "<b>" not in page and "twin" not in page
    encoded.clear()
    assert evaluate(model, folder) == json.loads((tmp_path / "out/results.json").read_text())
    assert not {*encoded} & {*texts}  # The teacher's vectors were kept.
