import json
import re
from contextlib import nullcontext

import pytest
from absl import flags
from eval_samples import BagModel, bag, sentences, write, write_mr, write_sick

from fakesent_tf.cli import eval as command
from fakesent_tf.cli import options
from fakesent_tf.eval import EvaluationError, evaluate


@pytest.fixture
def model(tmp_path, monkeypatch):
    model = BagModel([tmp_path / "run"])
    write(tmp_path / "run/metrics.json", ["{}"])
    monkeypatch.setattr(options, "load_model", lambda values: nullcontext(model))
    return model


def run(*arguments):
    values = flags.FlagValues()
    command.define(values)
    values(["eval", "--model=run", *arguments])
    command.run(values)


def test_a_table_is_printed_and_files_go_to_the_run_folder(model, tmp_path, capsys):
    rows = [f"{text};{cue};x" for cue in ("good", "bad") for text in sentences(cue, 40)]
    path = write(tmp_path / "own.csv", ["text;mood;other", *rows])
    run(f"--tasks={path}", "--label_column=mood", "--folds=3")
    result = json.loads((tmp_path / "run/eval/results.json").read_text())[str(path)]
    assert result["accuracy"] > 90 and len(result["penalties"]) == 3
    printed = capsys.readouterr().out
    assert "untrained twin" in printed and f"{result['accuracy']:.1f} [" in printed
    assert (tmp_path / "run/eval/report.html").is_file()


def test_finished_tasks_are_printed_before_a_failure_is_raised(model, tmp_path, capsys):
    write_mr(tmp_path)
    write_sick(tmp_path)
    model.encode = lambda texts, normalize: [] if "good" in " ".join(texts) else bag(texts)
    with pytest.raises(EvaluationError, match="MR failed"):
        run(f"--data_dir={tmp_path}", "--tasks=SICK-E,MR", "--nocontrols")
    assert "SICKEntailment" in capsys.readouterr().out


def test_reading_flags_are_keywords_and_idle_flags_are_named(model, tmp_path, capsys):
    rows = [f"a b c d;{text};{cue}" for cue in ("good", "bad") for text in sentences(cue, 20)]
    path = write(tmp_path / "own.csv", ["text;reply;label", *rows])
    result = evaluate(bag, path, text_column="reply", folds=2, probe="mlp", data_dir=tmp_path)
    assert result[str(path)]["accuracy"] > 90
    assert re.findall(r"--(\w+) has no effect", capsys.readouterr().err) == ["data_dir", "probe"]
