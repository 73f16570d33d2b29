"""Using a light model. The folders are the pinned ones of light format 1."""

import hashlib
import json
import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from samples import ROOT, output_of, python, sentences, write_lines

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.cli.main import execute


@pytest.fixture
def expected(tmp_path, monkeypatch):
    with zipfile.ZipFile(ROOT / "tests/formats/light-1.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.fixture
def student(expected, tmp_path):
    return tmp_path / "student"


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))
    return config


def test_pinned_folders_and_a_pickle_give_the_same_results(expected, tmp_path):
    texts, (student, classifier) = (
        expected["texts"],
        map(fakesent_tf.load, ["student", "classifier"]),
    )
    stored = pickle.loads((tmp_path / "student.pickle").read_bytes())
    for model in student, stored:
        np.testing.assert_allclose(model.encode(texts), expected["vectors"], atol=1e-5)
        np.testing.assert_allclose(model.score(texts), expected["scores"], atol=1e-5)
    np.testing.assert_allclose(classifier.predict_proba(texts), expected["chances"], atol=1e-5)
    assert classifier.predict(texts).tolist() == expected["labels"]


def test_no_texts_and_blank_ones(expected):
    student, classifier = map(fakesent_tf.load, ["student", "classifier"])
    assert student.encode([]).shape == (0, student.dim) and student.score([]).shape == (0,)
    assert classifier.predict_proba([]).shape == (0, len(classifier.classes))
    for blanks in [""], ["", " "]:
        np.testing.assert_allclose(classifier.predict_proba(blanks).sum(axis=1), 1, atol=1e-5)


def test_a_pickle_needs_no_folder_and_keeps_its_dim(student, expected):
    data = pickle.dumps(fakesent_tf.SentenceVectorizer(fakesent_tf.load(student, dim=5)).fit())
    shutil.rmtree(student)
    vectors = pickle.loads(data).transform(expected["texts"])
    np.testing.assert_allclose(vectors, np.array(expected["vectors"])[:, :5], atol=1e-5)


def test_many_threads_and_many_texts(expected):
    model, texts = fakesent_tf.load("classifier"), [*sentences(400), "owl" * 3_000, "owl " * 999]
    with ThreadPoolExecutor(4) as pool:
        alone = np.concatenate([*pool.map(lambda text: model.predict_proba([text]), texts)])
        for together in pool.map(model.predict_proba, [texts] * 3):
            np.testing.assert_allclose(together, alone, atol=1e-5)


def test_commands_and_forks_need_no_heavy_library(expected, tmp_path):
    write_lines(tmp_path / "texts.txt", sentences(300))
    script = """if True:
        import multiprocessing, sys, fakesent_tf
        from fakesent_tf.cli.main import execute

        model, texts = fakesent_tf.load("student"), open("texts.txt").readlines()
        vectors = model.encode(texts)

        def is_same():
            return bool((model.encode(texts) == vectors).all())

        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(is_same).get(60)
        for command in (
            "predict --model=classifier", "score --model=student", "duplicates --model=student",
            "search --model=student --query=owl", "encode --model=student --output=vectors.npy",
        ):
            assert not execute([*command.split(), "--input=texts.txt"])
        assert not {"tensorflow", "keras", "sklearn", "scipy", "onnx"} & sys.modules.keys()
    """
    output_of(python("-c", script))
    vectors = fakesent_tf.load("student").encode(sentences(300))
    np.testing.assert_allclose(np.load("vectors.npy"), vectors, atol=1e-6)


def test_a_process_may_fork_while_other_threads_use_the_model(expected, tmp_path):
    write_lines(tmp_path / "texts.txt", sentences(600))
    script = """if True:
        import os, signal, threading, fakesent_tf

        model, texts = fakesent_tf.load("student"), open("texts.txt").readlines()
        few, done = texts[:20], threading.Event()
        vectors = model.encode(few)

        def repeat(work):
            while not done.is_set():
                work()

        works = [lambda: model.encode(few[:1]), lambda: model.encode(few)] * 2
        for work in [*works, lambda: model.duplicates(texts)]:
            threading.Thread(target=repeat, args=[work]).start()
        try:
            for _ in range(25):
                if not (child := os.fork()):
                    signal.alarm(20)
                    os._exit(int((model.encode(few) != vectors).any()))
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done.set()
    """
    output_of(python("-c", script, env={"OMP_NUM_THREADS": "2"}))


@pytest.mark.parametrize(
    "program",
    [
        "from fakesent_tf.cli.main import execute; "
        "execute('predict --model=classifier --input=texts.txt'.split())",
        "import pickle; pickle.load(open('student.pickle', 'rb')).encode(['An owl.'])",
        "import benchmarks.speed, onnxruntime",
    ],
    ids=["command", "pickle", "benchmark"],
)
def test_telemetry_is_off_before_onnx_runtime_loads(expected, tmp_path, monkeypatch, program):
    write_lines(tmp_path / "texts.txt", sentences(3))
    (home := tmp_path / "home").mkdir()
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    # The import is refused while telemetry is on, so that even a failing test sends nothing.
    script = f"""if True:
        import os, sys

        def refuse(event, arguments):
            if event == "import" and arguments[0].startswith("onnxruntime"):
                assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

        sys.addaudithook(refuse)
        {program}
        assert "onnxruntime" in sys.modules
    """
    output_of(python("-c", script, env={"HOME": str(home), "XDG_CACHE_HOME": str(home)}))
    assert not list(home.iterdir())


def test_a_users_own_choice_of_telemetry_stands():
    script = "import os, fakesent_tf; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert output_of(python("-c", script, env={"ORT_DISABLE_TELEMETRY": "0"})) == "0\n"


def test_eval_takes_it_and_leaves_the_runs_own_report(student, tmp_path, capsys):
    (tmp_path / "run").mkdir()
    student.rename("run/light")
    for name in "config.json", "metrics.json":
        (tmp_path / "run" / name).write_text("{}")
    rows = [f"{text},{'dawn' in text}" for text in sentences(60)]
    write_lines(tmp_path / "task.csv", ["text,label", *rows])
    assert execute(["eval", "--model=run/light", "--tasks=task.csv", "--folds=2"]) == 0
    assert "no untrained twin" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "run/eval").iterdir()] == ["light"]


@pytest.mark.parametrize(
    "command",
    [
        "train --init_from=student --run_dir=other",
        "encode --model=classifier --input=expected.json --output=student/model.onnx",
    ],
)
def test_it_is_neither_trained_on_nor_written_over(student, command, capsys):
    assert execute(command.split()) and "light model" in capsys.readouterr().err


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.as_layer(),
        lambda model: model.generate(["An owl."]),
        lambda model: model.save("model.keras"),
        lambda model: model.untrained_twin(),
        lambda model: fakesent_tf.export(model, "served"),
        lambda _: fakesent_tf.load("student", precision="bfloat16"),
        lambda _: fakesent_tf.load("student,classifier"),
    ],
)
def test_what_needs_the_keras_model_says_so(student, use):
    with pytest.raises(FakesentError, match="run folder"):
        use(fakesent_tf.load(student))


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json", "config.json"])
@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_a_damaged_folder(student, name, damage):
    if damage == "cut":
        (student / name).write_bytes((student / name).read_bytes()[:-9])
    else:
        (student / name).unlink()
    with pytest.raises(FakesentError, match="student is damaged"):
        fakesent_tf.load(student)


@pytest.mark.parametrize(
    "changes",
    [
        {"dim": 3},
        {"classes": ["one"]},
        {"training": []},
        {"signatures": {}},
        {"max_tokens": ["many"]},
        {"format_version": "1"},
        {"files": {"../expected.json": ""}},
    ],
)
def test_an_edited_config(expected, tmp_path, changes):
    edit_config(tmp_path / "classifier", **changes)
    with pytest.raises(FakesentError, match="classifier is damaged"):
        fakesent_tf.load("classifier")


def test_the_graph_alone_points_to_its_folder(student):
    with pytest.raises(FakesentError, match="Name its folder"):
        fakesent_tf.load(student / "model.onnx")


def test_a_newer_folder(student):
    edit_config(student, format_version=99, files=None)
    with pytest.raises(FakesentError, match="Upgrade fakesent-tf"):
        fakesent_tf.load(student)


def test_a_graph_may_not_read_other_files(student, tmp_path):
    graph = onnx.load(student / "model.onnx")
    onnx.save(graph, tmp_path / "new.onnx", save_as_external_data=True, location="weights.bin")
    data = (tmp_path / "new.onnx").read_bytes()
    (student / "model.onnx").write_bytes(data)
    files = edit_config(student)["files"] | {"model.onnx": hashlib.sha256(data).hexdigest()}
    edit_config(student, files=files)
    with pytest.raises(FakesentError, match="refers to other files"):
        fakesent_tf.load(student)
