"""The classifier: its rows, what it learns, and every way to ask it."""

import json
import pickle
import re
import shlex
import shutil
from collections import Counter

import numpy as np
import pandas
import pytest
import tensorflow as tf
from samples import ROOT, TEXTS, TINY, as_flags, backend_of, network_of, sentences, write_lines
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from tiny_teachers import bag_teacher, write_tunable

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.classify import report
from fakesent_tf.classify.fakes import make_fakes
from fakesent_tf.classify.mix import Prior, best_intercepts, best_mix
from fakesent_tf.classify.plan import plan_for
from fakesent_tf.classify.split import UNLABELLED, divide
from fakesent_tf.classify.token_pairs import PairFeatures, TokenPairs
from fakesent_tf.cli.main import execute
from fakesent_tf.core.settings import Config
from fakesent_tf.serving.server import DevelopmentServer
from fakesent_tf.tables.labels import Example
from fakesent_tf.teachers.unit_logistic import tuned_logistic

pytestmark = pytest.mark.usefixtures("eager", "unchecked_exports")

KNOWN = list(dict.fromkeys(sentences(400)))
NEW = [text for text in dict.fromkeys(sentences(80, seed=7)) if text not in KNOWN]
PAGE = (ROOT / "docs/classify.md").read_text()


def label_of(text):
    return "Früh, sehr" if "dawn" in text else "007" if "today" in text else "Never"


def write_table(path, texts, labels=None):
    labels = [*map(label_of, texts)] if labels is None else labels
    pandas.DataFrame({"id": range(len(texts)), "text": texts, "label": labels}).to_csv(
        path, index=False
    )
    return path


def commands(verb):
    lines = re.findall(rf"(?m)^fakesent ({verb} .*?)(?: +#.*)?$", PAGE)
    assert lines
    return [shlex.split(line) for line in lines]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files of docs/classify.md, with the rows sorted by label, and the run that it trains."""
    folder = tmp_path_factory.mktemp("classify")
    texts = sorted(KNOWN, key=label_of)
    labels = [label_of(text) if row % 5 else None for row, text in enumerate(texts)]
    write_table(folder / "tickets.csv", texts, labels)
    write_lines(folder / "new.csv", ["id,text", *(f"{n:03},{text}" for n, text in enumerate(NEW))])
    (folder / "tickets").mkdir()
    write_table(folder / "tickets/train.csv", KNOWN)
    write_table(folder / "tickets/test.csv", [*NEW, texts[1].upper()], None)
    tiny = TINY | {"teacher": write_tunable(folder / "teacher"), "learning_rate": 0.03}
    tiny |= {"max_steps": 600}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert execute(commands("train")[0] + as_flags(tiny)) == 0
    return folder


@pytest.fixture(scope="module")
def classifier(folder):
    return fakesent_tf.load(folder / "runs/classify")


def test_it_learns_the_labels_as_they_are_spelled(folder, classifier):
    assert classifier.classes == ["007", "Früh, sehr", "Never"]
    assert classifier.predict(NEW).tolist() == [*map(label_of, NEW)]
    assert classifier.predict([]).shape == (0,) and classifier.predict_proba([]).shape == (0, 3)
    np.testing.assert_allclose(classifier.predict_proba(TEXTS).sum(axis=1), 1, atol=1e-6)
    assert classifier.encode(TEXTS).shape == (len(TEXTS), classifier.dim)
    copy = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_array_equal(copy.predict_proba(TEXTS), classifier.predict_proba(TEXTS))

    metrics = json.loads((folder / "runs/classify/metrics.json").read_text())
    assert metrics["validation_agreement"] > 90
    assert list(metrics["comparison"]) == [
        "this model",
        "TF-IDF + SVM",
        "frozen teacher",
        "fine-tuned teacher",
    ]
    held = (folder / "runs/classify/heldout.txt").read_text().splitlines()
    truth, predicted = [*map(label_of, held)], classifier.predict(held)
    assert metrics["validation_macro_f1"] == pytest.approx(
        100 * f1_score(truth, predicted, average="macro")
    )


def test_the_walk_through_gets_the_same_answers_every_way(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert execute(commands("preview")[0]) == 0
    assert re.search(r"(?m)today\.\t007$", capsys.readouterr().out)
    assert execute(commands("predict")[0]) == 0
    routed = pandas.read_csv("routed.csv", dtype=str, keep_default_na=False)
    assert execute(["predict", "--model=runs/classify", "--input=new.csv"]) == 0
    printed = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    with DevelopmentServer(folder / "runs/classify/export", "fakesent", "127.0.0.1", 0) as server:
        assert execute([*commands("query")[0], f"--server={server.address}"]) == 0
        code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
        exec(code.replace("localhost:8500", server.address), names := {})
    queried = [line.split("\t") for line in capsys.readouterr().out.splitlines()]

    assert names["served_classes"] == names["model"].classes == ["007", "Früh, sehr", "Never"]
    # TF-Serving's batcher merges requests, and needs a row for each.
    merged = server.watcher.loaded[1].run("classes", [b"", b"a"])["classes"]
    assert merged.tolist() == [[label.encode() for label in names["served_classes"]]] * 2
    assert names["served"].tolist() == names["labels"].tolist()
    np.testing.assert_allclose(names["served_probabilities"], names["probabilities"], atol=1e-5)
    familiarity = np.float32(routed["familiarity"])
    exact = names["model"].familiarity(NEW)
    np.testing.assert_allclose(names["served_familiarity"], exact, atol=1e-4)
    assert np.abs(familiarity - exact).mean() < 0.06 and 0.3 < exact.mean() < 0.7
    assert routed["id"].tolist() == [f"{number:03}" for number in range(len(NEW))]
    abstains = (familiarity < 0.05) | (np.float32(routed["probability"]) < 0.7)
    assert routed["predicted_label"].tolist() == np.where(abstains, "", names["labels"]).tolist()
    for lines in printed, queried:
        labels, probabilities, texts = map(list, zip(*lines, strict=True))
        assert (labels, texts) == (names["labels"].tolist(), NEW)
        np.testing.assert_allclose(
            np.float32(probabilities), names["probabilities"].max(axis=1), atol=1e-5
        )


def test_review_lists_wrong_labels_and_then_rows_to_label(folder, tmp_path, monkeypatch):
    table = pandas.read_csv(folder / "tickets.csv", dtype=str)
    table.loc[[201, 301], "label"] = "007"
    table.loc[len(table)] = ["new", "The fox sees hills today at dawn.", None]
    table.to_csv(tmp_path / "tickets.csv", index=False)
    monkeypatch.chdir(tmp_path)
    model = f"--model={folder / 'runs/classify/light'}"
    assert execute([model if "--model" in flag else flag for flag in commands("review")[0]]) == 0
    rows = pandas.read_csv("review.csv", dtype=str)
    assert list(rows) == ["row", "id", "text", "label", "predicted_label", "probability", "reason"]
    wrong, unsure = rows[:2], rows[2:]
    assert sorted(wrong["row"]) == ["202", "302"] and set(wrong["reason"]) == {"doubtful label"}
    assert wrong["predicted_label"].tolist() == [*map(label_of, wrong["text"])]
    unlabelled = table[table["label"].isna()]
    light = fakesent_tf.load(folder / "runs/classify/light")
    second, first = np.sort(light.predict_proba(unlabelled["text"]))[:, -2:].T
    assert unsure["id"].iloc[0] == unlabelled["id"].iloc[(first - second).argmin()]
    assert "new" in unsure["id"][:5].tolist() and unsure["label"].isna().all()
    assert unsure["text"].is_unique and set(unsure["reason"]) == {"worth labelling"}


def test_review_says_when_it_has_too_little_to_go_by(folder, capsys):
    model = fakesent_tf.load(folder / "runs/classify/light")
    # Rows that the model never saw need no others.
    labels = ["007" if row == 1 else label_of(text) for row, text in enumerate(NEW[:3])]
    assert label_of(NEW[1]) != "007" and [row.index for row in model.review(NEW[:3], labels)] == [1]
    for texts, labels, message in [
        (KNOWN[:9], ["Never"] * 9, "Review the whole table"),
        (NEW[:2], ["Never"], "2 sentences and 1 labels"),
        (NEW[:1], [["Never", "007"]], "this model gives one"),
    ]:
        with pytest.raises(FakesentError, match=message):
            model.review(texts, labels)


def test_the_word_that_makes_the_label_explains_it(folder):
    texts = [text for text in NEW if "today" in text]
    explained = fakesent_tf.load(folder / "runs/classify/light").explain(texts)
    assert {words[0].text for words in explained} == {"today"}


def test_the_end_of_a_long_text_counts(folder):
    model, start = fakesent_tf.load(folder / "runs/classify/light"), "the fox sees two hills " * 150
    assert not np.allclose(*model.encode([start, f"{start} at dawn"]), atol=1e-3)


def test_eval_scores_its_own_predictions_beside_the_baselines(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert execute([*commands("eval")[0], "--folds=2"]) == 0
    result = json.loads((folder / "runs/classify/eval/results.json").read_text())["tickets/"]
    assert list(result["controls"]) == ["untrained twin", "mean word vectors", "TF-IDF", "teacher"]
    # The one mistake is the text in capitals, which `label_of` takes for "Never".
    assert result["own_predictions"] and result["accuracy"] == 100 * (len(NEW) / (len(NEW) + 1))
    assert [(row["label"], row["predicted"]) for row in result["confusions"]] == [("Never", "007")]
    assert f"1 of the {len(NEW) + 1} texts that are scored were among" in capsys.readouterr().err


def test_a_finished_run_goes_on_without_its_table_or_teacher(folder, tmp_path, no_export):
    run = shutil.copytree(folder / "runs/classify", tmp_path / "run")
    steps = json.loads((run / "metrics.json").read_text())["steps"]
    model = fakesent_tf.train(run_dir=run, max_steps=steps + 2)
    assert json.loads((run / "metrics.json").read_text())["resumed_from_step"] == steps
    assert model.predict(NEW).tolist() == [*map(label_of, NEW)]


def test_labels_from_python_keep_their_type_on_two_replicas(drop_run, tmp_path, no_export):
    labels = pandas.Series([int("dawn" in t) if n % 3 else None for n, t in enumerate(KNOWN)])
    model = fakesent_tf.train(
        sentences=iter(KNOWN),
        labels=labels,
        init_from=drop_run,
        teacher=bag_teacher,
        run_dir=tmp_path,
        max_steps=30,
        replicas=2,
    )
    assert model.classes == [0, 1]
    assert model.predict(NEW).tolist() == [int("dawn" in text) for text in NEW]


def test_labels_that_are_noise_end_at_chance(vectors, tmp_path, capsys, no_export):
    noise = np.random.default_rng(0).choice(["a", "b"], len(KNOWN))
    table, held = tmp_path / "noise.csv", tmp_path / "held.csv"
    write_table(table, KNOWN[:300], noise[:300]), write_table(held, KNOWN[300:], noise[300:])
    settings = {"objective": "classify", "teacher": "none", "word_vectors": vectors, "max_steps": 2}
    fakesent_tf.train(corpus=table, validation=held, run_dir=tmp_path / "run", **TINY | settings)
    assert "can't be told from always naming the commonest class" in capsys.readouterr().err
    assert (tmp_path / "run/heldout.txt").read_text().splitlines() == KNOWN[300:]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["text,label", *(f"{text},same" for text in KNOWN)], "at least two classes"),
        (["text,label", *(f"{text}," for text in KNOWN)], "at least two classes"),
        (["text", *KNOWN], "holds the labels"),
        (["text,id", *(f"{text},{n}" for n, text in enumerate(KNOWN))], "as an id would"),
        (["text,label,split", *(f"{t},{len(t) % 2},trian" for t in KNOWN)], "line 2: the split"),
    ],
)
def test_a_table_that_teaches_nothing_is_refused_first(lines, message, tmp_path):
    table = write_lines(tmp_path / "table.csv", lines)
    with pytest.raises(FakesentError, match=message):  # The teacher would fail, if it were reached.
        fakesent_tf.train(
            objective="classify", corpus=table, teacher=lambda _: 1 / 0, run_dir=tmp_path / "r"
        )


def test_only_a_classifier_predicts(drop_model):
    assert drop_model.classes == []
    with pytest.raises(FakesentError, match="--objective=classify"):
        drop_model.predict(TEXTS)


def test_the_share_held_out_is_stratified_and_new():
    rows = [Example("train", "common" if n < 900 else "rare", f"text {n}") for n in range(1_000)]
    rows += [Example("train", "common", f"TEXT {n}!") for n in range(300)]
    rows += [Example("train", "single", "alone"), Example("train", "", "no label")]
    divided = divide([*rows, Example("test", "rare", "unseen")], seed=0)
    training, validation = np.split(divided.labels, [len(divided.training)])
    assert divided.classes == ["common", "rare", "single"]
    assert Counter(validation)[1] == 10 and 2 in training and training[-1] == UNLABELLED
    numbers = [{re.sub(r"\D", "", text) for text in part} for part in divided[1:3]]
    assert len(numbers[1]) == 100 and not numbers[0] & numbers[1]
    assert "unseen" not in divided.training + divided.validation


def test_the_graphs_token_pairs_are_the_features_that_the_svm_saw():
    def tokenize(texts):
        return tf.ragged.constant([[4 + ord(x) for x in text] for text in texts], tf.int32)

    features, layer = PairFeatures(tokenize, 1_009), TokenPairs(1_009, 3)
    kernel = np.random.default_rng(0).normal(size=(features.fit_transform(KNOWN).shape[1], 3))
    layer.set_weights([features.table(kernel), np.ones(3)])
    texts = ["the fox", "xof eht", "", "aaaa"]
    expected = features.transform(texts) @ kernel + 1
    np.testing.assert_allclose(layer.scores(tokenize(texts)), expected, atol=1e-5)
    assert not np.allclose(expected[0], expected[1])


def test_fakes_are_new_texts_from_the_rows_words_and_near_ones():
    tokens = ["fox", *(f"near{x}" for x in "abcdefghijkl"), *(f"far{x}" for x in "abcdefghijkl")]
    table = np.array([[1, 0.01 * n] if n < 13 else [-1, 0] for n in range(len(tokens))])
    made = make_fakes(KNOWN, 500, tokens, table, seed=0)
    words, own = ({*re.findall(r"\w+", " ".join(texts).lower())} for texts in (made, KNOWN))
    assert len(made) == 500 and all(made) and len(set(made) - set(KNOWN)) > 300
    assert words - own and words - own <= set(tokens[:13])
    assert (
        made == make_fakes(KNOWN, 500, tokens, table, 0) != make_fakes(KNOWN, 500, tokens, table, 1)
    )


def test_intercepts_undo_a_bias_that_many_rows_show_and_hardly_one_that_few_do():
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, 3))
    truth = (logits + [0.6, 0, -0.6] + random.gumbel(size=logits.shape)).argmax(axis=1)
    np.testing.assert_allclose(best_intercepts(logits, truth), [0.6, 0, -0.6], atol=0.05)
    assert np.abs(best_intercepts(logits[:10], truth[:10])).max() < 0.1


def test_the_work_is_bounded_however_large_the_table():
    config = Config(objective="classify", preset="small", batch_size=64, epochs=4, max_minutes=None)
    for words in 10, 2_000:
        large, huge = (plan_for(config, rows, words, 5) for rows in (10**6, 10**8))
        assert large == huge and large.steps * 64 * min(words, 50) < 8_000_000
    assert plan_for(config, 100, 10, 5).fakes == 3_000


@pytest.mark.parametrize("present", [[0, 2], [0, 1, 3]])
def test_the_teachers_classifier_is_a_logistic_regression(present, monkeypatch):
    monkeypatch.setattr("fakesent_tf.teachers.unit_logistic._C_VALUES", [1.0])
    random = np.random.default_rng(0)
    labels = random.choice(present, 90)
    vectors = np.eye(4)[labels] + random.normal(size=(90, 4))
    weights = tuned_logistic(vectors, labels, 4, vectors, labels)
    probabilities = softmax(vectors @ weights[:-1] + weights[-1], axis=1)[:, present]
    expected = LogisticRegression().fit(vectors, labels).predict_proba(vectors)
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)


def test_calibration_finds_the_weights_that_made_the_labels():
    random = np.random.default_rng(0)
    parts = random.normal(size=(20_000, 4, 2))
    truth = (parts @ [1.4, 0.3] + random.gumbel(size=(20_000, 4))).argmax(axis=1)
    np.testing.assert_allclose(best_mix(parts, truth, Prior((1, 1), (1, 1))), [1.4, 0.3], atol=0.05)


def test_the_probabilities_are_the_heads_at_the_fitted_temperature(classifier):
    parts = backend_of(classifier).run("parts", NEW)[0]["logits"]
    objective = network_of(classifier).objective
    logits = parts @ objective.mix.numpy() + objective.intercepts.numpy()
    expected = softmax(logits, axis=1)
    np.testing.assert_allclose(classifier.predict_proba(NEW), expected, atol=1e-5)


def test_a_request_is_found_in_an_email(folder):
    emails = [f"Dear all, we hope you are well. {text} Regards, the new office." for text in NEW]
    predicted = fakesent_tf.load(folder / "runs/classify/light").predict(emails)
    assert np.mean(predicted == [*map(label_of, NEW)]) > 0.9


def test_predict_reads_the_trained_column_and_tells_of_drift(folder, tmp_path, capsys):
    model, table = f"--model={folder / 'runs/classify/light'}", tmp_path / "new.csv"
    other = ["A much longer text, which is about something else entirely."] * len(NEW)
    pandas.DataFrame({"sentence": other, "text": NEW}).to_csv(table, index=False)
    assert execute(["predict", model, f"--input={table}"]) == 0
    printed = capsys.readouterr()
    assert [line.split("\t")[-1] for line in printed.out.splitlines()] == NEW
    assert "unfamiliar" not in printed.err
    assert execute(["predict", model, f"--input={table}", "--text_column=sentence"]) == 0
    assert f"{len(NEW)} of {len(NEW)} texts are unfamiliar" in capsys.readouterr().err


def test_going_on_with_a_new_class_keeps_the_old_ones(folder, tmp_path, no_export):
    new = [f"{text} Quietly quietly." for text in KNOWN[:60]]
    rows = {"sentences": [*new, KNOWN[70]], "labels": ["quiet"] * 60 + [label_of(KNOWN[70])]}
    with pytest.raises(FakesentError, match="train on all the rows"):
        alone = shutil.copy(folder / "runs/classify/model.keras", tmp_path)
        fakesent_tf.train(**rows, init_from=alone, run_dir=tmp_path / "no")
    settings = {"teacher": "none", "max_steps": 100, "learning_rate": 0.03, "batch_size": 16}
    model = fakesent_tf.train(
        **rows, **settings, init_from=folder / "runs/classify", run_dir=tmp_path / "run"
    )
    assert model.classes == ["007", "Früh, sehr", "Never", "quiet"]
    assert np.mean(model.predict(NEW) == [*map(label_of, NEW)]) > 0.95


def test_the_report_keeps_its_columns_apart_and_claims_no_lead_on_unequal_rows(folder):
    metrics = json.loads((folder / "runs/classify/metrics.json").read_text())
    for result in metrics["comparison"].values():
        result |= {"macro_f1": 100, "intervals": {"macro_f1": [100, 100]}}
    metrics["comparison"]["frozen teacher"]["fitted_rows"] = 256
    svm, teacher = report.scores(metrics)[3:5]
    assert "100.0 [100.0, 100.0]  the model is" in svm
    assert teacher.endswith("]  fitted to only 256 rows")
