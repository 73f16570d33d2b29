"""Text that the English table doesn't know, from a file to an export."""

import json
import random
import unicodedata
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from samples import TINY, network_of, sentences, write_lines
from tiny_teachers import bag_teacher, write_transformer

import fakesent_tf
from fakesent_tf.core.objective_table import MINILM
from fakesent_tf.core.special_tokens import UNKNOWN
from fakesent_tf.distill import preparation, sources
from fakesent_tf.nn.corruption import corrupt_texts
from fakesent_tf.nn.text.fit import measure_fit
from fakesent_tf.nn.text.tokenizer import normalize
from fakesent_tf.nn.text.vocabulary import learn_pieces
from fakesent_tf.teachers.lsa import Lsa

pytestmark = pytest.mark.usefixtures("eager")

# Two words that differ only in a mark, some other words, a space if it has any, and a full stop.
LANGUAGES = {
    "Vietnamese": ("má", "mà", "tôi thấy người đẹp hôm nay đường phố", " ", "."),
    "Hindi": ("कम", "काम", "यह बहुत अच्छा आज पानी किताब लड़की", " ", "।"),
    "Thai": ("ไม่", "ไม้", "ฉัน กิน ข้าว น้ำ บ้าน วันนี้ ดี", "", ""),
    "Japanese": ("かき", "がき", "私 は 今日 パン を 食べる 山", "", "。"),
    "Turkish": ("KIR", "KİR", "bugün ışık çok güzel İzmir göl ağaç", " ", "."),
    "Arabic": ("عَلم", "عِلم", "هذا كتاب جميل اليوم في المدينة بيت", " ", "؟"),
}


def rows_of(language, count, seed):
    *pair, others, space, stop = LANGUAGES[language]
    draw = random.Random(seed)
    for number in range(count):
        words = [pair[number % 2], *draw.sample(others.split(), 4)]
        yield space.join(draw.sample(words, 5)) + stop, f"{language} {number % 2}"


ROWS = [row for language in LANGUAGES for row in rows_of(language, 60, 0)]


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    return write_transformer(tmp_path_factory.mktemp("hub") / "english")


@pytest.fixture(scope="module")
def run(english, tmp_path_factory):
    """A classifier with no flags for its tokens or its teacher, where the default can be had."""
    folder = tmp_path_factory.mktemp("languages")
    table = write_lines(folder / "rows.tsv", ["text\tlabel", *map("\t".join, ROWS)])
    with pytest.MonkeyPatch.context() as patch:
        stand_in_for_the_hub(patch, english)
        settings = {"objective": "classify", "language": "tr", "max_steps": 5}
        fakesent_tf.train(corpus=table, run_dir=folder / "run", **TINY | settings)
    return folder / "run"


def stand_in_for_the_hub(patch, folder):
    locate, open_teacher = sources.locate, preparation.open_teacher
    local = {MINILM: str(folder)}
    patch.setattr(sources, "locate", lambda name, case: locate(local.get(name, name), case))
    patch.setattr(preparation, "open_teacher", lambda n, f: open_teacher(local.get(n, n), f))


@pytest.fixture(scope="module")
def both(run):
    return fakesent_tf.load(run), tf.saved_model.load(str(run / "export/1"))


def test_a_student_leaves_the_english_defaults(run):
    record = json.loads((run / "config.json").read_text())
    assert (record["settings"]["teacher"], record["settings"]["subwords"]) == ("corpus", 8_000)
    assert (
        record["vocabulary"]["percent_whole"] > 95 and not record["vocabulary"]["percent_unknown"]
    )


@pytest.mark.parametrize("language", LANGUAGES)
def test_words_that_differ_in_a_mark_stay_apart_as_far_as_the_export(language, both):
    model, exported = both
    tokenizer = network_of(model).encoder.tokenizer
    first, second = tokenizer(tf.constant(LANGUAGES[language][:2])).to_list()
    assert first != second and UNKNOWN not in first + second

    texts, labels = map(list, zip(*rows_of(language, 20, 1), strict=True))
    typed = tf.constant([unicodedata.normalize("NFD", text) for text in texts])
    answers = exported.signatures["predict"](sentences=typed)
    assert [*map(bytes.decode, answers["labels"].numpy())] == labels
    np.testing.assert_allclose(answers["probabilities"], model.predict_proba(texts), atol=1e-5)
    np.testing.assert_allclose(exported(typed), model.encode(texts), atol=1e-5)


def test_turkish_lower_case():
    texts = tf.constant(["ISPARTA İZMİR", unicodedata.normalize("NFD", "İ Î")])
    assert [*map(bytes.decode, normalize(texts, "turkic").numpy())] == ["ısparta izmir", "i î"]
    assert normalize(texts, True).numpy()[0].startswith(b"isparta")


@pytest.mark.parametrize("language", ["Hindi", "Japanese", "Arabic"])
def test_prose_splits_at_its_own_full_stops(language, tmp_path):
    texts = [text for text, _ in rows_of(language, 6, 0)]
    path = write_lines(tmp_path / "prose.txt", [LANGUAGES[language][3].join(texts)])
    assert [text for (text,) in fakesent_tf.preview(path, layout="paragraphs")] == texts


@pytest.mark.parametrize("language", ["Thai", "Hindi", "Arabic"])
def test_fakes_keep_each_mark_on_its_letter(language):
    def marked(text):
        pairs = zip(f" {text}", text, strict=False)
        return {pair for pair in pairs if unicodedata.category(pair[1]).startswith("M")}

    texts = [unicodedata.normalize("NFKC", text) for text, _ in rows_of(language, 100, 0)]
    fakes = corrupt_texts(texts, "mixed", 0)
    assert all(fakes) and marked("\n".join(fakes)) <= marked("\n".join(texts))


def test_older_objectives_warn_and_learn_pieces_when_told(english, tmp_path, capsys, no_export):
    corpus = write_lines(tmp_path / "hindi.txt", [text for text, _ in rows_of("Hindi", 200, 0)])
    settings = TINY | {
        "corpus": corpus,
        "max_steps": 0,
        "overwrite": True,
        "run_dir": tmp_path / "r",
    }
    fakesent_tf.train(word_vectors=english, **settings)
    assert "suit the text poorly. Try --subwords" in capsys.readouterr().err
    model = fakesent_tf.train(subwords=60, **settings)
    assert "poorly" not in capsys.readouterr().err
    assert {"कम", "काम", "##ा"} <= set(network_of(model).encoder.tokens.split("\n"))


def test_a_teachers_vector_for_each_piece_is_the_students_table(corpus, tmp_path, no_export):
    settings = {"objective": "distill", "teacher": bag_teacher, "subwords": 100, "max_steps": 0}
    model = fakesent_tf.train(corpus=corpus, run_dir=tmp_path, **TINY | settings)
    encoder, words = network_of(model).encoder, ["owl", "boats", "sees", "the"]
    rows = encoder.embedding.lookup(encoder.tokenizer(tf.constant(words)).values).numpy()
    vectors = bag_teacher(words) / np.linalg.norm(bag_teacher(words), axis=1, keepdims=True)
    assert np.corrcoef((rows - rows[0]).ravel(), (vectors - vectors[0]).ravel())[0, 1] > 0.99


def test_offline_english_stops_and_other_text_has_the_corpus_as_teacher(
    corpus, tmp_path, capsys, monkeypatch, no_export
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    settings = TINY | {"objective": "distill", "max_steps": 0, "run_dir": tmp_path / "run"}
    settings["word_scores"] = False
    with pytest.raises(fakesent_tf.FakesentError, match="--teacher=corpus"):
        fakesent_tf.train(corpus=corpus, **settings)
    assert not (tmp_path / "run").exists()

    texts = [text[::-1] for text in sentences(300)]
    model = fakesent_tf.train(sentences=[f"{text} ılık" for text in texts], **settings)
    messages = capsys.readouterr().err
    assert "So this run has --teacher=corpus" in messages and "Add --language=tr" in messages
    assert model.search(texts[4].replace(".", "yadot "), texts[:30])[0].index == 4


def test_the_corpus_teacher_keeps_tfidfs_geometry_less_its_first_axis():
    texts = list(dict.fromkeys(sentences(40)))
    lsa = Lsa(texts, True, 128)
    left, sizes, _ = np.linalg.svd(lsa._tfidf.transform(texts).toarray(), full_matrices=False)
    expected = (left * sizes)[:, 1:]
    np.testing.assert_allclose(lsa(texts) @ lsa(texts).T, expected @ expected.T, atol=1e-3)


def test_pieces_cover_the_common_characters_even_beyond_their_number():
    letters = [chr(0x4E00 + number) for number in range(300)]
    pieces = learn_pieces(Counter(dict.fromkeys(letters, 1_000) | {"ω": 1}), 50)
    assert pieces == letters


def test_the_fit_isnt_flattered_by_spelling_or_by_lost_marks():
    tokens = ["ma", "m", "##a", "##m", "a"]
    fit = measure_fit(tokens, True, True, True, {"ma": 1, "má": 1, "amma": 2, "42": 9, "!": 9})
    assert fit == ((1 + 1 + 2 * 4) / 4, 25) and fit.is_poor
