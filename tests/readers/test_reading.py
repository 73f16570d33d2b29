import bz2
import csv
import gzip
import io
import json
import lzma
import tracemalloc
import unicodedata
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakesent_tf import FakesentError, preview
from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.readers.reading import read_corpus, read_rows

LINES = [
    "The ferry left at noon, half empty.",
    "Dr. Ruiz didn’t mind the café’s noise; she read on.",
    'He called it "a fine mess" and sat down.',
    "Was the harbour always this quiet?",
]
PLAIN = "\n".join(LINES) + "\n"


def read(path, **options):
    return [row[0] for row in preview(path, limit=0, **options)]


def saved(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table(rows, delimiter=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows(rows)
    return stream.getvalue()


def zipped(text):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("inner.txt", text)
    return stream.getvalue()


NUMBERED = [["id", "remark"], *enumerate(LINES)]
KINDS = {
    "plain.txt": PLAIN,
    "windows.txt": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old-mac.txt": PLAIN.replace("\n", "\r"),
    "bom.txt": PLAIN.encode("utf-8-sig"),
    "notepad.txt": PLAIN.encode("utf-16"),
    "no-bom.txt": PLAIN.encode("utf-16-be"),
    "decomposed.txt": unicodedata.normalize("NFD", PLAIN).replace(" ", " \t"),
    "paragraphs.txt": f"{LINES[0]} {LINES[1]}\n\n{LINES[2]} {LINES[3]}\n",
    "a.txt.gz": gzip.compress(PLAIN.encode()),
    "a.txt.bz2": bz2.compress(PLAIN.encode()),
    "misnamed.txt": lzma.compress(PLAIN.encode()),
    "a.zip": zipped(PLAIN),
    "commas.csv": table(NUMBERED),
    "titled.csv": table([["Survey of 2020", ""], ["", ""], *NUMBERED, ["", ""]], ";"),
    "two-headers.csv": table(
        [["Post", "", "", "Score"], ["id", "day", "text", "stars"], *([1, 2, t, 3] for t in LINES)]
    ),
    "colours.txt": f"\x1b[1;32m{PLAIN}\x1b[0m",
    "pipes.csv.gz": gzip.compress(table(NUMBERED, "|").encode()),
    "unquoted.tsv": "".join(f"{a}\t{b}\n" for a, b in NUMBERED),
    "headless.csv": table(NUMBERED[1:]),
    "records.jsonl": "".join(json.dumps({"n": 1, "post": {"body": t}}) + "\n" for t in LINES),
}


@pytest.mark.parametrize("name", KINDS)
def test_files_as_users_save_them(tmp_path, name):
    assert read(saved(tmp_path, name, KINDS[name])) == LINES


def test_real_files_give_their_known_result(real_data):
    expected = (real_data / "inputs/expected.txt").read_text("utf-8").splitlines()
    results = {path.name: read(path) for path in (real_data / "inputs/corpus").iterdir()}
    assert results and results == dict.fromkeys(results, expected)


def test_hard_wrapped_text(tmp_path):
    import textwrap

    paragraph = textwrap.fill(" ".join(LINES * 2), 50)
    assert read(saved(tmp_path, "a.txt", f"{paragraph}\n\n{paragraph}\n")) == LINES * 4


def test_parquet(tmp_path):
    import pyarrow.parquet

    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"id": range(5), "note": [*LINES, None]}), path)
    assert list(read_rows(path, ReadOptions())) == [*LINES, ""]


def test_folders_and_globs_keep_documents_apart(tmp_path):
    saved(tmp_path, "a.txt", "\n".join(LINES[:2]))
    saved(tmp_path, "b.txt", f"{LINES[2]}\n\n{LINES[3]}")
    saved(tmp_path, "cover.png", b"\x89PNG\0\0")
    assert read(tmp_path) == read(tmp_path / "*.txt") == LINES
    assert [row[1] for row in preview(tmp_path, "next")] == [LINES[1], "", "", ""]


def test_an_unclear_column_lists_the_candidates(tmp_path):
    path = saved(
        tmp_path, "a.csv", table([["ask", "reply"], *zip(LINES, LINES[::-1], strict=True)])
    )
    with pytest.raises(FakesentError, match="--text_column from: ask, reply"):
        read(path)
    assert read(path, text_column="reply") == LINES[::-1]


def test_it_says_what_it_detected_and_flags_overrule_it(tmp_path, capsys):
    path = saved(tmp_path, "a.csv", KINDS["titled.csv"].encode("cp1252"))
    read(path)
    assert "cp1252, separator ';', header on line 3, column 'remark'" in capsys.readouterr().err
    assert read(saved(tmp_path, "b.txt", "Паром ушёл.".encode("cp1251")), encoding="cp1251") == [
        "Паром ушёл."
    ]
    assert len(read(saved(tmp_path, "c.txt", KINDS["paragraphs.txt"]), layout="lines")) == 2


BAD = {
    "empty.txt": (b"", "no text in .*empty.txt"),
    "binary.txt": (bytes(range(256)) * 9, "binary.txt is a binary file"),
    "cut.txt.gz": (gzip.compress(PLAIN.encode() * 50)[:-30], "cut.txt.gz is cut short"),
    "cut.jsonl": (b'{"text": "One line."}\n{"text": "Tw', "cut.jsonl, line 2"),
    "cut.csv": (b'id,text\n1,"A whole one."\n2,"Never clo', "cut.csv, line 3"),
    "russian.txt": ("Паром ушёл в полдень.\n".encode("cp1251") * 9, "--encoding=cp1251"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_files_are_named(tmp_path, name):
    content, message = BAD[name]
    with pytest.raises(FakesentError, match=message):
        read(saved(tmp_path, name, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FakesentError, match="No file found at .*nowhere"):
        read(tmp_path / "nowhere.txt")


def test_a_small_archive_of_a_huge_line_is_refused_without_unpacking_it(tmp_path):
    path = saved(tmp_path, "bomb.txt.gz", gzip.compress(b"word " * 2_000_000, 1) * 30)
    tracemalloc.start()
    with pytest.raises(FakesentError, match="line 1: longer than the limit"):
        list(read_rows(path, ReadOptions()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # The line has 300 million characters.


def test_nul_and_invalid_bytes_cut_nothing_short(tmp_path):
    path = saved(tmp_path, "a.txt", "Ünë\0two ".encode() + b"thr\xe9e four.\n")
    assert [text for _, text in read_corpus([str(path)], ReadOptions())] == ["Ünë two thrée four."]


CELL = st.text(st.sampled_from("ab é世,;\"\t'\u2028\x85"), max_size=12).map(str.strip)


@given(
    st.lists(CELL, min_size=1),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_row_n_of_text_is_line_n(tmp_path_factory, rows, ending, encoding):
    rows = ["First line.", *rows]
    content = "".join(row + ending for row in rows).encode(encoding)
    path = saved(tmp_path_factory.mktemp("rows"), "a.txt", content)
    assert list(read_rows(path, ReadOptions())) == rows


@given(
    st.lists(st.lists(CELL, min_size=1, max_size=2).map("\n".join), min_size=1),
    st.sampled_from(",;"),
)
def test_row_n_of_a_table_is_record_n(tmp_path_factory, rows, delimiter):
    folder = tmp_path_factory.mktemp("rows")
    as_csv = saved(folder, "a.csv", table([["id", "text"], *enumerate(rows)], delimiter))
    as_json = saved(folder, "a.jsonl", "".join(json.dumps({"text": row}) + "\n" for row in rows))
    for path in as_csv, as_json:
        found = list(read_rows(path, ReadOptions()))
        assert [row.split() for row in found] == [row.split() for row in rows]
