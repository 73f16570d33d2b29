"""Tables with any number of labels a text, and texts in several columns."""

import json

import numpy as np
import pandas
import pyarrow.parquet
import pytest

from fakesent_tf import FakesentError
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.labels import (
    Columns,
    Example,
    check_classes,
    read_examples,
    with_one_spelling,
)
from fakesent_tf.tables.reading import read_corpus, read_rows
from fakesent_tf.tables.records import read_table

CLASSES = ["bus", "ferry", "tram"]
LABELS = [("bus",), ("bus", "ferry"), (), None, ("ferry", "tram"), ("tram",), ("ferry",)]
TEXTS = [f"Note {n} is about a trip." for n in range(len(LABELS))]


def saved(path, cells, **more):
    texts = [f"Note {n} is about a trip." for n in range(len(cells))]
    frame = pandas.DataFrame({"text": texts, "label": pandas.Series(cells, dtype=object), **more})
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_json(path, orient="records", lines=True)
    return path


def examples(path, gaps=True, **columns):
    return list(read_examples(read_table(path), Columns(**columns), gaps=gaps))


def labels(path, **columns):
    return [row.labels for row in examples(path, **columns)]


def each(form):
    return [None if row is None else form(row) for row in LABELS]


FORMS = {
    "lists.jsonl": list,
    "choices.jsonl": lambda row: row[0] if len(row) == 1 else {"choices": row},
    "lists.csv": list,
    "tuples.csv": tuple,
    "arrays.csv": np.array,
    "scalars.csv": lambda row: list(np.array(row)),
    "json.csv": json.dumps,
    "choices.csv": lambda row: row[0] if len(row) == 1 else json.dumps({"choices": row}),
}


@pytest.mark.parametrize("name", FORMS)
def test_lists_need_no_flag(tmp_path, name):
    rows = examples(saved(tmp_path / name, each(FORMS[name])))
    assert rows == [
        Example("train", "", t, None, own) for t, own in zip(TEXTS, LABELS, strict=True)
    ]


@pytest.mark.parametrize("write", [repr, json.dumps, lambda row: str(np.array(row))])
def test_a_written_list_keeps_odd_labels(tmp_path, write):
    odd = ["it's", 'a "b", c', "x\\/y", "é😀", "[1]"]
    assert labels(saved(tmp_path / "a.csv", [write(odd)] * 3)) == [tuple(odd)] * 3


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_lists_of_0_and_1_number_the_classes(tmp_path, name):
    path = saved(tmp_path / name, each(lambda row: [int(c in row) for c in CLASSES]))
    assert labels(path) == each(lambda row: tuple(str(CLASSES.index(c)) for c in row))
    assert labels(saved(path, [[0], [0, 1], [1]])) == [("0",), ("0", "1"), ("1",)]


def test_lists_of_class_numbers_get_their_names(tmp_path):
    features = {"tags": {"_type": "List", "feature": {"_type": "ClassLabel", "names": CLASSES}}}
    notes = {"huggingface": json.dumps({"info": {"features": features}})}
    columns = {"text": TEXTS, "tags": each(lambda row: [*map(CLASSES.index, row)])}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=notes), tmp_path / "a.parquet")
    assert labels(tmp_path / "a.parquet") == LABELS


def test_columns_of_0_and_1(tmp_path):
    flags = {name: each(lambda row, name=name: int(name in row)) for name in CLASSES}
    pandas.DataFrame({"text": TEXTS, **flags}).to_csv(tmp_path / "a.csv")
    assert labels(tmp_path / "a.csv") == LABELS
    two = each(lambda row: tuple(name for name in row if name != "tram"))
    assert labels(tmp_path / "a.csv", label="bus, ferry") == two


def test_columns_that_each_hold_a_label(tmp_path):
    path = saved(tmp_path / "a.csv", ["bus", "bus", None], second=["tram", None, None])
    assert labels(path, label="label,second") == [("bus", "tram"), ("bus",), None]


@pytest.mark.parametrize("gap", [" ", "\t"])
def test_fasttext_lines(tmp_path, gap):
    lines = f"__label__a{gap}One.\n__label__a __label__b{gap}Two.\nThree.\n"
    (tmp_path / "a.txt").write_text(lines)
    found = [(row.text, row.labels) for row in examples(tmp_path / "a.txt")]
    assert found == [("One.", ("a",)), ("Two.", ("a", "b")), ("Three.", None)]


@pytest.mark.parametrize("between", ["|", ",", "; ", "#"])
def test_joined_labels_need_the_flag(tmp_path, capsys, between):
    path = saved(tmp_path / "a.csv", each(lambda row: between.join(row) or "[]"))
    with pytest.raises(FakesentError, match=f"--label_separator='[{between[0]}]'"):
        examples(path)
    assert labels(path, separator=between[0]) == LABELS
    assert "1 row(s) count as unlabelled" in capsys.readouterr().err
    with pytest.raises(FakesentError, match=r"line 5: 'label' is empty.*\[\] if no label"):
        examples(path, gaps=False, separator=between[0])
    assert examples(path, separator="none")[1][1:] == (f"bus{between}ferry", TEXTS[1], None, None)


@pytest.mark.parametrize(
    ("cells", "warns"),
    [
        (["bill|late", "bill|wrong", "card|lost", "bill"], True),
        (["bus,late", "tram,late", "bus", "tram"], True),
        (["a b", "b c", "a c", "a", "b", "c"], True),
        (["Arts, Crafts", "Toys", "C#", "F#", "[BUG]"], False),
        (["1", "1,5", "5", "0", "1,0"], False),
        (["very good", "good", "very bad", "bad", "TV/radio"], False),
        (["(0, 10]", "(10, 20]", "(20, 30]"], False),
    ],
)
def test_labels_that_may_be_single_stay_so(tmp_path, capsys, cells, warns):
    assert [row.label for row in examples(saved(tmp_path / "a.csv", cells))] == cells
    assert ("--label_separator" in capsys.readouterr().err) == warns


def test_one_row_with_several_labels_decides_wherever_it_is(tmp_path):
    cells = [["bus"], ["tram"], []] * 500
    rows = examples(saved(tmp_path / "a.jsonl", cells))
    assert [(row.label, row.labels) for row in rows[1:3]] == [("tram", None), ("", None)]
    assert labels(tmp_path / "a.jsonl", multilabel=True) == [*map(tuple, cells)]
    cells.append(["bus", "tram"])
    assert labels(saved(tmp_path / "a.jsonl", cells)) == [*map(tuple, cells)]


def test_files_of_both_kinds_get_one_kind_and_one_spelling():
    rows = [Example("train", "", "a", None, ("1", "1.0", "2")), Example("train", "2.0", "b")] * 3
    rows = with_one_spelling("rows", [*rows, Example("train", "", "c")])
    assert [row.labels for row in rows[-3:]] == [("1", "2"), ("2",), None]
    check_classes("rows", rows)
    with pytest.raises(FakesentError, match="1 different values in 3 labelled"):
        check_classes("rows", rows[1::2])


def test_text_columns_are_joined(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        'id,subject,"body, raw",queue\n1,Late,No bus came.,a\n2, ,Lost it.,b\n3,Hi,,a\n'
    )
    for wanted in "subject,body, raw", "2, 3":
        reading = ReadOptions(text_column=wanted, layout="lines")
        assert list(read_rows(path, reading)) == ["Late\nNo bus came.", "Lost it.", "Hi"]
        texts = ["Late No bus came.", "Lost it.", "Hi"]
        assert [text for _, text in read_corpus([str(path)], reading)] == texts
        rows = examples(path, reading=reading)
        assert [(row.text, row.label) for row in rows] == list(zip(texts, "aba", strict=True))
    assert next(read_rows(path, ReadOptions(text_column="Body, raw"))) == "No bus came."
    with pytest.raises(FakesentError, match="no column 'bdy'"):
        read_rows(path, ReadOptions(text_column="subject,bdy"))
