"""The command line, and the README's examples."""

import io
import json
import os
import re
import shlex
import shutil
import sys
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from samples import ROOT, TEXTS, as_flags, output_of, python, sentences, write_lines
from tiny_teachers import bag_teacher

import fakesent_tf
from fakesent_tf.cli.main import COMMANDS, execute
from fakesent_tf.training.devices import make_strategy

pytestmark = pytest.mark.usefixtures("eager")

WITHOUT_TENSORFLOW = """
import json, sys
from fakesent_tf.cli.main import execute

statuses = [execute(arguments) for arguments in json.loads(sys.argv[1])]
assert "tensorflow" not in sys.modules
print(statuses)
"""


@pytest.fixture
def fakesent(capsys):
    def run(*arguments, status=0):
        assert execute(list(map(str, arguments))) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out.splitlines()

    return run


@pytest.fixture
def texts(tmp_path):
    return write_lines(tmp_path / "texts.txt", TEXTS)


def test_help_and_mistakes_do_not_import_tensorflow():
    helps = [["--help"], *([command, "--help"] for command in COMMANDS)]
    mistakes = [["--objectve=drop"], ["--objective=dorp"], ["--epochs=0"], ["trian"], ["encode"]]
    printed = output_of(python("-c", WITHOUT_TENSORFLOW, json.dumps(helps + mistakes)))
    assert json.loads(printed.splitlines()[-1]) == [0] * len(helps) + [2] * len(mistakes)


def test_help_shows_an_objectives_own_flags_and_defaults(fakesent):
    def flags_of(*flags):
        entries = "\n".join(fakesent(*flags, "--help")).split("\n  --")[1:]
        return {entry.split()[0]: " ".join(entry.split()[1:]) for entry in entries}

    drop, student = flags_of("train"), flags_of("--objective=distill")
    decoder = flags_of("train", "--objective", "next", "--preset=paper")
    assert list(drop)[:2] == ["objective", "corpus"] and "teacher" in list(student)[:6]
    assert "teacher" not in drop and "fakes" not in decoder and "decoder_words" in decoder
    sizes = [flags["hidden_size"].split("Default: ")[1] for flags in (drop, student, decoder)]
    assert sizes == ["128.", "64.", "1200."]
    assert "Default: 3.75" in drop["max_minutes"] and "Default" not in student["max_minutes"]


def test_training_prints_results_and_no_start_up_noise(
    drop_settings, tmp_path, fakesent, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS")
    flags = write_lines(tmp_path / "flags.txt", as_flags(drop_settings | {"max_steps": 5}))
    process = python(ROOT / "absl_main.py", f"--flagfile={flags}")
    printed, messages = process.communicate()
    assert process.returncode == 0 and (tmp_path / "runs/drop/export/1/saved_model.pb").exists()
    ours = "Reading", "Read ", "1,200 sentences", "Vocabulary", "Training drop", "step "
    ours += ("Warning: Detection ended at chance",)
    assert all(line.startswith(ours) for line in messages.splitlines()), messages
    assert re.search(r"Held-out accuracy: \d", printed) and re.search(r"  fake 0\.\d\d  ", printed)
    for suggestion in printed.split("Try next:\n")[1].splitlines()[:3]:
        fakesent(*shlex.split(suggestion)[2:])
    assert np.load(tmp_path / "vectors.npy").shape[1] == 22


def test_encode_and_score_keep_every_row(
    fakesent, drop_run, drop_model, texts, tmp_path, monkeypatch
):
    fakesent("encode", f"--model={drop_run}", f"--input={texts}", f"--output={tmp_path}/out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), drop_model.encode(TEXTS))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(texts.read_bytes())))
    rows = [row.split("\t") for row in fakesent("score", f"--model={drop_run}", "--input=-")]
    assert [text for _, text in rows] == TEXTS
    np.testing.assert_allclose([float(p) for p, _ in rows], drop_model.score(TEXTS), atol=1e-6)


def test_search_finds_the_query_itself(fakesent, drop_run, texts):
    rows = fakesent("search", f"--model={drop_run}", f"--input={texts}", "--query=OWL", "--top_k=2")
    assert len(rows) == 2 and rows[0] == "1.0000\towl"


def test_preview_shows_sentences_fakes_and_neighbours(fakesent, corpus):
    def rows(*flags):
        return [row.split("\t") for row in fakesent("preview", f"--corpus={corpus}", *flags)]

    first = sentences(4)
    assert rows("--limit=4") == [[text] for text in first]
    assert rows("--limit=3", "--objective=next") == [first[n : n + 2] for n in range(3)]
    for real, fake in rows("--objective=shuffle"):
        assert real != fake and sorted(real.replace(" ", "")) == sorted(fake.replace(" ", ""))
    assert len(rows("--limit=0")) == 1200


def test_a_failed_encode_keeps_the_earlier_output(fakesent, drop_run, tmp_path):
    records = [json.dumps({"text": text}) for text in sentences(5000)]
    broken = write_lines(tmp_path / "broken.jsonl", [*records, '{"text": "cut'])
    output = write_lines(tmp_path / "out.npy", ["earlier"])
    flags = f"--model={drop_run}", f"--input={broken}", f"--output={output}"
    assert "broken.jsonl, line 5001" in fakesent("encode", *flags, status=1)
    assert output.read_text() == "earlier\n" and len(list(tmp_path.iterdir())) == 2


def test_the_python_of_the_readme_and_the_export_page_runs(
    drop_run, drop_settings, tmp_path, monkeypatch, no_export
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(drop_run, tmp_path / "runs/drop")
    write_lines(tmp_path / "tickets.csv", ["text", *sentences(60)])
    tiny = {"word_vectors": drop_settings["word_vectors"], "hidden_size": 8, "max_steps": 2}
    tiny |= {"teacher": bag_teacher, "word_scores": False}
    train = fakesent_tf.train
    monkeypatch.setattr(fakesent_tf, "train", lambda **given: train(**given | tiny), raising=False)
    two_cpus = make_strategy(2)
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", lambda: two_cpus)
    for page, run in ("README.md", "runs/distill"), ("docs/export.md", "runs/drop"):
        snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        names = {}
        exec("\n".join(snippets), names)
        assert names["vectors"].shape == (2, fakesent_tf.load(run).dim)
    assert np.abs(names["layer"](TEXTS) - names["model"].encode(TEXTS)).max() > 1e-4


def test_an_output_replaces_no_input_nothing_of_a_run_and_only_a_file(
    fakesent, drop_run, texts, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(drop_run, "run")
    shutil.copy("run/model.keras", "copy.keras")
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.write(texts, "texts.txt")
    os.mkfifo("pipe")
    os.symlink("in.zip", "link")
    rows = [json.dumps({"text": text, "label": "dawn" in text}) for text in sentences(40)]
    write_lines(tmp_path / "x.json", rows)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for output, cause in {
        "copy.keras": "would replace the input",
        "in.zip": "would replace the input",
        "link": "would replace the input",
        "pipe": "a pipe or a device",
        "run/model.keras": "part of the run",
        "run/prepared/index.json": "part of the run",
        "run/export/1/variables/variables.index": "part of the export",
    }.items():
        flags = "--model=copy.keras", "--input=in.zip/texts.txt", f"--output={output}"
        assert cause in fakesent("encode", *flags, status=2)
    for output in "x.html", "run/metrics.html":
        fakesent(
            "eval", "--model=run", "--tasks=x.json", "--folds=2", f"--output={output}", status=2
        )
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_home_is_understood_and_repeats_are_told_once(drop_run, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(drop_run.parent)
    write_lines(tmp_path / "in.txt", ["owl " * 129, *["fox"] * 5_002])
    flags = "--model=other", f"--model={drop_run}", "--input=~/in.txt", "--output=~/out.npy"
    assert execute(["encode", *flags]) == 0 and len(np.load(tmp_path / "out.npy")) == 5_003
    [repeated] = re.findall("Warning: .*", capsys.readouterr().err)
    assert "--model is repeated" in repeated and "--model=a,b" in repeated


@pytest.mark.skipif(
    not os.path.exists("/dev/full"), reason="It needs a device that is always full."
)
def test_a_full_disk_on_standard_output_is_a_message(corpus, monkeypatch, capsys):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        assert execute(["preview", f"--corpus={corpus}"]) == 1
    assert "No space left on device. Free some" in capsys.readouterr().err
