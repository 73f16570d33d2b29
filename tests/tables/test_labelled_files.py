"""Labelled files as people have them, for training, `preview` and `eval`."""

import csv
import io
import json
import sys
import zipfile
from collections import Counter
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas
import pyarrow.parquet
import pytest

from fakesent_tf import FakesentError, Model, preview
from fakesent_tf.classify.given_labels import label_values
from fakesent_tf.classify.rows import (
    examples_in_memory,
    examples_of_files,
)
from fakesent_tf.core.arrays import as_texts
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.settings import Config
from fakesent_tf.eval.plan import plan
from fakesent_tf.inference.backend import Coverage, ModelInfo
from fakesent_tf.tables.reading import read_rows
from fakesent_tf.training.data.corpus import corpus_in_files, corpus_in_memory
from fakesent_tf.training.data.prepared import FEWEST_SENTENCES

CLASSES = ["bus", "ferry", "train"]


def rows_of(name, count=12):
    return [(f"Note {n} of the {name} rows, in full.", CLASSES[n % 3]) for n in range(count)]


ROWS = rows_of("only")
PARTS = {part: rows_of(part) for part in ("train", "validation", "test")}


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, "utf-8")
    return path


def as_csv(*rows):
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(rows)
    return stream.getvalue()


def as_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(path, rows):
    return saved(path, as_csv(["text", "label"], *rows))


def shown(corpus, **options):
    return list(preview(corpus, "classify", limit=0, **options))


def divided(*corpus):
    config = Config(objective="classify", corpus=tuple(map(str, corpus)))
    return corpus_in_files(config).table(needs_labels=True).divided("rows", 0)


def task(path):
    """The rows of each part, as `eval` reads them."""
    [job] = plan([path], None, folds=2)
    parts = {}
    for row in job.data.examples:
        parts.setdefault(row.part, set()).add((row.text, row.label))
    return parts


def assert_split(folder):
    rows = divided(folder)
    assert {*rows.training} == {text for text, _ in PARTS["train"]}
    assert {*rows.validation} == {text for text, _ in PARTS["validation"]}
    assert sorted(shown(folder)) == sorted(PARTS["train"] + PARTS["validation"])
    assert task(folder) == {part: set(rows) for part, rows in PARTS.items()}


@pytest.mark.parametrize(
    "names",
    [
        "data/train-000-of-001.csv data/validation-000-of-001.csv data/test-000-of-002.csv",
        "notes_train.csv notes_dev.csv notes_test.csv",
        "train_notes.csv val_notes.csv test_notes.csv",
        "notes.train.csv notes.valid.csv notes.test.csv",
        "NotesTraining.csv NotesValidation.csv NotesTesting.csv",
        "trainset.csv devset.csv testset.csv",
        "train1.csv dev1.csv test1.csv",
        "notes.csv notes-dev.csv notes-held-out.csv",
        "a_train_new.csv a_dev_new.csv a_test_new.csv",
        "a_training.csv a_development.csv a_evaluation.csv",
        "train/0.csv dev/0.csv test/0.csv",
        "en/split=train/part-0.csv de/split=val/part-0.csv fr/split=test/part-0.csv",
        "train/train-0.csv validation/train-0.csv test/train-0.csv",
        "ab_test_train.csv ab_test_dev.csv ab_test_test.csv",
        "train_delays_train.csv train_delays_dev.csv train_delays_test.csv",
    ],
)
def test_splits_are_found_in_paths(tmp_path, names):
    folder = tmp_path / "test/dev"
    for name, rows in zip(names.split(), PARTS.values(), strict=True):
        table(folder / name, rows)
    saved(folder / "README.md", "About these rows.")
    saved(folder / "dataset_infos.json", '{"default": {"size": 3}}')
    assert_split(folder)


@pytest.mark.parametrize(
    "names",
    [
        "contest.csv latest.csv",
        "devices.csv testimonials.csv",
        "interval.csv protest/values.csv",
        "ab_test_mail.csv ab_test_chat.csv",
        "home/test/work/a.csv mail/b.csv",
        "test_project/a.csv other/b.csv",
    ],
)
def test_other_names_mark_no_split(tmp_path, capsys, names):
    files = [str(table(tmp_path / name, rows_of(name))) for name in names.split()]
    rows = divided(*files)
    assert len(rows.training + rows.validation) == 24 and len(rows.validation) == 2
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize("name", ["course_evaluation", "blood_test_results", "development"])
def test_an_unclear_split_is_asked_about(tmp_path, name):
    files = [table(tmp_path / f"{name}.csv", ROWS), table(tmp_path / "course.csv", ROWS)]
    with pytest.raises(FakesentError, match=f"{name}.csv holds .* list each file in --corpus"):
        shown(tmp_path)
    assert len(shown(files)) == 24


def test_a_test_file_is_trained_on_only_if_it_is_alone(tmp_path, capsys):
    files = [table(tmp_path / "train.csv", ROWS), table(tmp_path / "my_test.csv", ROWS)]
    with pytest.raises(FakesentError, match="my_test.csv holds test rows"):
        shown(files)
    assert shown(table(tmp_path / "notes_test.csv", ROWS)) == ROWS
    assert "Only files named as test" in capsys.readouterr().err


def test_test_files_are_left_out_however_they_are_named_or_filled(tmp_path):
    train = table(tmp_path / "train/a.csv", ROWS)
    test = saved(tmp_path / "test/a.txt", "A line with no label.\n")
    for corpus in [train, test], [train.parent, test.parent], tmp_path / "*/a.*":
        assert shown(corpus) == ROWS
    with pytest.raises(FakesentError, match="no training rows"):
        shown([test, table(tmp_path / "dev.csv", ROWS)])


def test_eval_joins_shards_but_not_copies(tmp_path):
    for name, rows in {"train-0": ROWS, "train-1": PARTS["train"], "test": PARTS["test"]}.items():
        table(tmp_path / f"{name}.csv", rows)
    assert task(tmp_path)["train"] == {*ROWS, *PARTS["train"]}
    table(tmp_path / "train.csv", ROWS)
    assert task(tmp_path)["train"] == {*ROWS}


@pytest.mark.parametrize("column", ["split", "set", "partition"])
def test_a_column_of_splits(tmp_path, column):
    rows = [(*row, part) for part in PARTS for row in PARTS[part]]
    assert_split(saved(tmp_path / "a.csv", as_csv(["text", "topic", column], *rows)))


@pytest.mark.parametrize(
    ("name", "content", "column", "labelled"),
    [
        ("a.txt", "".join(f"{text}\n" for text, _ in ROWS), None, False),
        ("a.csv", as_csv(["Message", "shop"], *ROWS), "Message", False),
        ("a.csv", as_csv(["Message", "label"], *ROWS), "Message", True),
        ("a.csv", as_csv(*ROWS), None, False),
        ("a.txt", "".join(f"__label__{label} {text}\n" for text, label in ROWS), None, True),
    ],
)
def test_rows_for_a_teacher_need_no_labels(tmp_path, name, content, column, labelled):
    path = str(saved(tmp_path / name, content))
    config = Config(objective="classify", corpus=(path,))
    rows, text_column = examples_of_files(config, "rows", [path], needs_labels=False)
    assert [(row.text, row.label) for row in rows] == [(a, b * labelled) for a, b in ROWS]
    assert text_column == column
    assert [row.text for row in examples_in_memory(config, ["One.", ""], None)] == ["One."]


def test_the_text_column_is_reported(tmp_path):
    path = saved(tmp_path / "a.csv", as_csv(["Message", "queue"], *rows_of("many", 60)))
    assert examples_of_files(Config(corpus=(str(path),)), "a", [str(path)])[1] == "Message"


def class_folders(folder, rows, pattern="{label}/{n}.txt", part=""):
    for n, (text, label) in enumerate(rows):
        name = pattern.format(label=label, n=n, part=part)
        saved(folder / name, text.replace(", ", ",\n\n") + "\n")


@pytest.mark.parametrize("pattern", ["{label}/{n}.txt", "{label}/test{n}", "all/{label}/{n}.md"])
def test_a_folder_for_each_class(tmp_path, capsys, pattern):
    class_folders(tmp_path, ROWS, pattern)
    saved(tmp_path / "README.md", "About these texts.")
    files = [file for file in tmp_path.rglob("*[0-9]*") if file.is_file()]
    for corpus in tmp_path, files, [*{file.parent for file in files}]:
        assert sorted(shown(corpus)) == sorted(ROWS)
    assert task(tmp_path) == {"train": set(ROWS)}
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "pattern",
    [
        "{part}/{label}/{n}.txt",
        "news-{part}/{label}/{n}",
        "{label}/{part}/{n}.txt",
        "{label}/{part}_{n}.txt",
    ],
)
def test_class_folders_with_splits(tmp_path, pattern):
    for part, rows in PARTS.items():
        class_folders(tmp_path, rows, pattern, part)
    assert_split(tmp_path)


def test_folders_of_unlabelled_text_are_no_classes(tmp_path):
    class_folders(tmp_path / "a", [*ROWS, ("No label.", "unsup")])
    assert sorted(shown(tmp_path / "a")) == sorted([*ROWS, ("No label.", "")])
    class_folders(tmp_path / "b", [("One.", "mail"), ("Two.", "chat")])
    saved(tmp_path / "b/done/a.txt", "".join(f"__label__{b} {a}\n" for a, b in ROWS))
    assert sorted(shown(tmp_path / "b")) == sorted([*ROWS, ("One.", ""), ("Two.", "")])


def hub_table(path, texts, numbers, names=CLASSES):
    features = {"kind": {"_type": "ClassLabel", "names": names}}
    notes = {"huggingface": json.dumps({"info": {"features": features}})}
    columns = {"text": texts, "kind": numbers, "page": [1] * len(texts)}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=notes), path)
    return path


def test_class_numbers_get_their_names_and_minus_one_is_none(tmp_path):
    texts = [text for text, _ in ROWS]
    path = hub_table(tmp_path / "train.parquet", [*texts, "Unknown."], [0, 1, 2] * 4 + [-1])
    assert shown(path) == [*ROWS, ("Unknown.", "")] and task(path) == {"train": set(ROWS)}
    hub_table(tmp_path / "test.parquet", texts, [-1] * 12)
    with pytest.raises(FakesentError, match="No test row .* has a label"):
        task(tmp_path)
    with pytest.raises(FakesentError, match="line 2: 3 is not the number of a class"):
        shown(hub_table(path, texts[:2], [0, 3]))


@pytest.mark.parametrize(("labels", "warns"), [([-1, 0, 1], False), ([-1, 0, 1, 2], True)])
def test_minus_one_is_otherwise_a_class(tmp_path, capsys, labels, warns):
    rows = [(f"Text {n}.", label) for n, label in enumerate(labels * 6)]
    assert divided(table(tmp_path / "a.csv", rows)).classes == [*map(str, labels)]
    assert ("'-1' counts as a class" in capsys.readouterr().err) == warns


FASTTEXT = {
    "a.txt": "__label__{1} {0}",
    "notes.train": "{0} __label__{1}",
    "tabs.csv": "__label__{1}\t{0}",
    "spaced.txt": "__label__{1} , {0}",
    "comma.txt": "__label__{1},{0}",
}
RECORDS = {
    "list.jsonl": lambda text, label: {"text": text, "label": [label]},
    "cats.jsonl": lambda text, label: {
        "text": text,
        "cats": {name: float(name == label) for name in CLASSES},
    },
    "choices.jsonl": lambda text, label: {"text": text, "accept": [label], "answer": "accept"},
    "min.jsonl": lambda text, label: {"text": text, "topic": label, "annotator": 1, "id": 7},
}


def one_hot(yes, no, prefix=""):
    rows = [(n, t, *(yes if c == own else no for c in CLASSES)) for n, (t, own) in enumerate(ROWS)]
    return as_csv(["id", "text", *(prefix + name for name in CLASSES)], *rows)


KINDS = {
    **{name: "".join(f"{line.format(*r)}\n" for r in ROWS) for name, line in FASTTEXT.items()},
    **{name: as_jsonl(record(*row) for row in ROWS) for name, record in RECORDS.items()},
    "ones.csv": one_hot(1, 0),
    "floats.csv": one_hot(1.0, 0.0),
    "dummies.csv": one_hot(True, False, "label_"),
    "exponents.csv": one_hot("1.00E+00", 0),
    "crosses.csv": one_hot("x", ""),
}


@pytest.mark.parametrize("name", KINDS)
def test_other_ways_to_store_a_label(tmp_path, capsys, name):
    path = saved(tmp_path / name, KINDS[name])
    assert shown(path) == ROWS and task(path) == {"train": set(ROWS)}
    assert list(read_rows(path, ReadOptions())) == [text for text, _ in ROWS]
    assert "Warning" not in capsys.readouterr().err


def test_one_hot_columns_can_be_named_and_a_row_may_have_none(tmp_path, capsys):
    path = saved(tmp_path / "a.csv", "text,shop,a,b\nOne.,x1,1,0\nTwo.,x2,0,1\nSix.,x1,0,0\n")
    with pytest.raises(FakesentError, match="columns of 0 and 1 between commas"):
        shown(path, text_column="text")
    assert shown(path, label_column="a,b") == [("One.", "a"), ("Two.", "b"), ("Six.", "")]
    assert "1 row(s) count as unlabelled" in capsys.readouterr().err
    with pytest.raises(FakesentError, match="line 14: 'bus' is not 0 or 1"):
        shown(saved(path, one_hot(1, 0) + ",Total,4,4,4\n"))


def test_rejected_labels_are_not_learned(tmp_path, capsys):
    records = [{"text": text, "label": label, "answer": "accept"} for text, label in ROWS]
    records += [
        {"text": answer, "label": "bus", "answer": answer.title()}
        for answer in ("reject", "ignore")
    ]
    path = saved(tmp_path / "a.jsonl", as_jsonl(records))
    assert shown(path) == [*ROWS, ("reject", ""), ("ignore", "")]
    assert "1 row(s) count as unlabelled, since their 'answer' is reject" in capsys.readouterr().err
    assert task(path) == {"train": set(ROWS)}
    assert shown(path, label_column="answer")[-2:] == [("reject", "Reject"), ("ignore", "")]


@pytest.mark.parametrize(
    ("key", "message"), [("annotations", "Label Studio.*JSON-MIN"), ("votes", "--label_column")]
)
def test_a_nested_export_gives_no_labels_from_its_bookkeeping(tmp_path, key, message):
    records = [{key: [{"result": b}], "data": {"text": a}, "project": 1} for a, b in ROWS]
    with pytest.raises(FakesentError, match=message):
        shown(saved(tmp_path / "a.json", json.dumps(records)), text_column="data.text")


def test_label_studios_export_is_named_before_its_text_column_is_asked_for(tmp_path):
    records = [
        {"annotations": [{"result": [{"value": b}]}], "drafts": [], "data": {"text": a}}
        for a, b in ROWS
    ]
    with pytest.raises(FakesentError, match="Label Studio.*JSON-MIN"):
        shown(saved(tmp_path / "a.json", json.dumps(records)))


def workbook(path, **sheets):
    book = openpyxl.Workbook()  # Its first sheet stays empty.
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_a_table(tmp_path):
    rows = [["Survey"], [], ["text", "label"], ["Two\nlines.", 1], [], [42, 2.5], ["No label."]]
    path = workbook(tmp_path / "a.xlsx", answers=rows)
    assert list(read_rows(path, ReadOptions())) == ["Two\nlines.", "", "42", "No label."]
    assert shown(tmp_path) == [("Two lines.", "1"), ("42", "2.5"), ("No label.", "")]
    assert shown(workbook(tmp_path / "misnamed.csv", bare=ROWS)) == ROWS


def test_one_of_several_sheets_is_named(tmp_path):
    path = workbook(tmp_path / "b.xlsx", train=ROWS, test=PARTS["test"])
    with pytest.raises(FakesentError, match=r"sheets train, test\. Name one .*b\.xlsx/NAME"):
        shown(path)
    assert shown([path / "train", path / "test"]) == ROWS
    assert task(path / "Train") == {"train": set(ROWS)}


def test_a_workbook_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", rows=ROWS)
    (tmp_path / "cut.xlsx").write_bytes(path.read_bytes()[:-200])
    with zipfile.ZipFile(tmp_path / "other.xlsx", "w") as archive:
        archive.writestr("a.txt", "Text.")
    for name, message in ("cut.xlsx", "cut short"), ("other.xlsx", "not a whole workbook"):
        with pytest.raises(FakesentError, match=message):
            shown(tmp_path / name)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(FakesentError, match="pip install openpyxl"):
        shown(path)


def from_python(labels, **settings):
    texts = [f"Text {n}." for n in range(len(labels))]
    with corpus_in_memory(
        Config(objective="classify", corpus=("-",), **settings), None, texts, labels=labels
    ) as corpus:
        return corpus.table(needs_labels=True).divided("labels=", 0)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([1.5, 1.0, 10.0, 2], [1.0, 1.5, 2.0, 10.0]),
        ([10, 2, -3, 1.0, 1], [-3, 1, 2, 10]),
        ([True, False], [False, True]),
        (["a  b", "a b", " c"], [" c", "a  b", "a b"]),
        (["1", "1.0", "10", "2"], ["1", "1.0", "2", "10"]),
        ([1, "other"], [1, "other"]),
        (np.float32([0.1, 0.5]), [float(np.float32(0.1)), 0.5]),
    ],
)
def test_labels_from_python_come_back_as_given(labels, classes):
    labels = list(labels) * 10
    rows = from_python(labels)
    assert repr(rows.classes) == repr(classes)
    info = ModelInfo(1, ("predict",), (Config(),), ({},), None, tuple(rows.classes))
    outputs = {"probabilities": np.eye(len(classes))}, Coverage(np.zeros(1, bool), np.zeros(1))
    model = Model(SimpleNamespace(info=info, run=lambda *_: outputs))
    assert repr(model.predict(["a text"]).tolist()) == repr(classes)
    for text, number in zip(rows.training + rows.validation, rows.labels, strict=True):
        assert rows.classes[number] == labels[int(text[5:-1])]


def test_labels_from_python_that_are_nearly_alike(tmp_path, capsys):
    from_python(["a  b", "a b"] * 10)
    assert "stay apart: 'a  b' and 'a b'" in capsys.readouterr().err
    with pytest.raises(FakesentError, match="1 both as a string and not"):
        from_python([1, "1", 2] * 10)
    with pytest.raises(FakesentError, match="a label for each sentence"):
        label_values({"text": [], "label": []})
    held = table(tmp_path / "held.csv", [("One.", "1.0"), ("Two.", "2.0")])
    rows = from_python(pandas.Series([1, 2, None] * 10), validation=str(held))
    assert rows.classes == [1, 2] and rows.labels[-2:].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("labels", "classes", "merged"),
    [
        (["0.0", "1", "1", "1.0", "2.0", "10.0"], ["0", "1", "2", "10"], True),
        (["0.0", "1.0", "1.5"], ["0.0", "1.0", "1.5"], False),
        (["a  b", "a  b", "a b", "c"], ["a  b", "c"], True),
    ],
)
def test_labels_in_a_file_get_one_spelling(tmp_path, capsys, labels, classes, merged):
    rows = [(f"Text {n}.", label) for n, label in enumerate(labels * 10)]
    assert divided(table(tmp_path / "a.csv", rows)).classes == classes
    assert ("spellings of one value" in capsys.readouterr().err) == merged


def test_the_advice_on_too_few_rows_is_enough_to_train():
    with pytest.raises(FakesentError, match=f"Label at least {FEWEST_SENTENCES} "):
        from_python(["a", "b"] * 4)
    rows = from_python(["a", "b"] * (FEWEST_SENTENCES // 2))
    assert Counter(rows.labels[len(rows.training) :]) == {0: 2, 1: 2}


def test_colour_codes_reach_no_model(tmp_path):
    path = saved(tmp_path / "a.txt", "\x1b[32m__label__a One.\x1b[0m\n__label__b Two.\n")
    assert shown(path) == [("One.", "a"), ("Two.", "b")]
    assert [text.strip() for text in read_rows(path, ReadOptions())] == ["One.", "Two."]


def test_a_dict_is_not_its_keys():
    with pytest.raises(TypeError, match="got a dict"):
        as_texts({"text": ["One."], "label": [1]})


@pytest.mark.parametrize(
    ("top", "columns", "is_clear"),
    [
        ([["v1", "v2"]], 2, True),
        ([["Harbour notes"], ["Customer message", "queue"]], 2, True),
        ([["tweet"]], 1, True),
        ([["is the pier open today", "pier"]], 2, False),
        ([["Thanks"]], 1, False),
        ([["What did you make of it?"]], 1, False),
    ],
)
def test_a_header_above_labels(tmp_path, top, columns, is_clear):
    body = [(f"we waited for the {'x' * n} boat", CLASSES[n % 3])[:columns] for n in range(1, 30)]
    path = saved(tmp_path / "a.csv", as_csv(*top, *body))
    if is_clear:
        assert list(read_rows(path, ReadOptions())) == [row[0] for row in body]
    else:
        with pytest.raises(FakesentError, match="--header_row"):
            read_rows(path, ReadOptions())
