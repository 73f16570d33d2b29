"""How documents are read, and cut into passages."""

import gzip
import json
import random
import unicodedata

import pytest

from fakesent_tf import FakesentError
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.search.documents import read_documents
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
    return [tuple(document) for document in read_documents(path, ReadOptions(), **columns)]


def test_a_folder_gives_a_document_for_each_file_with_its_path_as_its_id(tmp_path):
    (tmp_path / "billing").mkdir()
    (tmp_path / "billing/refunds.md").write_text(PAGE, "utf-8-sig", newline="\r\n")
    (tmp_path / "lost-card_v1.2.txt").write_text("a,b\n1,Café\n2,d\n", "utf-16")
    (tmp_path / "empty.md").touch()
    (tmp_path / "logo.png").write_bytes(b"\x89PNG\0\0")
    (tmp_path / "Makefile").write_text("all:")
    (tmp_path / "page.html").write_text("<html>")
    (tmp_path / "sidebar.json").write_text("{}")
    text = 'billing\n\nSee the fees and a receipt.\n\n\necho "**kept** [as](it is)"'
    assert read(tmp_path) == [
        ("billing/refunds.md", "Refunds and E1042", text),
        ("empty.md", "", ""),
        ("lost-card_v1.2.txt", "lost card v1.2", "a,b\n1,Café\n2,d"),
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
    with pytest.raises(FakesentError, match="no text or Markdown documents.*faq.csv"):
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


def test_passages_are_whole_sentences_and_an_edit_stays_under_its_heading():
    sentences = " ".join(f"Sentence {n} is, e.g. this one, of some length." for n in range(30))
    passages = cut(f"## One\n\n{sentences}\n\n## Two\n\n{sentences}")
    assert all(passage.endswith("length.") and len(passage) > SIZE / 2 for passage in passages)
    edited = cut(f"## One\n\nA new start. {sentences}\n\n## Two\n\n{sentences}")
    assert edited[-4:] == passages[-4:] and edited[0] != passages[0]
    assert max(map(len, cut("猫が見る。" * 200))) <= 128
