"""A teacher's vectors for its own tokens are computed once, and the cache changes no number."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from samples import TEXTS, TINY, WORDS
from tiny_teachers import PIECES, TABLE, bag_teacher, write_graph, write_transformer

import fakesent_tf
from fakesent_tf.distill.teacher_vectors import fill_from_cache
from fakesent_tf.teachers.names import open_teacher
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.training.data.columns import ColumnIndex, Part

TOKENS = ["zebra", *WORDS[::-1], "s", "s"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAKESENT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(tmp_path):
    return write_transformer(tmp_path / "teacher")


def assert_right(folder):
    teacher = open_teacher(str(folder))
    np.testing.assert_array_equal(teacher.of_tokens(TOKENS), teacher(TOKENS))


def test_own_tokens_are_run_once_even_if_the_folder_moves(folder, tmp_path):
    assert_right(folder)
    teacher, seen = open_teacher(str(folder.rename(tmp_path / "moved"))), []
    watched = replace(teacher, embed=lambda texts: seen.extend(texts) or teacher.embed(texts))
    np.testing.assert_array_equal(watched.of_tokens(TOKENS), teacher(TOKENS))
    assert "zebra" in seen and set(seen).isdisjoint(WORDS[1:])


def test_neither_the_numbers_nor_the_cache_depend_on_an_earlier_corpus(folder, cache):
    def like_int8(texts):
        vectors = bag_teacher(texts)
        return vectors + 0.1 * np.roll(vectors, 1, axis=0)

    def stored():
        [path] = cache.rglob("*.npz")
        with np.load(path) as archive:
            return path, {name: archive[name].tobytes() for name in archive}

    teacher = replace(open_teacher(str(folder)), embed=like_int8)
    cold, first = teacher.of_tokens(TOKENS), stored()
    shutil.rmtree(cache)
    teacher.of_tokens([*WORDS[2:], "secret"])
    assert stored() == first
    np.testing.assert_array_equal(teacher.of_tokens(TOKENS), cold)


def test_other_weights_or_settings_under_one_name_are_another_teacher(folder):
    assert_right(folder)
    table = TABLE.copy()
    table[PIECES.index("owl")] *= -1
    write_graph(folder / "onnx/model.onnx", table=table)
    assert_right(folder)
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "max"}')
    assert_right(folder)
    prompt = {"prompts": {"query": "the "}, "default_prompt_name": "query"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompt))
    assert_right(folder)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:300], lambda data: data[:300] + b"abcd" + data[304:]],
)
def test_a_damaged_cache_is_mended(folder, cache, damage):
    assert_right(folder)
    [path] = cache.rglob("*.npz")
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert_right(folder)
    assert path.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_is_no_error(folder, cache):
    cache.write_text("A file is in the way.")
    assert_right(folder)


def test_a_slow_teacher_keeps_to_a_time_limit_and_loses_no_work(folder, tmp_path, monkeypatch):
    teacher, seen = open_teacher(str(folder)), []
    slow = replace(teacher, embed=lambda texts: seen.extend(texts) or teacher.embed(texts))
    clock = SimpleNamespace(monotonic=lambda: 60 * len(seen))  # A minute a text.
    monkeypatch.setattr("fakesent_tf.teachers.teacher.time", clock)
    monkeypatch.setattr("fakesent_tf.teachers.teacher._CHUNK", 4)
    index, part = ColumnIndex(), Part("tokens", len(WORDS), lambda _: list(WORDS), 0.5)
    fill_from_cache(slow, tmp_path, index, part, max_minutes=len(WORDS))
    assert not index.rows and set(seen) & set(WORDS) == set(WORDS[:4])
    fill_from_cache(slow, tmp_path, index, part, max_minutes=2 * len(WORDS))
    column = index.columns(tmp_path, "tokens")["teacher"]
    np.testing.assert_array_equal(column.read(np.arange(len(WORDS))), teacher(list(WORDS)))
    assert [seen.count(word) for word in WORDS[1:]] == [1] * (len(WORDS) - 1)


def test_a_function_or_a_few_tokens_leave_no_cache(folder, cache, tmp_path):
    function, model = open_teacher("mine", bag_teacher), open_teacher(str(folder))
    for teacher, tokens in (function, TOKENS), (model, TOKENS[:3]):
        index, part = ColumnIndex(), Part("tokens", len(tokens), lambda _, t=tokens: t, 0.5)
        fill_from_cache(teacher, tmp_path, index, part, max_minutes=None)
        assert not index.rows
    assert not cache.exists()


@pytest.mark.usefixtures("eager", "no_export")
def test_a_student_is_the_same_with_the_cache_and_without_it(
    folder, cache, corpus, tmp_path, monkeypatch
):
    def student(name):
        settings = {"objective": "distill", "teacher": folder, "corpus": corpus, "max_steps": 0}
        settings["word_scores"] = False
        return fakesent_tf.train(run_dir=tmp_path / name, **TINY | settings).encode(TEXTS)

    cached = student("cached")
    assert any(cache.rglob("*.npz"))
    monkeypatch.setattr(Teacher, "caches", lambda *_: False)
    np.testing.assert_array_equal(student("plain"), cached)
