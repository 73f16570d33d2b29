"""Each public function has an example in its docstring, and the example runs."""

import doctest
import inspect
import shutil

import keras
import pytest
from samples import TINY, model_of, new_network, sentences, write_lines

import fakesent_tf
import fakesent_tf.eval
from fakesent_tf import Model
from fakesent_tf.serving.server import DevelopmentServer

pytestmark = pytest.mark.usefixtures("eager")

PUBLIC = {name: getattr(fakesent_tf, name) for name in fakesent_tf.__all__}
PUBLIC |= {name: getattr(fakesent_tf.eval, name) for name in fakesent_tf.eval.__all__}
PUBLIC |= {f"Model.{name}": member for name, member in vars(Model).items() if name[0] != "_"}
EXAMPLES = [
    *(name for name, member in PUBLIC.items() if inspect.isfunction(member)),
    *("Client", "SentenceVectorizer", "Model.thresholds"),
]


@pytest.fixture(scope="module")
def names(drop_run, drop_model, vectors, tmp_path_factory):
    """What the examples take as given, and the folder of their files."""
    folder, texts = tmp_path_factory.mktemp("examples"), sentences(60)
    shutil.copytree(drop_run, folder / "runs/drop")
    write_lines(folder / "corpus.txt", texts)
    write_lines(folder / "tickets.csv", ["text,label", *(f"{t},{'dawn' in t}" for t in texts)])
    model_of(new_network(objective="next", max_tokens=8)).save(folder / "next.keras")
    model_of(new_network(objective="mixed", word_scores=True)).save(folder / "words.keras")
    labels = ["morning" if "dawn" in text else "other" for text in sentences(200)]
    settings = TINY | {"teacher": "none", "word_vectors": vectors, "max_steps": 0}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fakesent_tf.training.runner.publish_model", lambda _, path, __: path / "1")
        classifier = fakesent_tf.train(
            sentences=sentences(200), labels=labels, run_dir=folder / "runs/classify", **settings
        )
    with DevelopmentServer(drop_run / "export", "fakesent", "127.0.0.1", 0) as server:
        given = {"texts": texts, "model": drop_model, "address": server.address}
        yield folder, given | {"fakesent_tf": fakesent_tf, "keras": keras, "classifier": classifier}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, names, monkeypatch, no_export):
    folder, given = names
    monkeypatch.chdir(folder)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(given), name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert tried and not failed
