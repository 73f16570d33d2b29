import pytest
from eval_samples import bag, real_data, sentences, write, write_mr, write_sst2

from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.eval import evaluate
from fakesent_tf.eval.plan import plan
from fakesent_tf.eval.tasks.catalog import TASKS, TextFiles
from fakesent_tf.eval.tasks.labelled import Columns, read_labelled
from fakesent_tf.eval.tasks.sources import manifest

SOURCES = {task.name: task.source for task in TASKS}


@pytest.mark.parametrize(
    ("task", "line", "expected"),
    [
        ("TREC", "LOC:city Where is it ?", ("LOC", "Where is it ?", None)),
        ("SST2", "so  good \t1", ("1", "so good", None)),
        ("SST5", "3 2 of a kind", ("3", "2 of a kind", None)),
        ("MRPC", '1\t7\t8\t" Yes\tNo "', ("1", '" Yes', 'No "')),
        ("SICKEntailment", "1\tA\tB\t4.5\tNEUTRAL", ("NEUTRAL", "A", "B")),
        ("SICKRelatedness", "1\tA\tB\t4.5\tNEUTRAL", ("4.5", "A", "B")),
        ("STSBenchmark", "g\tf\t2012\t1\t0.250\tA\tB\tcredit", ("0.250", "A", "B")),
    ],
)
def test_formats(tmp_path, task, line, expected):
    source = SOURCES[task]
    header = [source.format.header + "\tmore"] if source.format.header else []
    for file in source.files:
        write(tmp_path / file.path, [*header, line, ""], "\r\n", "utf-8-sig")
    rows = [example[:4] for example in source.read(tmp_path).examples]
    assert rows == [(file.part, *expected) for file in source.files]


def test_blank_lines_are_examples_and_character_0x85_ends_no_line(tmp_path):
    write(tmp_path / "downstream/CR/custrev.pos", ["café\x85 good", ""])
    write(tmp_path / "downstream/CR/custrev.neg", ["bad"])
    assert SOURCES["CR"].read(tmp_path).sentences == ["", "bad", "café good"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "past_present.txt is empty"),
        (b"tr\tPAST\tHe ran .\nxx\tPAST\tNo .\n", "past_present.txt, line 2: expected tr, va"),
        (b"tr\tPAST\tHe ran .\nte\tPAST\tNo .\n", "has no validation examples"),
    ],
)
def test_bad_files_name_the_place_and_the_remedy(tmp_path, content, message):
    write(tmp_path / "probing/past_present.txt", []).write_bytes(content)
    with pytest.raises(InputError, match=f"{message}.*fakesent download"):
        plan(["tense"], tmp_path, 10)


def test_a_score_off_the_scale_is_refused(tmp_path):
    for file in SOURCES["SICKRelatedness"].files:
        write(tmp_path / file.path, ["1\tA\tB\t45\tNEUTRAL"])
    with pytest.raises(InputError, match="line 1: the score 45 is not between 1 and 5"):
        plan("SICK-R", tmp_path, 10)


def test_all_runs_what_is_there_and_lists_the_rest(tmp_path, capsys):
    write_mr(tmp_path)
    write_sst2(tmp_path)
    assert [job.name for job in plan("all", tmp_path, 10)] == ["MR", "SST2"]
    assert "No data for CR, SUBJ" in capsys.readouterr().err
    assert [job.name for job in plan("sst, mr,SST-2", tmp_path / "downstream", 10)] == [
        "SST2",
        "MR",
    ]


@pytest.mark.parametrize(
    ("tasks", "folder", "error", "message"),
    [
        ("CR,all", ".", InputError, "custrev.pos is missing.*fakesent download"),
        ("probing", ".", InputError, "no task to run"),
        ("MR", "absent", InputError, "There is no folder"),
        ("MR", None, InputError, "--data_dir"),
        ("SICKRelated", ".", SettingsError, "Did you mean SICKRelatedness"),
        ("MR", ".", InputError, "too small for 10 folds.*--folds=4"),
    ],
)
def test_mistakes_in_the_request(tmp_path, tasks, folder, error, message):
    write_mr(tmp_path, count=6)
    with pytest.raises(error, match=message):
        plan(tasks, folder and tmp_path / folder, 10)


def test_download_covers_every_text_task():
    needed = {f.path for s in SOURCES.values() if isinstance(s, TextFiles) for f in s.files}
    assert needed <= {source.path for source in manifest()}


ROWS = [(text, cue) for cue in ("good", "bad") for text in sentences(cue, 40)]


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("own.csv", ["id,Text,Label"], '7,"{}",{}'),
        ("own.tsv", ["sentence\tmood"], "{}\t{}"),
        ("own.tsv", ["sentence\tmood\t"], "{}\t{}\t"),
        ("own.jsonl", [], '{{"text": "{}", "label": "{}"}}'),
    ],
)
def test_own_file_is_a_task(tmp_path, name, header, row):
    path = write(tmp_path / name, header + [row.format(*cells) for cells in ROWS])
    result = evaluate(bag, [path], folds=3)[str(path)]
    assert result["accuracy"] > 90
    assert result["test_examples"] == 80


def test_own_pairs_splits_and_respelled_labels(tmp_path, capsys):
    rows = ["a,b,1,train", "c,d,1.0,Train", "e,f,False,train", "g,h, false ,train", "i,j,1e+00,dev"]
    path = write(tmp_path / "own.csv", ["one,two,same,split", *rows, ",,,", "k,l,FALSE,test"])
    data = read_labelled(path, Columns(ReadOptions(text_column="one"), pair="two"))
    assert [example.label for example in data.examples[:4]] == ["1", "1", "False", "False"]
    rows = [example[:4] for example in data.examples[4:]]
    assert rows == [("validation", "1", "i", "j"), ("test", "False", "k", "l")]
    assert "'1' and '1.0' and '1e+00'; 'FALSE' and 'False' and 'false'" in capsys.readouterr().err


def test_own_texts_and_labels_are_tidied(tmp_path):
    rows = ["cafe\u0301,e\u0301", "\x1b[32mcafé,é", "café,b", "café ,b"]
    data = read_labelled(write(tmp_path / "own.csv", ["text,label", *rows]), Columns())
    assert {example[1:3] for example in data.examples} == {("é", "café"), ("b", "café")}


def test_other_labels_keep_their_spelling(tmp_path, capsys):
    labels = ["US", "us", "01", "1", "1.1", "1.10", "2", "²"] * 3
    path = write(tmp_path / "own.csv", ["text,label", *(f"a,{label}" for label in labels)])
    assert {example.label for example in read_labelled(path, Columns()).examples} == set(labels)
    assert "stay apart: 'US' and 'us'." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["text,label", "a,x", "b,"], "line 3: 'label' is empty"),
        (["text,label"], "has no rows"),
        (["text", "a fine day"], "--delimiter"),
        (["text,stars,mood", "a,1,x"], "--label_column"),
        (["text,label", "a,x", "b,x"], "at least two classes"),
        (["text,label", "a,0.1", "b,0.2", "c,0.3"], "3 different values"),
        (["text,label,split", "a,x,later"], "line 2: the split is 'later'"),
        (["text,label,split", "a,x,train", "b,y,dev"], "no test rows"),
    ],
)
def test_mistakes_in_own_file(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        read_labelled(write(tmp_path / "own.csv", lines), Columns())


def test_real_downstream_files_have_the_published_sizes():
    sizes = {job.name: len(job.data) for job in plan("downstream", real_data("senteval"), 10)}
    assert sizes == {task.name: task.size for task in TASKS if task.group == "downstream"}


@pytest.mark.parametrize(("folder", "tasks"), [("probing-novels", 10), ("retrieval", 1)])
def test_real_stand_ins_are_read_and_not_taken_for_the_published_data(folder, tasks):
    assert [job.full_size for job in plan("all", real_data(folder), 10)] == [False] * tasks
