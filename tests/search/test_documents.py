"""How documents are read, and cut into passages."""

import gzip
import json
import random
import unicodedata
from pathlib import Path

import pandas
import pytest

from fakesent_tf import FakesentError
from fakesent_tf.search.documents import read_source
from fakesent_tf.search.passages import SIZE, cut, halves

PAGE = """---
layout: help
tags: [billing]
---
<!-- A note to the editors. -->
# Refunds and `E1042`

See [the **fees**](https://example.com/a_(b)) and ![a receipt](r.png).<br>

```sh
echo "**kept** [as](it is)"
```
"""


def read(path, **columns):
    return [document[:3] for document in read_source(path, columns, {}).documents]


def test_a_folder_gives_a_document_for_each_file_with_its_path_as_its_id(tmp_path):
    (tmp_path / "billing").mkdir()
    (tmp_path / "billing/refunds.md").write_text(PAGE, "utf-8-sig", newline="\r\n")
    (tmp_path / "lost-card_v1.2.txt").write_text("a,b\n1,Café\n2,d\n", "utf-16")
    (tmp_path / "empty.md").touch()
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\0\0")
    (tmp_path / "Makefile").write_text("all:")
    (tmp_path / "page.html").write_text("<title>Fees</title><p>Two &lt; three")
    (tmp_path / "sidebar.json").write_text("{}")
    text = 'billing\n\nSee the fees and a receipt .\n\necho "**kept** [as](it is)"'
    assert read(tmp_path) == [
        ("billing/refunds.md", "Refunds and E1042", text),
        ("empty.md", "", ""),
        ("lost-card_v1.2.txt", "lost card v1.2", "a,b\n1,Café\n2,d"),
        ("page.html", "Fees", "Two < three"),
    ]
    assert read(tmp_path / "billing/refunds.md")[0][:2] == ("refunds.md", "Refunds and E1042")


def test_a_table_gives_its_ids_and_titles(tmp_path):
    table = tmp_path / "faq.csv"
    table.write_text("Doc ID,Title,answer,code\n007,How do I pay it?,Pay it by card today.,x\n")
    assert read(table) == [("007", "How do I pay it?", "Pay it by card today.")]
    assert read(table, id_column="code", title_column="2") == [
        ("x", "How do I pay it?", "Pay it by card today.")
    ]
    table.write_text("id,text\n1,One is here.\n,\n,Three has no id.\n")
    with pytest.raises(FakesentError, match="row 3: there is no id in 'id'"):
        read(table)
    with pytest.raises(FakesentError, match="no text, Markdown or HTML documents.*faq.csv"):
        read(tmp_path)


def test_rows_without_ids_are_numbered_and_beirs_folder_is_its_corpus(tmp_path):
    (tmp_path / "lines.txt").write_text("One.\n\nThree.\n")
    assert read(tmp_path / "lines.txt") == [("1", "", "One."), ("2", "", ""), ("3", "", "Three.")]
    (tmp_path / "qrels").mkdir()
    record = json.dumps({"_id": 4, "title": "Owls", "text": "They hunt."})
    (tmp_path / "corpus.jsonl.gz").write_bytes(gzip.compress(record.encode()))
    assert read(tmp_path) == [("4", "Owls", "They hunt.")]


@pytest.mark.parametrize(
    "pieces",
    [["An owl. ", "sees ", "\n\n", "\n## Head\n", "x" * 900], ["猫", "。"], ["น้ำ"], ["é", "\n"]],
    ids=["markdown", "chinese", "thai", "lines"],
)
def test_passages_hold_all_the_text_and_none_is_too_long(pieces):
    choose = random.Random(0)
    for count in (0, 1, 2, 30, 700):
        text = "".join(choose.choices(pieces, k=count))
        passages = cut(text)
        assert "".join("".join(passages).split()) == "".join(text.split())
        assert all(0 < len(passage) <= SIZE for passage in passages)
        assert not any(unicodedata.category(passage[0]) == "Mn" for passage in passages)
        if len(text) > 1:
            assert "".join(halves(text)) == text and all(halves(text))


def test_passages_are_whole_sentences():
    sentences = " ".join(f"Sentence {n} is, e.g. this one, of some length." for n in range(30))
    assert all(text.endswith("length.") and len(text) > SIZE / 2 for text in cut(sentences))
    assert max(map(len, cut("猫が見る。" * 200))) <= 128


@pytest.mark.parametrize(
    ("name", "source", "title", "words"),
    [
        ("a.md", "# Sums\n\nFor $j<i$ add.\n\n## If\n\nk>2.", "Sums", "For $j<i$ add. If k>2."),
        ("a.md", "Type `<!--` and so on to `-->`.", "a", "Type <!-- and so on to -->."),
        ("a.md", "A `List<T>` or Map<String> here.", "a", "A List<T> or Map<String> here."),
        ("a.md", "| Port |\n|---|\n| QZ1<br>QZ2 |", "a", "Port QZ1 QZ2"),
        ("a.md", "<table><tr><td>F1</td><td>F2</td></tr></table>", "a", "F1 F2"),
        ("a.md", f"![A map](data:image/png;base64,{'QUJD' * 9_000})", "a", "A map"),
        ("a.md", "---\ntitle: >-\n  A\n  b\ntags:\n  - x\n  - y\n---\nZ.", "A b", "x, y Z."),
        ("a.md", "---\ntitle: Step 1: pay\n---\nZ.", "Step 1: pay", "Z."),
        ("a.md", '+++\ntitle = "Hugo"\n+++\nZ.', "Hugo", "Z."),
        ("a.mdx", "import A from 'b'\n\n# Tabs\n\n<A>\n    Inside.\n</A>", "Tabs", "Inside."),
        ("a.rst", ".. _top:\n\n=====\nSetup\n=====\n\nRun ``make``.", "Setup", "Run make."),
        ("a.html", "<nav>Up</nav><main><h1>Fees</h1>One<script>x</script></main>No", "Fees", "One"),
    ],
    ids=lambda value: value[:20],
)  # fmt: skip
def test_a_page_gives_the_text_that_its_reader_sees(name, source, title, words, tmp_path):
    (tmp_path / name).write_text(source)
    [(_, found_title, text)] = read(tmp_path)
    assert (found_title, " ".join(text.split())) == (title, words)


def test_html_in_a_cell_is_text_and_a_plain_cell_stays_as_it_is(tmp_path):
    cells = ['<p style="color:red">Cr&egrave;me</p><p>Two</p>', "a<b and *c*>d, ?x&copy=1"]
    (tmp_path / "t.jsonl").write_text("\n".join(json.dumps({"text": cell}) for cell in cells))
    assert [text for *_, text in read(tmp_path / "t.jsonl")] == ["Crème\n\nTwo", cells[1]]


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    for part in "ab":
        pandas.DataFrame({"id": [part], "text": ["Owls."]}).to_parquet(tmp_path / f"{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path) == [("a", "", "Owls."), ("b", "", "Owls.")]


def test_each_real_file_is_read_once_and_ignored_ones_are_not(tmp_path):
    docs = tmp_path / "docs"
    for name in "a.md", "b/c.md", "b/draft.md", "node_modules/x/d.md", "out/e.md", "../far/f.md":
        (docs / name).parent.mkdir(parents=True, exist_ok=True)
        (docs / name).write_text("Words.")
    for link, target in {"b/up": "..", "0.md": "a.md", "top": "..", "near": "../far"}.items():
        (docs / link).symlink_to(target)
    (tmp_path / ".git").mkdir()
    (tmp_path / ".gitignore").write_text("out/\n")
    (docs / "b/.gitignore").write_text("draft.*\n")
    assert [id for id, *_ in read(docs)] == ["a.md", "b/c.md", "near/f.md"]
    assert [id for id, *_ in read(docs / "out")] == ["e.md"]


def test_what_cannot_be_read_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "a.md").write_text("Words.")
    (tmp_path / "more").symlink_to("unmounted")
    with pytest.raises(FakesentError, match="more: it is a link that leads nowhere"):
        read(tmp_path)
    (tmp_path / "unmounted").mkdir()
    listed = Path.iterdir

    def refusing(folder):  # Permissions wouldn't stop the root user.
        if folder.name == "unmounted":
            raise PermissionError(13, "Permission denied")
        return listed(folder)

    monkeypatch.setattr(Path, "iterdir", refusing)
    with pytest.raises(FakesentError, match="unmounted: Permission denied"):
        read(tmp_path)
