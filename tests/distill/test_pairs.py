"""A student learns to search from pairs: those cut from its documents, and the user's own."""

import json
import random
import shlex
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from samples import TINY, network_of, sentences, write_lines, write_vectors
from tiny_teachers import DIM, bag_teacher

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.cli.main import execute
from fakesent_tf.core.messages import program
from fakesent_tf.core.presets import resolve
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.distill import pair_training
from fakesent_tf.distill.corpus_documents import has_documents
from fakesent_tf.distill.pairs import gather_pairs
from fakesent_tf.distill.preparation import DistillPreparation
from fakesent_tf.search.documents import read_documents
from fakesent_tf.search.passages import cut, titled
from fakesent_tf.tables.questions import questions_of
from fakesent_tf.training.data.corpus import corpus_in_files
from fakesent_tf.training.outcome import outcome_of
from fakesent_tf.training.report import report as final_report

pytestmark = pytest.mark.usefixtures("eager", "no_export")

NAMES = [f"name{number}" for number in range(24)]
ALIASES = [f"alias{number}" for number in range(12)]  # Only the user's questions have them.


def page(number, count=10):
    """Every page has the same words, but for its own name."""
    texts = sentences(count, seed=number)
    return " ".join(text.replace(".", f" {NAMES[number % len(NAMES)]}.") for text in texts)


PAGES = [page(number) for number in range(len(NAMES))]
ASKED = [(f"the {alias}", f"p{number}") for number, alias in enumerate(ALIASES)]


def write_table(path, texts):
    return write_lines(path, ["id,text", *(f"p{n},{text}" for n, text in enumerate(texts))])


def write_folder(folder, suffix, texts):
    (folder / "sub").mkdir(parents=True)
    for number, text in enumerate(texts):
        (folder / f"sub/page-{number:02}{suffix}").write_text(text)
    return folder


def corpus_at(path, **settings):
    return corpus_in_files(resolve({"objective": "distill", "corpus": path, **settings}))


def gathered(path, pairs=None, most=1_000, **settings):
    return gather_pairs(corpus_at(path, **settings), pairs and questions_of(pairs), most)


def test_rows_and_pages_of_several_sentences_are_documents(tmp_path):
    table = write_table(tmp_path / "a.csv", PAGES)
    assert has_documents(corpus_at(table)) and not has_documents(corpus_at(table, layout="lines"))
    assert gather_pairs(corpus_at(table, pairs="none"), None, 100) is None
    assert has_documents(corpus_at(write_folder(tmp_path / "plain", ".txt", PAGES)))
    assert has_documents(corpus_at(write_folder(tmp_path / "long", ".md", [page(0, 700)] * 8)))


def test_sentences_and_books_are_no_documents(tmp_path):
    long_sentences = [text.replace(".", " and").lower()[:300] for text in PAGES]
    corpora = [
        write_table(tmp_path / "short.csv", sentences(50)),
        write_table(tmp_path / "long.csv", long_sentences),
        write_lines(tmp_path / "book.txt", PAGES),
        write_folder(tmp_path / "lists", ".txt", ["\n".join(sentences(60))] * 8),
        write_folder(tmp_path / "books", ".txt", ["\n".join(PAGES * 4)] * 8),
    ]
    assert [gathered(corpus) for corpus in corpora] == [None] * len(corpora)
    assert gather_pairs(corpus_at(corpora[2], pairs="cut"), None, 100).documents[-1] == 23
    with pytest.raises(FakesentError, match="--pairs=cut needs rows or files of several sentences"):
        gather_pairs(corpus_at(corpora[0], pairs="cut"), None, 100)


def test_the_passages_and_the_ids_are_those_of_an_index(tmp_path):
    texts = [f"# Title {number}\n\n{text}" for number, text in enumerate(PAGES)]
    folder = write_folder(tmp_path / "help", ".md", texts)
    documents = list(read_documents(folder, resolve({})))
    pairs = gathered(folder, [("Why?", documents[5].id)])
    assert pairs.passages == [
        titled(one.title, text) for one in documents for text in cut(one.text)
    ]
    assert pairs.cut == list(range(len(pairs.passages))) and pairs.answers == [(0, 5)]


def test_a_beir_folder_stands_for_its_corpus_with_its_titles(tmp_path):
    (tmp_path / "qrels").mkdir()
    write_lines(tmp_path / "queries.jsonl", ['{"_id": "q", "text": "A secret question?"}'])
    rows = [{"_id": f"p{n}", "title": f"Title {n}", "text": text} for n, text in enumerate(PAGES)]
    corpus = write_lines(tmp_path / "corpus.jsonl", map(json.dumps, rows))
    assert corpus_at(tmp_path).files == [str(corpus)]
    assert gathered(tmp_path).passages[-1].startswith("Title 23 ")


def test_a_sample_of_a_large_corpus_keeps_every_answer(tmp_path):
    table = write_table(tmp_path / "a.csv", PAGES)
    pairs = gathered(table, [("Why?", "p3"), ("How?", PAGES[20]), ("Why?", "A new text.")], most=5)
    assert len(pairs.cut) == 5 and pairs.answers == [(0, 3), (1, 20), (0, 25)]
    by_document = dict.fromkeys(pairs.documents, "")
    for number, text in zip(pairs.documents, pairs.passages, strict=True):
        by_document[number] = f"{by_document[number]} {text}".strip()
    assert [by_document[number] for number in (3, 20, 25)] == [PAGES[3], PAGES[20], "A new text."]
    assert gathered(table, most=5) == gathered(table, most=5) != gathered(table, most=5, seed=1)
    assert set(gathered(table, max_sentences=30).documents) == {0, 1, 2}


def test_single_sentences_can_be_answers_but_are_not_cut(tmp_path):
    texts = sentences(20)
    rows = ["text,sku", *(f"{text},s{number}" for number, text in enumerate(texts))]
    table = write_lines(tmp_path / "a.csv", rows)
    pairs = gathered(table, [("Why?", "s7")], id_column="sku")
    assert (pairs.passages, pairs.cut) == ([texts[7]], [])
    assert gathered(table, [("Why?", 8)]).passages == [texts[7]]  # Rows count from 1.
    assert gathered(table, [("How many?", "8"), ("Why?", "It is hot.")]).passages[0] == "8"


def test_a_pair_that_names_a_blank_document_is_left_out(tmp_path, capsys):
    table = write_table(tmp_path / "a.csv", ["", *PAGES])
    assert gathered(table, [("Why?", "p0"), ("How?", "p2")]).answers == [(0, 2)]
    assert "1 pair(s) whose document is blank" in capsys.readouterr().err


def test_an_id_must_name_one_document(tmp_path):
    table = write_table(tmp_path / "a.csv", PAGES)
    for typo in "p99", "my page.md":
        with pytest.raises(FakesentError, match=f"1 of the 2 ids, such as '{typo}', .* like 'p0'"):
            gathered(table, [("Why?", "p1"), ("How?", typo)])
    with pytest.raises(FakesentError, match="2 documents of the corpus have the id 'p1'"):
        gathered([table, write_table(tmp_path / "b.csv", PAGES)], [("Why?", "p1")])
    without_ids = write_lines(tmp_path / "c.csv", ["id,text", *(f",{text}" for text in PAGES)])
    assert gathered(without_ids) == gathered(table)


def test_reading_the_corpus_again_repeats_no_warning(tmp_path, capsys):
    table = write_lines(tmp_path / "a.csv", ["text", *PAGES])
    corpus = corpus_at(table, language="xx")
    list(corpus.sentences())
    assert "Warning" in capsys.readouterr().err
    DistillPreparation(SimpleNamespace(config=corpus.config, may_choose=None)).keep_documents(
        corpus, None, tmp_path
    )
    assert (tmp_path / "pairs.json").exists() and not capsys.readouterr().err


def test_a_span_is_any_run_of_4_to_19_tokens():
    lengths = np.repeat(np.int32([0, 3, 25]), 4_000)
    skipped, kept = map(np.array, pair_training.random_spans(tf.constant(lengths), [0, 1]))
    runs = {
        (length, size, start)
        for length in [25]
        for size in range(4, 20)
        for start in range(26 - size)
    }
    assert set(zip(lengths, kept, skipped, strict=True)) == runs | {(0, 0, 0), (3, 3, 0)}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    words = sorted({*" ".join(PAGES).lower().replace(".", " .").split(), *ALIASES})
    return TINY | {
        "objective": "distill",
        "corpus": write_table(folder / "pages.csv", PAGES),
        "word_vectors": write_vectors(folder / "vectors.txt", words),
        "teacher": bag_teacher,
        "word_scores": False,
        "max_steps": 40,
    }


def percent_found(model, queries):
    """Of queries for the first pages, by the meaning of each page's best passage."""
    owners, passages = zip(
        *((n, x) for n, text in enumerate(PAGES) for x in cut(text)), strict=True
    )
    cosines = model.encode(queries)[:, :DIM] @ model.encode(passages)[:, :DIM].T
    return 100 * np.mean(np.take(owners, cosines.argmax(axis=1)) == np.arange(len(queries)))


def test_it_learns_to_search_and_an_interrupted_run_ends_the_same(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(pair_training, "_LEARNING_RATE", 0.5)  # The rows have few numbers.
    settings, train, kept = settings | {"run_dir": tmp_path}, pair_training.PairTrainer.train, []

    def interrupted(trainer, *limits):
        kept.append(trainer._layer.table.numpy())
        train(trainer, *limits)
        kept.append(trainer._layer.table.numpy())
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pair_training.PairTrainer, "train", interrupted)
        fakesent_tf.train(pairs=iter(ASKED), **settings)
    with pytest.raises(FakesentError, match="the text of --pairs is not the same"):
        fakesent_tf.train(pairs=ASKED[1:], **settings)
    model = fakesent_tf.train(run_dir=tmp_path)  # It needs neither the teacher nor the pairs.
    encoder, metrics = (
        network_of(model).encoder,
        json.loads((tmp_path / "metrics.json").read_text()),
    )
    np.testing.assert_array_equal(encoder.meaning.table.numpy(), kept[1])

    reading = pair_training.read(encoder, ["", *PAGES[:2]])
    meanings = reading.whole_meanings(encoder.meaning, np.array([2, 0, 1]))
    np.testing.assert_allclose(meanings, model.encode([PAGES[1], "", PAGES[0]])[:, :DIM], atol=1e-5)

    heldout = (tmp_path / "heldout.txt").read_text().splitlines()
    teachers = bag_teacher(heldout) / np.linalg.norm(bag_teacher(heldout), axis=1, keepdims=True)
    cosine = (model.encode(heldout)[:, :DIM] * teachers).sum(axis=1).mean()
    assert metrics["validation_teacher_cosine"] == pytest.approx(cosine, abs=1e-3)
    report = "\n".join(outcome_of(network_of(model)).scores(metrics))
    assert "passages of 24 documents and 12 of your pairs (40 steps" in report
    assert "an index of the teacher's with --dim, train with --pairs=none" in report

    monkeypatch.chdir(tmp_path)
    printed = final_report(model, metrics | {"export": "1"}, RunFolder(tmp_path))
    index, search = (
        shlex.split(line.removeprefix(f"  {program()} ")) for line in printed.splitlines()[-5:-3]
    )
    assert index[0] == "index" and execute(index) == execute(search) == 0

    choose = random.Random(0).choice
    queries = [f"{choose(sentences(50, seed=99))[:-1]} {name}" for name in NAMES]
    questions = [question for question, _ in ASKED]
    after = percent_found(model, queries), percent_found(model, questions)
    encoder.meaning.table.assign(kept[0])
    before = percent_found(model, queries), percent_found(model, questions)
    assert max(before) < 50 and min(after) > 80


def test_other_objectives_take_no_pairs(tmp_path):
    for pairs in ASKED, "asked.csv":
        with pytest.raises(FakesentError, match="--pairs has no meaning .* or choose distill"):
            fakesent_tf.train(run_dir=tmp_path / "other", objective="classify", pairs=pairs)
