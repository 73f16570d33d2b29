import bz2
import csv
import gzip
import hashlib
import io
import json
import lzma
import random
import re
import sys
import tracemalloc
import unicodedata
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakesent_tf import FakesentError, preview
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.reading import corpus_files, fingerprint, read_corpus, read_rows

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


def zipped(text, member="inner.txt"):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(member, text)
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
    "table.zip": zipped(table(NUMBERED), "inner.csv"),
    "table.csv.zip": zipped(table(NUMBERED), "inner"),
    "commas.tsv": table(NUMBERED),
    "hint.csv": "sep=;\n" + table(NUMBERED, ";"),
    "spanning.csv": table(
        [["Content", "", "", "Score"], ["n", "remark", "day", "stars"]]
        + [[1, text, 2, 3] for text in LINES]
    ),
    "lone-column.csv": "text\n" + PLAIN,
    "lone-padded.csv": 'text\n"' + '",\n"'.join(t.replace('"', '""') for t in LINES) + '"\n',
    "array.json": json.dumps([{"text": text, "spans": [{"at": 1}]} for text in LINES], indent=2),
    "strings.json": json.dumps(LINES),
    "wrapper.json": json.dumps({"count": 4, "items": [{"text": text} for text in LINES]}),
    "long-first.jsonl": "".join(json.dumps({"text": t, "x": "y" * 300_000}) + "\n" for t in LINES),
    "notes.md": PLAIN,
    "records.jsonl": "".join(json.dumps({"n": 1, "post": {"body": t}}) + "\n" for t in LINES),
}


@pytest.mark.parametrize("name", KINDS)
def test_files_as_users_save_them(tmp_path, name):
    assert read(saved(tmp_path, name, KINDS[name])) == LINES


def test_real_files_give_their_known_result(real_data):
    expected = (real_data / "inputs/expected.txt").read_text("utf-8").splitlines()
    results = {path.name: read(path) for path in (real_data / "inputs/corpus").iterdir()}
    assert results and results == dict.fromkeys(results, expected)


def test_real_awkward_files_are_read_or_refused(real_data):
    for name, known in json.loads((real_data / "inputs/reading.json").read_bytes()).items():
        try:
            assert read(real_data / "inputs/reading" / name) == known["sentences"], name
        except FakesentError:
            assert known["may_refuse"], name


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
        tmp_path, "a.csv", table([["question", "reply"], *zip(LINES, LINES[::-1], strict=True)])
    )
    with pytest.raises(FakesentError, match="--text_column from: question, reply"):
        read(path)
    assert read(path, text_column="reply") == LINES[::-1]


def test_it_says_what_it_detected_and_flags_overrule_it(tmp_path, capsys):
    path = saved(tmp_path, "a.csv", KINDS["titled.csv"].encode("utf-16"))
    read(path)
    assert "utf-16, separator ';', header on line 3, column 'remark'" in capsys.readouterr().err
    assert read(saved(tmp_path, "b.txt", "Паром ушёл.".encode("cp1251")), encoding="cp1251") == [
        "Паром ушёл."
    ]
    assert len(read(saved(tmp_path, "c.txt", KINDS["paragraphs.txt"]), layout="lines")) == 2


BAD = {
    "empty.txt": (b"", "no text in .*empty.txt"),
    "binary.txt": (bytes(range(256)) * 9, "encoding of .*binary.txt.* binary file"),
    "cut.txt.gz": (gzip.compress(PLAIN.encode() * 50)[:-30], "cut.txt.gz is cut short"),
    "cut.jsonl": (b'{"text": "One line."}\n{"text": "Tw', "cut.jsonl, line 2"),
    "cut.csv": (b'id,text\n1,"A whole one."\n2,"Never clo', "cut.csv, line 3"),
    "page.htm": (b"<p>A fragment.</p>", "page.htm is markup.*--format=text"),
    "joined.csv": (b"id,text\n1,One.\nid,text\n2,Two.", "line 3 repeats the header"),
    "clauses.csv": (b"Yes, we did.\nYes, at last.\nMaybe so.", "--delimiter.*--format=text"),
    "broad.csv": (b"text" + b",n" * 40_000 + b"\nOne.", "more than 16,384 columns"),
    "broad.json": (json.dumps(dict.fromkeys(range(40_000), "a")).encode(), "16,384 columns"),
    "chat.jsonl": (b'{"id": 1, "turns": [{"say": "Hi."}]}\n' * 2, "'turns' holds a list.*jq"),
    "late.jsonl": (b'{"text": "Hi."}\n' * 2000 + b'{"text": [["a"]]}', "'text' holds a list"),
    "columns.json": (b'{"text": ["One.", "Two."], "label": [1, 2]}', "item 1: not a record"),
    "rows.json": (b'[["One.", 1], ["Two.", 2]]', "item 1: not a record"),
    "cut.json": (b'[\n{"text": "One."},\n{"text": "Tw', "cut.json, line 3"),
    "wide.csv": (b"id,text\n1,Fine.\n2,Well, no.\n", "wide.csv, line 3: 3 cells"),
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


def test_a_nul_cuts_nothing_short(tmp_path):
    path = saved(tmp_path, "a.txt", f"{PLAIN}One\0two.\n")
    assert [text for _, text in read_corpus([str(path)], ReadOptions())] == [*LINES, "One two."]


@pytest.mark.parametrize("name", ["a.txt", "a", "a.log", "-"])
@pytest.mark.parametrize(
    "first", ["Home|About|Text|Contact", "id,text", "<html>", '{"text": "a"}', "__label__a b"]
)
def test_text_is_lines_whatever_it_starts_with(tmp_path, monkeypatch, name, first):
    lines = [first, *LINES * 9]
    path = saved(tmp_path, name, "\n".join(lines))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert list(read_rows("-" if name == "-" else path, ReadOptions())) == lines


def test_a_table_under_another_name_needs_its_format(tmp_path):
    path = saved(tmp_path, "a.txt", table(NUMBERED, "\t").encode("utf-16"))
    assert read(path, format="csv") == LINES
    with pytest.raises(FakesentError, match="--format=csv"):
        read_rows(path, ReadOptions(delimiter="tab"))


def test_no_row_is_dropped_for_its_content(tmp_path):
    texts = ["```", "```csv", "# A note", "sep=;", "Total", "NA", "'=1", *LINES]
    path = saved(tmp_path, "a.csv", table([["text", "label"], *([text] for text in texts)]))
    assert list(read_rows(path, ReadOptions())) == texts


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Паром ушёл в полдень, и на пристани никого не осталось.\nМы ждали до вечера."),
        ("shift_jis", "船は正午に出ました。\n港には誰もいませんでした。"),
        ("gb18030", "渡船中午就开走了，码头上一个人也没有。\n我们一直等到晚上。"),
        (
            "cp1250",
            "Prom odpłynął w południe i nikt już nie czekał.\nPóźniej zaczęło się ściemniać.",
        ),
        ("utf-16", "The sign said 船 and 해, and no more."),
    ],
)
def test_encodings_are_detected(tmp_path, capsys, encoding, text):
    for times in 1, 5_000:  # The longer file's sample can end inside a character.
        path = saved(tmp_path, "a.txt", (" " + f"{text}\n" * times).encode(encoding))
        assert "\n".join(read_rows(path, ReadOptions()))[1:] == "\n".join([text] * times)
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "start",
    [PLAIN * 20, PLAIN + "We waited for the boat.\n" * 500, "Plain words.\n" * 30_000],
    ids=["mixed", "nearly ascii", "late"],
)
def test_a_stray_byte_stops_reading(tmp_path, start):
    path = saved(tmp_path, "a.txt", start.encode() + b"A na\xefve caf\xe9.\n")
    with pytest.raises(FakesentError, match="--encoding"):
        list(read_rows(path, ReadOptions()))
    with pytest.raises(FakesentError, match=f"line {len(start.splitlines()) + 1}: a byte"):
        list(read_rows(path, ReadOptions(encoding="utf-8")))


def test_a_late_accent_is_utf_8(tmp_path):
    path = saved(tmp_path, "a.txt", "A ~{b~} +AGE- c.\n" * 30_000 + "Café.")
    assert {*read_rows(path, ReadOptions())} == {"A ~{b~} +AGE- c.", "Café."}


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text,shop\nok,The one by the pier\nno,The one on the hill", ["ok", "no"]),
        ("No.,Remark\n1,It was a fine day.", ["It was a fine day."]),
        ("id,What did you make of it?\n1,It was a fine day.", ["It was a fine day."]),
        ("Is it open?,a\nIt was a fine day.,a", ["Is it open?", "It was a fine day."]),
        ("A-1,Too slow\nA-2,It was a very fine day.", ["Too slow", "It was a very fine day."]),
        ("We set off.,body\nIt was fine.,body", ["We set off.", "It was fine."]),
        ("text,mood\ntext,a\n" + "So it was.,b\n" * 30, ["text"] + ["So it was."] * 30),
        (",0\n0,It was a fine day.", ["It was a fine day."]),
        ("Review\nIt was a fine day.\nWe set off.", ["It was a fine day.", "We set off."]),
        ("Survey of May\n\ntext\nWe set off.", ["We set off."]),
        ("We set off.\nIt was a fine day.", ["We set off.", "It was a fine day."]),
        ("Nachricht;Art\n" + "Wo ist das Paket?;a\n" * 9, ["Wo ist das Paket?"] * 9),
        ('id, text \n1, "Well, we set off." \n', ["Well, we set off."]),
        ("n,What did you make of it?\n1,It was a fine day.", None),
        ("We set off.,\nIt was a fine day.,3", None),
        ("We set off.,content\nIt was a fine day.,sad", None),
        ("Saved,2020-01-02\ntext,day\nWe set off.,2020-01-01", None),
        ("Remark,2020\nIt was a fine day.,3", None),
        ("Remark\nIt was a fine day.", None),
        ("oak\nash\nbody\nelm", None),
    ],
)
def test_a_header_is_clear_or_is_asked_for(tmp_path, content, texts):
    path = saved(tmp_path, "a.csv", content)
    if texts:
        assert list(read_rows(path, ReadOptions())) == texts
    else:
        with pytest.raises(FakesentError, match="--header_row"):
            read_rows(path, ReadOptions())


def test_header_row_settles_a_doubt(tmp_path, capsys):
    path = saved(tmp_path, "a.csv", "Thanks\nIt was a fine day.\n")
    assert len(list(read_rows(path, ReadOptions(header_row=0)))) == 2
    assert len(list(read_rows(path, ReadOptions(header_row=1)))) == 1
    assert "Warning" not in capsys.readouterr().err


def test_a_missing_json_value_is_a_blank_row(tmp_path):
    path = saved(tmp_path, "a.json", '[{"text": null}, {"text": NaN}, {"text": ["a", "b"]}]')
    assert list(read_rows(path, ReadOptions())) == ["", "", "a b"]


def test_plain_quotes_in_a_tsv_file_are_text(tmp_path):
    texts = ['"Never', 'again"', '"So"', 'A 5" nail']
    path = saved(tmp_path, "a.tsv", "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts))
    assert list(read_rows(path, ReadOptions())) == texts


def random_table(draw):
    """A file's name, bytes and texts, the flags that fit it, and whether it needs none."""
    words = ["the", "ferry", "left,", "café", "noon;", '"so"', "a|b", "text", "12", "it's", "on"]
    texts = [
        " ".join(draw.choices(words, k=draw.randint(4, 9))) + draw.choice([".", "?", "", "\nend."])
        for _ in range(draw.randint(3, 30))
    ]
    others = {
        draw.choice(["id", "No.", ""]): lambda: draw.randint(1, 999),
        draw.choice(["label", "mood"]): lambda: draw.choice(["good", "bad", "content"]),
        "day": lambda: f"2020-0{draw.randint(1, 9)}-11",
        "stars": lambda: draw.choice(["4,5", "3", ""]),
    }
    columns = [(draw.choice(["text", "TEXT", "Sentence", "Remark", "Your view?"]), texts)]
    for name in draw.sample(list(others), draw.randint(0, 4)):
        columns.append((name, [others[name]() for _ in texts]))
    draw.shuffle(columns)
    rows = [*zip(*(cells for _, cells in columns), strict=True)]
    header_row = 0
    if draw.random() < 0.7:
        padding = [""] * (len(columns) - 1) * draw.randint(0, 1)
        titles = [["Harbour survey", *padding], ["", *padding]][: draw.randint(0, 2)]
        rows = [*titles, [name for name, _ in columns], *rows]
        header_row = len(titles) + 1
    stream, delimiter = io.StringIO(), draw.choice(",;|\t")
    csv.writer(
        stream,
        delimiter=delimiter,
        quoting=draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        lineterminator=draw.choice(["\n", "\r\n"]),
    ).writerows(rows)
    content = stream.getvalue().encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"]))
    is_named = any(name.lower() in ("text", "sentence") for name, _ in columns)
    is_ordinary = is_named and (header_row == 1 or (header_row and len(columns) > 2))
    flags = ReadOptions(delimiter=delimiter, header_row=header_row)
    return "a.tsv" if delimiter == "\t" else "a.csv", content, texts, flags, is_ordinary


def test_a_table_in_any_dialect_is_never_misread(tmp_path):
    for seed in range(500):
        name, content, texts, flags, is_ordinary = random_table(random.Random(seed))
        path = saved(tmp_path, name, content)
        try:
            found = list(read_rows(path, ReadOptions()))
        except FakesentError as error:
            assert not is_ordinary and re.search("--header_row|--delimiter", str(error)), seed
            found = list(read_rows(path, flags))
        assert found == texts, seed


def test_the_order_of_lines_changes_nothing(tmp_path):
    lines = [f"We saw boat {n}." + " It was red." * (n < 600) for n in range(2_000)]
    for order in lines, lines[::-1], random.Random(0).sample(lines, len(lines)):
        assert read(saved(tmp_path, "a.txt", "\n".join(order))) == order


def test_a_folder_leaves_out_what_runs_wrote(tmp_path):
    own = [tmp_path / name for name in ("a.md", "logs/b.txt", "other/config.json")]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text('{"text": "Mine."}')
    for run in tmp_path, tmp_path / "runs[1]/drop":
        for name in "heldout.txt", "metrics.json", "prepared/index.json", "export/1/README.md":
            (run / name).parent.mkdir(parents=True, exist_ok=True)
            (run / name).write_text("Ours.")
        (run / "export/1/saved_model.pb").touch()
        (run / "config.json").write_text('{"format_version": 1, "settings": {}}')
    (run / "report.json").write_text("{}")
    assert corpus_files([str(tmp_path)]) == list(map(str, own))
    assert corpus_files([f"{tmp_path}/*"]) == list(map(str, own))
    assert corpus_files([f"{tmp_path}/**/*.txt"]) == [str(own[1])]
    assert corpus_files([str(run / "heldout.txt")]) == [str(run / "heldout.txt")]


def test_the_fingerprint_is_that_of_stored_runs(tmp_path):
    files = [str(saved(tmp_path, name, name)) for name in "ab"]
    assert fingerprint(files) == hashlib.sha256(b"a\0b\0").hexdigest()


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    saved(tmp_path, "a,b.zip", zipped(PLAIN))
    assert read("~/a,b.zip") == list(read_rows("~/a,b.zip/inner.txt", ReadOptions())) == LINES


@pytest.mark.parametrize(("language", "warns"), [("xx", True), ("German", True), ("de", False)])
def test_an_unknown_language_warns(tmp_path, capsys, language, warns):
    read(saved(tmp_path, "a.txt", PLAIN), language=language)
    assert (f"--language={language}" in capsys.readouterr().err) == warns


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


def test_flags_that_mean_nothing_for_a_file_are_named(tmp_path, capsys):
    path = saved(tmp_path, "a.jsonl", "".join(json.dumps({"text": t}) + "\n" for t in LINES))
    assert read(path, delimiter=";", header_row=1, language="de", text_column="text") == LINES
    warned = [
        line.split()[1] for line in capsys.readouterr().err.splitlines() if "no effect" in line
    ]
    assert warned == ["--delimiter", "--header_row", "--language"]


def test_a_lone_records_list_of_sentences_is_not_joined(tmp_path):
    path = saved(tmp_path, "a.json", json.dumps({"version": "1.0", "data": LINES}))
    with pytest.raises(FakesentError, match="'data' holds a list"):
        read(path)
    assert read(saved(tmp_path, "b.json", json.dumps({"data": LINES}))) == LINES


def test_a_readme_does_not_displace_texts_with_no_suffix(tmp_path):
    saved(tmp_path, "README.md", LINES[0])
    saved(tmp_path, "part-0", "\n".join(LINES[1:]))
    assert read(tmp_path) == LINES
