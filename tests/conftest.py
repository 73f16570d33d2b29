import gc
import os
import shutil
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # The tests compare exact numbers on logical CPUs.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# The tests run in two processes, on models so small that threads only wait for each other.
for threads in "OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS":
    os.environ.setdefault(threads, "1")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Its kernels are slow to set up.
gc.set_threshold(200_000)  # Tracing makes millions of objects, which are slow to search so often.

import pytest  # noqa: E402
from filelock import FileLock  # noqa: E402
from hypothesis import settings  # noqa: E402
from samples import TINY, sentences, skip_graph_optimizer, write_lines, write_vectors  # noqa: E402
from tiny_teachers import bag_teacher  # noqa: E402

import fakesent_tf  # noqa: E402
from fakesent_tf.core import messages  # noqa: E402
from fakesent_tf.exporting import publishing  # noqa: E402
from fakesent_tf.nn.keras_backend import KerasBackend  # noqa: E402
from fakesent_tf.training.devices import make_strategy  # noqa: E402

skip_graph_optimizer()
make_strategy(2)  # Logical devices can only be made before TensorFlow starts.
gc.freeze()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def printed_messages():
    with messages.on_standard_error():
        yield


@pytest.fixture(scope="module", autouse=True)
def collected_graphs():
    """Frees a module's traced functions, which the high threshold above would leave alive."""
    yield
    gc.collect()


@pytest.fixture(scope="session", autouse=True)
def own_caches(tmp_path_factory):
    """No test reads or writes the user's caches."""
    folder = tmp_path_factory.mktemp("caches")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAKESENT_CACHE", str(folder / "fakesent"))
        patch.setenv("HF_HUB_CACHE", str(folder / "hub"))
        patch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder / "hub"))
        yield


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """`shared_folder(name, fill)` gives a folder that `fill(folder)` filled once for all workers.

    Tests must copy it before they change it.
    """
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared"
    root.mkdir(exist_ok=True)

    def shared(name, fill):
        folder, done = root / name, root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)  # An earlier try may have failed.
                folder.mkdir()
                fill(folder)
                done.touch()
        return folder

    return shared


@pytest.fixture(scope="session")
def shared_run(shared_folder):
    """`shared_run(name, **settings)` gives the folder of a run that is trained once for the suite.

    Call it from a fixture of session or module scope, so that no test's patches are in force.
    """

    def shared(name, **settings):
        return shared_folder(name, lambda folder: fakesent_tf.train(run_dir=folder, **settings))

    return shared


@pytest.fixture(scope="session")
def corpus(shared_folder):
    folder = shared_folder("corpus", lambda to: write_lines(to / "corpus.txt", sentences(1200)))
    return folder / "corpus.txt"


@pytest.fixture(scope="session")
def vectors(shared_folder):
    return shared_folder("vectors", lambda to: write_vectors(to / "vectors.txt")) / "vectors.txt"


@pytest.fixture(scope="session")
def drop_settings(corpus, vectors):
    return TINY | {
        "corpus": corpus,
        "word_vectors": vectors,
        "head_size": 16,
        "learning_rate": 0.03,
        "max_steps": 300,
        "checkpoint_steps": 50,
    }


@pytest.fixture(scope="session")
def drop_run(shared_run, drop_settings):
    """A finished run. Copy it before changing it."""
    return shared_run("drop", **drop_settings)


@pytest.fixture(scope="session")
def drop_model(drop_run):
    return fakesent_tf.load(drop_run)


@pytest.fixture(scope="session")
def student_settings(corpus, vectors):
    student = {"objective": "distill", "learning_rate": 0.03, "max_steps": 250}
    student |= {"checkpoint_steps": 100, "teacher": bag_teacher}
    return TINY | student | {"corpus": corpus, "word_vectors": vectors}


@pytest.fixture(scope="session")
def student_run(shared_run, student_settings):
    """A finished run of `distill`, with word scores and both exports. Copy it to change it."""
    return shared_run("student", **student_settings)


@pytest.fixture
def real_data():
    if "FAKESENT_TEST_DATA" not in os.environ:
        pytest.skip("FAKESENT_TEST_DATA names no folder of real data")
    return Path(os.environ["FAKESENT_TEST_DATA"])


@pytest.fixture
def no_export(monkeypatch):
    """Saves the seconds that exporting takes, in tests that are about something else."""
    monkeypatch.setattr(
        "fakesent_tf.training.runner.publish_model", lambda _, folder, __: folder / "1"
    )
    monkeypatch.setattr("fakesent_tf.training.runner.publish_light", lambda *_: None)


@pytest.fixture
def eager(monkeypatch):
    """Saves tracing a graph, in tests whose models each see a few short texts once."""

    def is_worth_tracing(_, texts):
        return len(texts) > 16 or max(map(len, texts), default=0) > 120

    monkeypatch.setattr(KerasBackend, "_is_worth_tracing", is_worth_tracing)


@pytest.fixture
def unchecked_exports(monkeypatch):
    """Saves the exporter's own check. The runs that tests share are made before it, and have it."""
    monkeypatch.setattr(publishing, "_verify", lambda *_: None)
