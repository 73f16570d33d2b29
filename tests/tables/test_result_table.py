"""A table in, the same table out, as other loaders read it."""

import csv
import datetime
import decimal
import gzip
import io
import json
import re
import sys
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas
import pyarrow.parquet
import pytest
from absl import flags
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fakesent_tf import FakesentError, preview
from fakesent_tf.cli import options
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.labels import Columns, read_examples
from fakesent_tf.tables.reading import read_rows
from fakesent_tf.tables.records import read_table

ENDINGS = ["csv", "tsv", "csv.gz", "jsonl", "jsonl.gz", "parquet", "xlsx"]
HEADER = ["id", "text", "note"]
ROWS = [
    ["007", '"Quoted" at the start, and a comma', "1.10"],
    ["008", "A tab\there,  \r\n\r\n-- \n and lines", " padded "],
    ["009", "", "NA"],
    ["1e3", "Émoji 😀, \u2028 and a bare \r return", "\x1b[0m _x000D_"],
]


def opened(source, target, *more, first=()):
    values = flags.FlagValues()
    options.define_input(values)
    options.define_output(values)
    values(["test", f"--input={source}", f"--output={target}", *more])
    return options.result_table(values, first)


def copied(source, target, *more, name="probability"):
    with opened(source, target, *more) as table:
        for records, texts in table.chunks():
            table.write(records, {name: [np.float32(0.9) if text else None for text in texts]})
    return target


def saved(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows(rows)
    return path


def saved_json(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def text_of(path):
    return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()


def records_of(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    return [json.loads(line) for line in text_of(path).splitlines()]


def rows_of(path):
    if path.suffix == ".xlsx":
        unescape = openpyxl.utils.escape.unescape
        rows = openpyxl.load_workbook(path).active.values
        return [[unescape(v) if isinstance(v, str) else v for v in row] for row in rows]
    if {".csv", ".tsv"} & {*path.suffixes}:
        delimiter = "," if ".csv" in path.suffixes else "\t"
        return list(csv.reader(io.StringIO(text_of(path), newline=""), delimiter=delimiter))
    records = records_of(path)
    return [list(records[0]), *(list(record.values()) for record in records)]


def as_strings(rows):
    return [["" if value is None else str(value) for value in row] for row in rows]


@pytest.mark.parametrize("ending", ENDINGS)
def test_values_stay_as_they_were(tmp_path, ending):
    source = saved(tmp_path / "in.csv", [HEADER, *ROWS])
    target = copied(source, tmp_path / f"out.{ending}")
    expected = [[*HEADER, "probability"], *([*row, "0.9" if row[1] else ""] for row in ROWS)]
    assert as_strings(rows_of(target)) == expected
    assert rows_of(copied(target, tmp_path / "again.csv", name="words"))[1:] == [
        [*row, row[-1]] for row in expected[1:]
    ]
    if ending in ("csv", "tsv"):
        frame = pandas.read_csv(target, sep="\t,"[ending == "csv"], dtype=str, na_filter=False)
        assert frame.to_numpy().tolist() == expected[1:]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(' \t\r\n",;|\\a=é'), min_size=1, max_size=4), st.sampled_from(ENDINGS[:2]))
@example(["text", "a"], "csv")
@example(["a\tb", "\t", "\tc"], "csv")
def test_any_text_survives_being_written_and_read_again(tmp_path_factory, texts, ending):
    folder = tmp_path_factory.mktemp("texts")
    records = [{"id": n, "text": text} for n, text in enumerate(texts)]
    target = copied(saved_json(folder / "in.jsonl", records), folder / f"out.{ending}")
    assert [row[1].removeprefix("'") for row in rows_of(target)[1:]] == texts
    assert [row[1] for row in rows_of(copied(target, folder / "again.jsonl"))[1:]] == texts


def test_each_row_and_column_keeps_its_place(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("Export\n\n,text,note,note\n1,One.,a,b\n\n2,Two.\n,,,\n3,Six.,c,d,,\n\n")
    body = [["1", "One.", "a", "b", "0.9"], [""] * 5, ["2", "Two.", "", "", "0.9"], [""] * 5]
    body.append(["3", "Six.", "c", "d", "0.9"])
    header = ["", "text", "note", "note", "probability"]
    assert rows_of(copied(source, tmp_path / "out.csv")) == [header, *body]
    header = ["column_1", "text", "note", "note_2", "probability"]
    for name in "out.jsonl", "out.parquet":
        assert as_strings(rows_of(copied(source, tmp_path / name))) == [header, *body]


def test_inputs_without_a_header_get_one(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b' "One" \r\n\r\nTwo\rmore')))
    expected = [["text", "probability"], [' "One" ', 0.9], ["", None], ["Two\rmore", 0.9]]
    assert rows_of(copied("-", tmp_path / "out.jsonl")) == expected
    source = saved(tmp_path / "in.csv", [[n, f"This is text {'x' * n}."] for n in range(1, 5)])
    assert rows_of(copied(source, tmp_path / "out.csv"))[:2] == [
        ["column_1", "text", "probability"],
        ["1", "This is text x.", "0.9"],
    ]


def test_json_keeps_its_types_and_its_late_fields(tmp_path):
    records = [{"text": "One.", "n": 1, "big": 2**60, "any": 1, "empty": {}, "deep": None}] * 5000
    last = {"text": "Two.", "n": 1.5, "big": 1, "any": ["a"], "deep": {"a": [1, None]}, "new": True}
    source = saved_json(tmp_path / "in.jsonl", [*records, last])
    written = records_of(copied(source, tmp_path / "out.jsonl"))
    assert repr(written) == repr([row | {"probability": 0.9} for row in [*records, last]])
    first, *_, final = records_of(copied(source, tmp_path / "out.parquet"))
    assert first == records[0] | {"any": "1", "empty": "{}", "new": None, "probability": 0.9}
    assert final == last | {"any": '["a"]', "empty": None, "probability": 0.9}
    rows = rows_of(copied(source, tmp_path / "out.csv"))
    assert rows[0] == [*records[0], "new", "probability"]
    assert rows[-1] == ["Two.", "1.5", "1", '["a"]', "", '{"a": [1, null]}', "true", "0.9"]


def test_parquet_keeps_its_types(tmp_path):
    moment = datetime.datetime(2024, 2, 1, 9, 30, tzinfo=datetime.UTC)
    columns = {
        "text": pyarrow.array(["One.", None], pyarrow.large_string()),
        "small": pyarrow.array([1, None], pyarrow.uint8()),
        "when": pyarrow.array([moment, None], pyarrow.timestamp("ms", "UTC")),
        "price": pyarrow.array([decimal.Decimal("1.10"), None]),
        "kind": pyarrow.DictionaryArray.from_arrays([1, 0], ["b", "a", "c"], ordered=True),
        "time": pyarrow.array([None, 123456789], pyarrow.time64("ns")),
        "blob": pyarrow.array([b"\xff\x00", None]),
        "deep": pyarrow.array([{"a": [1.5]}, None]),
        "map": pyarrow.array([[("k", 1)], None], pyarrow.map_(pyarrow.string(), pyarrow.int8())),
    }
    source = tmp_path / "in.parquet"
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata={"huggingface": "{}"}), source)
    written = pyarrow.parquet.read_table(copied(source, tmp_path / "out.parquet"))
    assert written.drop_columns("probability").equals(pyarrow.parquet.read_table(source))
    assert written.schema.metadata[b"huggingface"] == b"{}"
    expected = ["One.", 1, moment.isoformat(), "1.10", "a", None, "/wA="]
    expected += [{"a": [1.5]}, [["k", 1]], 0.9]
    assert rows_of(copied(source, tmp_path / "out.jsonl"))[1] == expected


def test_a_workbook_keeps_its_types(tmp_path):
    rows = [["text", "n", "day"], ["One.", 7, datetime.datetime(2024, 2, 1)], ["Two.", None, None]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    for name in "out.parquet", "out.xlsx":
        assert [row[:3] for row in rows_of(copied(tmp_path / "in.xlsx", tmp_path / name))] == rows


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_lists_of_labels_are_read_back(tmp_path, ending):
    labels = [None, (), ("a|b", 'it\'s "c", é'), ("d",)]
    source, target = saved(tmp_path / "in.csv", [HEADER, *ROWS]), tmp_path / f"out.{ending}"
    words = [[{"text": "a long word here", "score": np.float32(0.1)}]] * 4
    with opened(source, target) as table:
        [(records, _)] = table.chunks()
        table.write(records[:1], {"predicted_label": labels[:1], "words": [None]})
        table.write(records[1:], {"predicted_label": labels[1:], "words": words[1:]})
    rows = read_examples(read_table(target), Columns(label="predicted_label"), gaps=True)
    assert [row.labels for row in rows] == labels
    last = rows_of(target)[-1][-1]
    last = json.loads(last) if isinstance(last, str) else last
    assert last == [{"text": "a long word here", "score": 0.1}]


def test_results_can_be_fed_back_and_lose_nothing(tmp_path, capsys):
    path = saved(tmp_path / "0.csv", [["message", "queue"], *[["It is broken again", "a"]] * 3])
    for turn in "123":
        with opened(path, path := tmp_path / f"{turn}.csv") as table:
            for records, _ in table.chunks():
                table.write(records, {"predicted_label": [f"label of turn {turn}"] * 3})
    [header, row, *_] = rows_of(path)
    assert header[2:] == ["input_predicted_label", "input_predicted_label_2", "predicted_label"]
    assert [cell[-1] for cell in row[2:]] == ["1", "2", "3"]
    assert "kept as 'input_predicted_label'" in capsys.readouterr().err
    assert next(read_examples(read_table(path), Columns()))[1:3] == ("a", "It is broken again")
    assert next(read_rows(path, ReadOptions())) == "It is broken again"


@pytest.mark.parametrize("ending", ["csv", "tsv"])
def test_formulas_stay_text_and_are_read_back_as_they_were(tmp_path, ending):
    texts = ["=1+1", "@home", "-1+A1", "\t=1", "＝1", "'=1", "+cmd"]
    rows = [["text", "=n"], *([text, "-5"] for text in texts), ["'Tis", "+1,5e-05"]]
    source = saved(tmp_path / "in.csv", rows)
    target = copied(source, tmp_path / f"out.{ending}")
    expected = [["text", "'=n"], *([f"'{text}", "-5"] for text in texts), rows[-1]]
    assert [row[:2] for row in rows_of(target)] == expected
    assert [row[:2] for row in rows_of(copied(target, tmp_path / "again.csv"))] == expected
    for path, name in (source, "a.jsonl"), (source, "a.parquet"), (target, "b.jsonl"):
        assert [row[:2] for row in rows_of(copied(path, tmp_path / name))] == rows
    sheet = openpyxl.load_workbook(copied(source, tmp_path / "out.xlsx")).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(r[0], "s") for r in rows]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-8"])
def test_a_csv_file_comes_back_as_its_spreadsheet_needs(tmp_path, encoding):
    source = tmp_path / "in.csv"
    source.write_text("text;Betrag\nDie Gebühr für die Überweisung ist zu hoch.;1,50\n", encoding)
    expected = "text;Betrag;probability\nDie Gebühr für die Überweisung ist zu hoch.;1,50;0.9\n"
    mark = "" if encoding == "utf-8" else "\ufeff"
    assert text_of(copied(source, tmp_path / "out.csv")) == mark + expected


def book_of(path, rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def test_a_workbook_is_read_as_it_shows(tmp_path):
    def change(sheet):
        sheet.merge_cells("B2:B3")
        sheet["C2"].number_format, sheet["D2"].number_format = "000000", "0%"

    rows = [["text", "label", "code", "share"], ["Hi _xD83D__xDE00_", "a", 417, 0.25], ["Two."]]
    source = book_of(tmp_path / "in.xlsx", [*rows, ["Six."]], change)
    assert [row[:4] for row in rows_of(copied(source, tmp_path / "out.jsonl"))[1:]] == [
        ["Hi 😀", "a", "000417", 0.25],
        ["Two.", "a", None, None],
        ["Six.", None, None, None],
    ]
    sheet = openpyxl.load_workbook(copied(source, tmp_path / "out.xlsx")).active
    assert [(c.value, c.number_format) for c in sheet[2][2:4]] == [(417, "000000"), (0.25, "0%")]


def test_a_formula_needs_its_stored_value(tmp_path):
    source = book_of(tmp_path / "in.xlsx", [["text", "sum"], ["One.", "=1+1"]])
    with pytest.raises(FakesentError, match="formula in B2 has no stored value"):
        opened(source, tmp_path / "out.csv")
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"</f><v(></v| ?/)>", b"</f><v>2</v>", old.read(name)))
    assert rows_of(copied(tmp_path / "saved.xlsx", tmp_path / "out.jsonl"))[1][1] == 2


def test_only_our_own_sheet_is_replaced(tmp_path):
    source, target = saved(tmp_path / "in.csv", [HEADER, *ROWS]), tmp_path / "out.xlsx"
    book = openpyxl.load_workbook(copied(source, copied(source, target)))
    book.create_sheet("Budget")
    book.save(target)
    with pytest.raises(FakesentError, match="would erase its sheet.* Budget"):
        copied(source, target)
    assert openpyxl.load_workbook(target).sheetnames == ["Results", "Budget"]


def test_the_widest_table_is_copied_but_leaves_a_sheet_no_room(tmp_path):
    source = saved(tmp_path / "in.csv", [["text"] + ["n"] * 16_383, ["One."] + [1] * 16_383])
    assert len(records_of(copied(source, tmp_path / "out.jsonl"))[0]) == 16_385
    with pytest.raises(FakesentError, match="16,384 columns"):
        copied(source, tmp_path / "out.xlsx")


def test_sparks_folder_is_one_table_and_keeps_its_dates(tmp_path):
    folder, last = tmp_path / "rows.parquet", datetime.datetime(9999, 12, 31)
    for label in "ab":
        (folder / f"label={label}").mkdir(parents=True)
        part = pyarrow.table({"text": [f"Of {label}."], "until": [last]})
        path = folder / f"label={label}/part-0.parquet"
        pyarrow.parquet.write_table(
            part, path, use_deprecated_int96_timestamps=True, store_schema=False
        )
    (folder / "_SUCCESS").touch()
    written = pyarrow.parquet.read_table(copied(folder, tmp_path / "out.parquet"))
    assert written.to_pylist() == [
        {"text": f"Of {label}.", "until": last, "label": label, "probability": 0.9}
        for label in "ab"
    ]
    assert written.schema.field("until").type == pyarrow.timestamp("us")
    assert list(preview(folder, "classify", limit=0)) == [("Of a.", "a"), ("Of b.", "b")]
    pyarrow.parquet.write_table(part.drop_columns("until"), path)
    with pytest.raises(FakesentError, match="has other columns than"):
        copied(folder, tmp_path / "out.parquet")


def test_categories_may_differ_between_row_groups(tmp_path):
    kind = pyarrow.dictionary("int8", "string")
    schema = pyarrow.schema({"text": "string", "shop": kind})
    shops = [f"shop {n}" for n in range(300)]
    with pyarrow.parquet.ParquetWriter(tmp_path / "in.parquet", schema) as file:
        for start in 0, 100, 200:
            columns = {"text": ["One."] * 100, "shop": shops[start : start + 100]}
            file.write_table(pyarrow.table(columns, schema))
    for name in "out.parquet", "out.jsonl":
        target = copied(tmp_path / "in.parquet", tmp_path / name)
        assert [record["shop"] for record in records_of(target)] == shops


@pytest.mark.parametrize(
    ("header", "cells", "labels"),
    [
        (["id", "text", "shop"], lambda n: ["north"], ["", "", ""]),
        (["id", "text", "shop", "queue"], lambda n: ["north", "ab"[n]], ["a", "", "b"]),
        (["id", "text", "predicted_label"], lambda n: ["a"], ["", "", ""]),
        (["id", "text", "reason", "probability"], lambda n: ["ab"[n], 1], ["a", "", "b"]),
        (["id", "text", "label"], lambda n: ["new" * n], ["", "", "new"]),
        (["id", "text", "a", "b", "seen"], lambda n: [1 - n, n, 1], ["a", "", "b"]),
    ],
)
def test_chosen_records_go_out_in_another_order(tmp_path, header, cells, labels):
    rows = [["07", "It is late.", *cells(0)], [], ["09", "It is lost.", *cells(1)]]
    source, target = saved(tmp_path / "in.csv", [header, *rows]), tmp_path / "out.csv"
    with opened(source, target, first=["row"]) as table:
        records, examples = table.labelled(Columns(), ["a", "b"])
        table.write([records[2], records[0]], {"familiarity": [0.5, 1.0], "row": np.array([3, 1])})
    assert [row.label for row in examples] == labels
    assert [row.text for row in examples] == ["It is late.", "", "It is lost."]
    expected = [["row", *header, "familiarity"], [3, *rows[2], 0.5], [1, *rows[0], 1.0]]
    assert rows_of(target) == as_strings(expected)


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_chosen_record_gives_an_empty_table(tmp_path, ending):
    target = tmp_path / f"out.{ending}"
    with opened(saved(tmp_path / "in.csv", [HEADER, *ROWS]), target) as table:
        table.write([], {"probability": []})
    if ending == "parquet":
        assert pyarrow.parquet.read_table(target).shape == (0, 4)
    else:
        assert text_of(target) == "" if "json" in ending else len(rows_of(target)) == 1


def test_a_bad_output_is_refused_at_once(tmp_path, monkeypatch):
    source = saved(tmp_path / "in.csv", [HEADER, *ROWS])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for name, message in {
        "new/out.txt": r"End it in \.csv",
        "out.xlsx.gz": r"End it in \.csv",
        "out.parquet": "pip install pyarrow",
        "in.csv": "would replace the input",
        "in.csv/out.csv": "Can't write in",
    }.items():
        with pytest.raises(FakesentError, match=message):
            opened(source, tmp_path / name)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("last", "ending", "message"),
    [(["1", "One", "two", "more"], "csv", "4 cells"), (["1", "x" * 40_000], "xlsx", "32,767")],
    ids=["a long row", "a long cell"],
)
def test_a_failure_leaves_the_old_file(tmp_path, last, ending, message):
    rows = [ROWS[0]] * (2000 if ending == "csv" else 2)
    source, target = saved(tmp_path / "in.csv", [HEADER, *rows, last]), tmp_path / f"out.{ending}"
    target.write_text("old")
    with pytest.raises(FakesentError, match=message):
        copied(source, target)
    assert target.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_memory_does_not_grow_with_the_input(tmp_path, monkeypatch):
    monkeypatch.setattr("fakesent_tf.core.arrays._CHUNK_CHARACTERS", 100_000)
    source = saved_json(tmp_path / "in.jsonl", [{"text": "One.", "more": "x" * 20_000}] * 1000)
    tracemalloc.start()
    try:
        copied(source, tmp_path / "out.parquet")
        assert tracemalloc.get_traced_memory()[1] < source.stat().st_size / 4
    finally:
        tracemalloc.stop()
