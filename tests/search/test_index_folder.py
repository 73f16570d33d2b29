"""The `index` and `search --index` commands, and the folder that they share."""

import errno
import json
import re
import shlex
import shutil
import signal
import zipfile
from pathlib import Path

import pytest
from index_samples import light_models, prose
from samples import ROOT, python, write_lines
from tiny_teachers import write_transformer

from fakesent_tf import FakesentError, Index
from fakesent_tf.cli.main import execute
from fakesent_tf.core.storage import index_folder
from fakesent_tf.search import encoder, index, terms

UPDATE = ["index", "--input=help", "--output=help.index"]
RECORD = Path("help.index/search-index.json")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    student, _ = light_models(folder)
    (folder / "help/birds").mkdir(parents=True)
    write_lines(folder / "help/birds/owl.md", ["# Owls", prose(9), "## Faults", "Error E1042."])
    write_lines(folder / "help/fox.md", [prose(5, 1), "## More", prose(5, 2)])
    write_lines(folder / "help/goat.txt", ["A goat\x1b]0;x\x07 paints\x9b.", "Twice\tover."])
    flags = [f"--model={student}", f"--input={folder}/help", f"--output={folder}/help.index"]
    assert execute(["index", *flags]) == 0
    return folder


@pytest.fixture(autouse=True)
def in_a_copy(built, tmp_path, monkeypatch):
    hidden = shutil.ignore_patterns(".*")
    monkeypatch.chdir(shutil.copytree(built, tmp_path / "moved #1?", ignore=hidden))


@pytest.fixture
def encoded(monkeypatch):
    texts, encode = [], encoder.Encoder.__call__

    def spy(self, some, *halvings):
        texts.extend([] if halvings else some)
        return encode(self, some, *halvings)

    monkeypatch.setattr(encoder.Encoder, "__call__", spy)
    return texts


def answers(folder="help.index"):
    return Index.load(folder).search(["E1042", "a goat paints", "the old fox"])


def edit():
    Path("help/goat.txt").unlink()
    write_lines(Path("help/fox.md"), [prose(5, 1), "## More", prose(5, 3)])
    write_lines(Path("help/new.md"), ["A goat paints hills."])


def test_search_prints_ids_and_passages_as_lines_or_as_json(capsys):
    shutil.rmtree("help")
    shutil.rmtree("student")
    assert execute(["search", "--index=help.index", "--query=what is e1042", "--top_k=1"]) == 0
    score, id, passage = capsys.readouterr().out.removesuffix("\n").split("\t")
    assert float(score) > 1 and id == "birds/owl.md" and passage.endswith("Error E1042.")
    assert execute(["search", "--index=help.index", "--query=twice", "--jsonl"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 3 and all(map(str.isprintable, lines))
    assert json.loads(lines[0]) == {
        "query": "twice",
        "rank": 1,
        "id": "goat.txt",
        "score": round(Index.load("help.index").search("twice")[0].score, 4),
        "title": "goat",
        "heading": None,
        "anchor": None,
        "passage": "A goat\x1b]0;x\x07 paints\x9b.\nTwice\tover.",
    }
    assert execute(["search", "--index=help.index", "--query=a", "--model=classifier"]) == 2
    assert execute(["search", "--index=help.index", "--query=goat", "--within=birds/"]) == 0
    assert capsys.readouterr().out.split("\t")[1::2] == ["birds/owl.md"]
    assert execute(["search", "--index=help.index", "--query=goat", "--within=/birds"]) == 2


def test_an_update_encodes_what_is_new_and_equals_a_fresh_index(encoded, capsys):
    edit()
    Path("help.index/notes.txt").touch()
    assert execute(UPDATE) == 0
    assert encoded == ["fox: More", "new", f"More\n{prose(5, 3)}", "A goat paints hills."]
    assert "Encoded 2 new passage(s), and dropped 1 document(s)" in capsys.readouterr().err
    assert len(list(Path("help.index").glob("data-*"))) == 1
    assert Path("help.index/notes.txt").exists()
    for _ in range(2):  # An index among its documents is not one of them.
        assert execute(["index", "--model=student", "--input=help", "--output=help/inner"]) == 0
    assert "Left out" not in capsys.readouterr().err
    fresh, updated = (sum(answers(folder), []) for folder in ("help/inner", "help.index"))
    assert [(hit.id, hit.sentence) for hit in fresh] == [(hit.id, hit.sentence) for hit in updated]
    assert [hit.score for hit in fresh] == pytest.approx([hit.score for hit in updated], abs=0.01)


def test_another_model_encodes_everything_again(encoded):
    earlier = Index.load("help.index")
    Index.build("student", ["A goat paints.", prose(5, 1)], titles=["", "fox"], reuse=earlier)
    assert encoded == ["A goat paints."]
    assert execute([*UPDATE, "--model=classifier"]) == 0
    assert {text for _, text, _ in earlier.passages()} < set(encoded)


def test_the_mix_of_judged_queries_outlasts_an_update(capsys):
    rows = "Where do owls live?,fox.md,1", "And bats?,bat.md,2", "And cats?,cat.md,0"
    write_lines(Path("asked.csv"), ["query,id,score", *rows])
    assert execute([*UPDATE, "--judged=asked.csv"]) == 0
    assert "1 judged id(s), such as 'bat.md', name no document" in capsys.readouterr().err
    RECORD.write_text(json.dumps(json.loads(RECORD.read_text()) | {"keyword_weight": 0.77}))
    assert execute(UPDATE) == 0
    assert "77% of a score, as chosen on 2 judged queries" in capsys.readouterr().err
    write_lines(Path("asked.csv"), ["query,id", "Where do owls live?,fox"])
    assert execute([*UPDATE, "--judged=asked.csv"]) == 1
    assert "No judged query names a document" in capsys.readouterr().err


def test_a_named_language_outlasts_an_update(capsys):
    assert execute([*UPDATE, "--language=de-AT"]) == execute(UPDATE) == 0
    assert capsys.readouterr().err.count("Keywords (de)") == 2


def test_the_page_on_search_runs(capsys, monkeypatch):
    page = (ROOT / "docs/search.md").read_text().replace("runs/distill", "student")
    monkeypatch.setattr(encoder, "MINILM", str(write_transformer(Path("default"))))
    shutil.rmtree("help.index")
    write_lines(Path("asked.csv"), ["query,id", "Where do owls live?,birds/owl.md"])
    write_lines(Path("questions.txt"), ["Where do owls live?"])
    for command in re.findall(r"(?m)^fakesent ((?:index|search) .*)", page):
        assert execute(shlex.split(command)) == 0, command
    assert "\tbirds/owl.md\t" in capsys.readouterr().out
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    assert names["hit"].title == "Owls" and len(Index.load("small.index")) == 2


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("search.encoder.Encoder.__call__", KeyboardInterrupt()),
        ("core.files.write_json", OSError(errno.ENOSPC, "No space left on device")),
    ],
    ids=["interrupted", "disk full"],
)
def test_a_failed_update_changes_nothing(step, error, monkeypatch):
    def fail(*_):
        raise error

    before, paths = answers(), sorted(Path().rglob("[!.]*"))
    write_lines(Path("help/fox.md"), ["Another fox."])
    with monkeypatch.context() as patch:
        patch.setattr(f"fakesent_tf.{step}", fail)
        assert execute(UPDATE) != 0
        assert execute(["index", "--model=student", "--input=help", "--output=a/b"]) != 0
    assert answers() == before and sorted(Path().rglob("[!.]*")) == paths


def test_a_killed_update_leaves_the_old_index_and_the_next_tidies_up():
    script = f"""if True:
        import os, signal
        from fakesent_tf.cli.main import execute
        from fakesent_tf.core import files

        files.write_json = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        execute({UPDATE})
    """
    before = answers()
    edit()
    with python("-c", script) as process:
        assert process.wait() == -signal.SIGKILL
    assert answers() == before and len(list(Path("help.index").glob("data-*"))) == 2
    assert execute(UPDATE) == 0
    assert answers() != before and len(list(Path("help.index").glob("data-*"))) == 1


@pytest.mark.parametrize("files_are_open", [False, True])
def test_readers_are_safe_during_an_update(files_are_open, monkeypatch):
    opened, before, ranker = Index.load("help.index"), answers(), index.Ranker
    edit()

    def overtaken(*arguments):  # The update ends while this reader is halfway through opening.
        monkeypatch.setattr(index, "Ranker", ranker)
        early = files_are_open and ranker(*arguments)
        assert execute(UPDATE) == 0
        return early or ranker(*arguments)

    monkeypatch.setattr(index, "Ranker", overtaken)
    assert answers()[1][0].id == "new.md"
    assert opened.search(["E1042", "a goat paints", "the old fox"]) == before
    with pytest.raises(FakesentError, match="has changed since"):
        opened.save("copy")


def test_a_second_writer_is_turned_away(capsys):
    before = answers()
    with index_folder.updating(Path("help.index")) as data:
        assert execute(UPDATE) == 1
        assert "Another process is writing" in capsys.readouterr().err
        assert data.exists() and answers() == before


def test_what_is_not_an_index_is_never_replaced_nor_is_an_index(capsys):
    assert execute(["index", "--model=student", "--input=help", "--output=help"]) == 2
    assert (
        execute(["encode", "--model=student", "--input=help/goat.txt", f"--output={RECORD}"]) == 2
    )
    assert execute(["search", "--index=help", "--query=owl"]) == 1
    errors = capsys.readouterr().err
    assert "is not an index" in errors and "part of the index" in errors and "no index at" in errors


def test_damage_to_any_file_is_named_and_a_new_build_mends_it():
    before = answers()
    for path in [RECORD, *filter(Path.is_file, Path("help.index").glob("data-*/**/*"))]:
        whole = path.read_bytes()
        for damaged in whole[:-9], whole[:-2] + bytes([whole[-2] ^ 1]) + whole[-1:]:
            path.write_bytes(damaged)
            with pytest.raises(FakesentError, match="help.index is damaged"):
                answers()
        path.write_bytes(whole)
    path.unlink()
    assert execute(UPDATE) == 1
    assert execute([*UPDATE, "--model=student"]) == 0
    assert answers() == before


def test_a_newer_format_is_neither_read_nor_replaced(capsys):
    RECORD.write_text(json.dumps({"format_version": index_folder.INDEX_FORMAT_VERSION + 1}))
    assert execute(["search", "--index=help.index", "--query=owl"]) == 1
    assert execute([*UPDATE, "--model=student"]) == 1
    assert capsys.readouterr().err.count("a newer release wrote it") == 2


def test_format_1_finds_what_its_release_found_and_can_be_updated(encoded, capsys):
    with zipfile.ZipFile(ROOT / "tests/formats/index-1.zip") as archive:
        archive.extractall("pinned")
    old = Index.load("pinned/help.index")
    assert "keywords are being rebuilt in memory" in capsys.readouterr().err
    for query, expected in json.loads(Path("pinned/expected.json").read_text()).items():
        hits = old.search(query)
        assert [[hit.id, hit.sentence] for hit in hits] == [hit[:2] for hit in expected]
        # The last has no keyword, so its score shows that the stored vectors are read rightly.
        assert hits[-1].score == pytest.approx(expected[-1][2], abs=0.01)
    encoded.clear()
    write_lines(Path("rows.txt"), ["The cafés are closing today.", "A new goat."])
    assert execute(["index", "--input=rows.txt", "--output=pinned/help.index", "--allow_drop"]) == 0
    assert encoded == ["A new goat."] and len(list(Path("pinned/help.index").glob("data-*"))) == 1
    assert Index.load("pinned/help.index").search("cafe")[0].id == "1"
    assert "rebuilt" not in capsys.readouterr().err


def test_format_2_opens_with_its_pretrained_encoder():
    with zipfile.ZipFile(ROOT / "tests/formats/index-2.zip") as archive:
        archive.extractall("pinned")
    [hit] = Index.load("pinned").search("a goat", 1)
    assert (hit.id, hit.title, hit.anchor) == ("farm.md", "Farm", "in-the-barn")


def test_keywords_are_rebuilt_when_the_stemmer_has_changed(monkeypatch):
    monkeypatch.setattr(index, "TERMS_VERSION", "newer")
    monkeypatch.setitem(terms._STEMMERS, "en", "finnish")  # It leaves the s of "paints".
    ranker = index.ranker_of(Index.load("help.index"))
    assert "goat.txt" in ranker.rankings(['"paints"'], [1], 3)[1][0]


def test_an_index_opens_with_no_temporary_folder(monkeypatch, capsys):
    before = answers()
    monkeypatch.setattr("tempfile.tempdir", str(Path("missing").absolute()))
    assert answers() == before and "TMPDIR" in capsys.readouterr().err


def test_an_update_that_would_drop_much_needs_a_flag(capsys):
    before = answers()
    Path("help/birds/owl.md").unlink()
    assert execute(UPDATE) == 1 and "a folder that is now empty" in capsys.readouterr().err
    shutil.rmtree("help")
    Path("help").mkdir()
    write_lines(Path("help/README.md"), ["Mount the pages here."])
    assert execute([*UPDATE, "--model=classifier"]) == 1
    assert "drop 3 of the index's 3" in capsys.readouterr().err and answers() == before
    assert execute([*UPDATE, "--allow_drop"]) == 0 and len(Index.load("help.index")) == 1


@pytest.mark.parametrize(("left", "status"), [(15, 0), (14, 1)])
def test_an_update_may_drop_a_quarter(left, status):
    command = ["index", "--model=student", "--input=rows.txt", "--output=rows.index"]
    for count, expected in (20, 0), (left, status):
        write_lines(Path("rows.txt"), ["An owl."] * count)
        assert execute(command) == expected


def test_only_data_that_an_update_wrote_is_deleted():
    assert execute(UPDATE) == 0
    [data] = Path("help.index").glob("data-*")
    backup = shutil.copytree(data, Path("help.index/data-202601010000"))
    for output, status in ("help.index", 0), ("other", 2):
        pages = shutil.copytree("help", Path(output, "data-202612291200"))
        command = ["index", "--model=student", f"--input={pages}", f"--output={output}"]
        assert execute(command) == status and (pages / "fox.md").exists()
    assert backup.exists() and not data.exists() and len(Index.load("help.index")) == 3


def test_an_update_reads_a_table_as_before():
    rows = ["id,sku,name,title,body,notes", "1,b,Owl,x,It hunts at night.,See the old goat here."]
    write_lines(Path("t.csv"), rows)
    command = ["index", "--input=t.csv", "--output=t.index"]
    flags = ["--model=student", "--id_column=2", "--title_column=name", "--text_column=notes"]
    assert execute([*command, *flags]) == 0
    write_lines(Path("t.csv"), [f"first,{rows[0]}", f"0,{rows[1]}"])
    for more, title in ([], "Owl"), (["--title_column="], None), ([], None):
        assert execute([*command, *more]) == 0
        [hit] = Index.load("t.index").search("goat")
        assert (hit.id, hit.title, hit.sentence) == ("b", title, "See the old goat here.")
