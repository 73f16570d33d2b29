"""Whole runs: what they write, how they go on, and what they refuse."""

import json
import shutil

import numpy as np
import pytest
from samples import TEXTS, TINY, WORDS, network_of, new_network, sentences, write_lines

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.core.errors import FetchError
from fakesent_tf.core.objective_table import OBJECTIVES
from fakesent_tf.core.presets import resolve
from fakesent_tf.core.settings import DEFAULT_VECTORS
from fakesent_tf.training.prepared_folder import prepare_folder
from fakesent_tf.training.request import Request

pytestmark = pytest.mark.usefixtures("eager")


def read(run, name="metrics.json"):
    return json.loads((run / name).read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(drop_run, tmp_path):
    return shutil.copytree(drop_run, tmp_path / "run")


def test_a_run_learns_and_records_it(drop_run, drop_model):
    metrics = read(drop_run)
    assert (metrics["steps"], metrics["resumed_from_step"]) == (300, 0)
    assert metrics["examples_per_second"] > 0 and metrics["validation_loss"] < 0.5
    best = max(row["validation_accuracy"] for row in metrics["history"])
    assert metrics["validation_accuracy"] == best > 80
    assert read(drop_run, "config.json")["format_version"] == 4
    real, fake = drop_model.score(["The old owl sees two hills.", "The old owl two hills."])
    assert real > 0.5 > fake


def test_tensorboard_reads_the_logs(drop_run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(drop_run / "logs")).Reload()
    assert events.Scalars("training/loss")[-1].step == 300
    logged = max(event.value for event in events.Scalars("validation/accuracy"))
    assert logged == pytest.approx(read(drop_run)["validation_accuracy"])


def test_checkpoints_leave_out_the_frozen_table(drop_run, drop_model):
    table = tuple(drop_model.as_layer().embedding.table.shape)
    with np.load(max((drop_run / "checkpoints").iterdir())) as arrays:
        assert table not in [array.shape for array in arrays.values()]


def test_a_finished_run_is_left_alone(run, drop_settings):
    before = contents(run)
    fakesent_tf.train(run_dir=run, **drop_settings)
    assert contents(run) == before


def test_a_higher_limit_continues_on_other_replicas(run, drop_settings):
    changes = {"max_steps": 310, "replicas": 2, "checkpoint_steps": 7}
    fakesent_tf.train(run_dir=run, **drop_settings | changes)
    metrics = read(run)
    assert (metrics["resumed_from_step"], metrics["steps"], metrics["replicas"]) == (300, 310, 2)
    assert sorted(path.name for path in (run / "export").iterdir()) == ["1", "2"]


def test_a_time_limit_counts_the_time_already_spent(run, drop_settings, no_export):
    spent = read(run)["seconds"]
    limit = {"max_steps": None, "max_minutes": spent / 60 * 0.99}
    fakesent_tf.train(run_dir=run, **drop_settings | limit)
    assert read(run)["steps"] == 300
    fakesent_tf.train(run_dir=run, **drop_settings | limit | {"max_minutes": (spent + 0.01) / 60})
    assert read(run)["steps"] > 300 and read(run)["seconds"] > spent


def test_changed_settings_and_text_are_refused_by_name(run, drop_settings, tmp_path):
    before = contents(run)
    with pytest.raises(FakesentError, match="--hidden_size was 8, and is now 9.*--overwrite"):
        fakesent_tf.train(run_dir=run, **drop_settings | {"hidden_size": 9})
    other = write_lines(tmp_path / "corpus.txt", sentences(1200, seed=1))
    with pytest.raises(FakesentError, match="the text of --corpus is not the same"):
        fakesent_tf.train(run_dir=run, **drop_settings | {"corpus": other})
    assert contents(run) == before


def test_overwrite_removes_only_what_a_run_wrote(run, drop_settings, drop_model, no_export):
    mine = [write_lines(run / name, ["mine"]) for name in ("notes.txt", "checkpoints/keep.txt")]
    untrained = fakesent_tf.train(run_dir=run, overwrite=True, **drop_settings | {"max_steps": 0})
    assert all(path.exists() for path in [*mine, run / "export/1/saved_model.pb"])
    assert [path.name for path in run.glob("checkpoints/step*")] == ["step-0000000000.npz"]
    twin = drop_model.untrained_twin().encode(TEXTS)
    np.testing.assert_array_equal(untrained.encode(TEXTS), twin)
    assert np.abs(twin - drop_model.encode(TEXTS)).max() > 0.01


def test_overwrite_with_a_bad_corpus_keeps_the_old_run(run, drop_settings, tmp_path):
    before, short = contents(run), write_lines(tmp_path / "short.txt", sentences(5))
    with pytest.raises(FakesentError, match="at least 40 sentences.*short.txt gave 5"):
        fakesent_tf.train(run_dir=run, overwrite=True, **drop_settings | {"corpus": short})
    assert contents(run) == before


def test_init_from_keeps_the_weights_and_adds_new_words(drop_run, drop_model, tmp_path, no_export):
    text = [sentence.replace("fox", "vixen") for sentence in sentences(400, seed=2)]
    corpus = write_lines(tmp_path / "new.txt", text)
    settings = {"init_from": drop_run, "corpus": corpus, "run_dir": tmp_path / "run"}
    with pytest.raises(FakesentError, match="--hidden_size=9 doesn't fit.*has 8"):
        fakesent_tf.train(hidden_size=9, **settings)
    model = fakesent_tf.train(max_steps=0, **settings)
    np.testing.assert_allclose(model.encode(TEXTS), drop_model.encode(TEXTS), atol=1e-6)
    np.testing.assert_allclose(model.score(TEXTS), drop_model.score(TEXTS), atol=1e-6)
    np.testing.assert_allclose(model.untrained_twin().encode(TEXTS), model.encode(TEXTS), atol=1e-6)
    assert np.ptp(drop_model.encode(["vixen", "zebra"]), axis=0).max() == 0
    assert np.ptp(model.encode(["vixen", "zebra"]), axis=0).max() > 0


def test_only_the_default_run_falls_back_to_learned_vectors(
    corpus, tmp_path, monkeypatch, capsys, no_export
):
    def offline(name, alternative):
        raise FetchError("No network. Pass --word_vectors=none.")

    monkeypatch.setattr("fakesent_tf.nn.text.vectors.Repository", offline)
    with pytest.raises(FakesentError, match="--word_vectors=none"):
        fakesent_tf.train(corpus=corpus, run_dir=tmp_path / "own", **TINY)
    assert not (tmp_path / "own").exists()

    settings = TINY | {"max_steps": 0, "max_sentences": 100, "run_dir": tmp_path / "default"}
    fakesent_tf.train(**settings)
    assert "learns its word vectors instead" in capsys.readouterr().err
    record = read(tmp_path / "default", "config.json")
    assert record["word_vectors_unavailable"] == DEFAULT_VECTORS
    assert record["settings"]["word_vectors"] == "none"
    fakesent_tf.train(**settings)
    assert "is finished" in capsys.readouterr().err


def test_the_paper_preset_takes_a_step(vectors, tmp_path, no_export):
    corpus = write_lines(
        tmp_path / "pairs.txt", [f"{a} {b}" for a in WORDS[:7] for b in WORDS[7:14]]
    )
    settings = {"preset": "paper", "corpus": corpus, "run_dir": tmp_path / "run", "max_steps": 1}
    with pytest.raises(FakesentError, match="--word_vectors=FILE.*GloVe"):
        fakesent_tf.train(**settings)
    assert resolve({"preset": "paper", "word_vectors": vectors}).hidden_size == 2048
    model = fakesent_tf.train(word_vectors=vectors, hidden_size=64, **settings)
    head = network_of(model).objective.head
    assert model.dim == 2 * 64 and [layer.units for layer in head] == [1024, 512, 2]
    assert np.abs(head[-1].bias.numpy()).min() > 0  # It starts at zero.


def test_bfloat16_training_is_within_a_point_of_float32(drop_settings, tmp_path, no_export):
    # At a high rate, or with few held-out sentences, chance alone would exceed a point.
    corpus = write_lines(tmp_path / "corpus.txt", sentences(20_000))
    calm = {"objective": "shuffle", "corpus": corpus, "batch_size": 64, "learning_rate": 0.005}
    for precision in "float32", "bfloat16":
        settings = drop_settings | calm | {"precision": precision, "max_steps": 250}
        fakesent_tf.train(run_dir=tmp_path / precision, **settings)
    exact, rounded = read(tmp_path / "float32"), read(tmp_path / "bfloat16")
    assert rounded["validation_loss"] != exact["validation_loss"]
    assert rounded["validation_accuracy"] >= exact["validation_accuracy"] - 1 > 65


def test_the_downstream_score_can_choose_the_weights(drop_settings, tmp_path, no_export):
    folder = tmp_path / "downstream/SST/binary"
    folder.mkdir(parents=True)
    for seed, part in enumerate(["train", "dev", "test"]):
        # Only word order tells these classes apart, so the score moves as the encoder learns.
        rows = [
            f"{t}\t1\n{' '.join(t.split()[::-1])}\t{n % 5 == 0:d}"
            for n, t in enumerate(sentences(60, seed))
        ]
        write_lines(folder / f"sentiment-{part}", rows)
    limits = {"max_steps": None, "epochs": 4, "max_sentences": 200}
    choice = {"eval_tasks": "SST2", "data_dir": tmp_path, "select_by": "downstream"}
    model = fakesent_tf.train(run_dir=tmp_path / "run", **drop_settings | limits | choice)
    metrics = read(tmp_path / "run")
    scores = {row["step"]: row["downstream"]["SST2"] for row in metrics["history"]}
    assert len(scores) == 4 and len(set(scores.values())) > 1
    assert metrics["best_step"] == max(scores, key=scores.get)
    again = fakesent_tf.evaluate(model, "SST2", tmp_path, controls=False)["SST2"]["validation"]
    assert again == pytest.approx(metrics["downstream"]["SST2"]) == max(scores.values())


def test_accented_cyrillic_and_chinese_text_trains(tmp_path, no_export):
    def spelled(sentence, number):
        words = sentence.lower().rstrip(".").split()
        if number % 3 == 0:
            return "".join(chr(0x4E00 + WORDS.index(word)) for word in words) + "。"
        letters = "абвгдежзийклмнопрстуфхцчшщ" if number % 3 == 1 else "ábçdéfghíjklmñöpqrštüvwxýž"
        return " ".join(words).translate(dict(enumerate(letters, ord("a")))) + "."

    lines = [spelled(sentence, number) for number, sentence in enumerate(sentences(2400))]
    settings = TINY | {"word_vectors": "none", "embedding_size": 8, "learning_rate": 0.03}
    corpus = write_lines(tmp_path / "corpus.txt", lines)
    fakesent_tf.train(
        objective="shuffle", corpus=corpus, run_dir=tmp_path, max_steps=300, **settings
    )
    assert read(tmp_path)["vocabulary"]["percent_unknown"] == 0
    assert read(tmp_path)["validation_accuracy"] > 85


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": "next", "autoencoder": True}, "--autoencoder has no meaning"),
        ({"objective": "drop", "window": 2}, "--window has no meaning"),
        ({"objective": "neighbor", "fakes": 2}, "--fakes has no meaning"),
        ({"expand_vectors": "x.txt"}, "--word_vectors=none"),
        ({"batch_size": 0}, "--batch_size must be a whole number from 1 up. Received: 0"),
        ({"max_minutes": float("nan")}, "--max_minutes must be"),
        ({"epoch": 2}, "Did you mean 'epochs'"),
        ({"corpus": "missing.txt"}, "No file found at missing.txt"),
    ],
    ids=str,
)
def test_impossible_settings_write_nothing(settings, message, tmp_path):
    with pytest.raises(FakesentError, match=message):
        fakesent_tf.train(run_dir=tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())


def test_a_run_resumes_on_its_own_record_when_its_preset_has_changed(run, monkeypatch, no_export):
    monkeypatch.setitem(OBJECTIVES["drop"].presets, "small", {"clip_norm": 1.0})
    before = read(run, "config.json")["settings"]
    fakesent_tf.train(run_dir=run, max_steps=301)
    assert read(run)["resumed_from_step"] == 300
    assert read(run, "config.json")["settings"] == before | {"max_steps": 301, "run_dir": str(run)}


def test_a_run_never_replaces_its_own_input(run, drop_settings):
    before = contents(run)
    for source in {"init_from": run}, {"corpus": run / "heldout.txt"}:
        with pytest.raises(FakesentError, match="would replace its own input"):
            fakesent_tf.train(run_dir=run, overwrite=True, **drop_settings | source)
    assert contents(run) == before


@pytest.mark.parametrize(
    "idle",
    [
        {"gru": "paper"},
        {"window": 1},
        {"expand_size": 5},
        {"data_dir": "senteval"},
        {"word_vectors": "none", "new_words": 3},
        {"word_vectors": "none", "train_vectors": True},
    ],
    ids=str,
)
def test_a_setting_with_no_effect_gets_a_warning(idle, tmp_path, capsys):
    Request(idle | {"run_dir": tmp_path})
    (warning,) = capsys.readouterr().err.splitlines()
    assert f"--{list(idle)[-1]} has no effect" in warning


def test_a_corpus_that_has_changed_is_refused_though_it_isnt_named(run, tmp_path, no_export):
    record, path = read(run, "config.json"), write_lines(tmp_path / "mine.txt", sentences(1201))
    record["settings"]["corpus"] = [str(path)]
    (run / "config.json").write_text(json.dumps(record))
    with pytest.raises(FakesentError, match="text of --corpus is not the same.*move away"):
        fakesent_tf.train(run_dir=run, max_steps=301)
    path.unlink()
    prepare_folder(Request({"run_dir": run, "max_steps": 301}))
    assert read(run, "config.json")["settings"]["max_steps"] == 301


def test_init_from_a_classifier_with_no_teacher_acquires_none(tmp_path):
    new_network(objective="classify", teacher="none").write(path := tmp_path / "old.keras")
    settings = {"init_from": path, "run_dir": tmp_path / "run"}
    assert Request(settings).config.teacher == "none"
    assert Request(settings | {"objective": "distill"}).config.teacher == DEFAULT_VECTORS
