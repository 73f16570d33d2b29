"""What an index finds."""

import doctest
import math
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
from index_samples import FunctionEncoder, light_models, prose
from samples import python, sentences
from tiny_teachers import PIECES, TABLE, write_transformer

import fakesent_tf
from fakesent_tf import FakesentError, Index
from fakesent_tf.core.arrays import unit_length
from fakesent_tf.search import encoder, mix, vectors
from fakesent_tf.search.documents import documents_of
from fakesent_tf.search.index import ranker_of, ranker_with
from fakesent_tf.search.terms import guess_language

CODES = "E1042", "ERR-77_b", "v2.14.1", "4471928"
NO_VECTORS = FunctionEncoder(lambda texts: np.ones((len(texts), 1)))


@pytest.fixture(scope="module")
def student(tmp_path_factory):
    return fakesent_tf.load(light_models(tmp_path_factory.mktemp("models"))[0])


def meanings(model, texts):
    return unit_length(model.encode(texts)[:, : model.teacher_dim])


def test_a_score_mixes_the_cosine_with_bm25_and_closeness(student):
    texts, query = sentences(60), "the clever owl and a goat paints hills"
    index = Index.build(student, texts)
    words = [Counter(text.lower().strip(".").split()) for text in texts]
    lengths = np.array([counts.total() for counts in words])
    bm25, closeness, most = np.zeros(len(texts)), np.zeros(len(texts)), 0
    pairs = "clever owl", "goat paints"  # No text has the query's other two.
    for word in "clever", "owl", "goat", "paints", "hills":
        counts = np.array([counts[word] for counts in words])
        holders = np.count_nonzero(counts)
        rarity = math.log(1 + (len(texts) - holders + 0.5) / (holders + 0.5))
        bm25 += rarity * 2.2 * counts / (counts + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
        in_order = [sum(word in pair and pair in text for pair in pairs) for text in texts]
        closeness += rarity * (counts + np.array(in_order) / 4)
        most += rarity
    cosines = meanings(student, texts) @ meanings(student, [query])[0]
    first = np.argsort(-(0.4 * cosines + 0.6 * 0.4 * bm25 / most))
    closeness[first[20:]] = 0
    expected = 0.75 * cosines + 0.25 * (0.4 * bm25 + 0.6 * closeness / 1.5) / most
    hits = index.search(query, top_k=100)
    assert [hit.score for hit in hits] == pytest.approx(sorted(expected)[::-1], abs=0.01)
    assert [hit.score for hit in hits] == pytest.approx(expected[[h.id for h in hits]], abs=0.01)
    assert all(hit.sentence == texts[hit.index] for hit in hits)
    alone = ranker_of(index).rankings([query], [0, 1], 1)
    assert alone == {0: [[cosines.argmax()]], 1: [[bm25.argmax()]]}
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(index.search, [query] * 8)) == [hits[:5]] * 8


@pytest.mark.parametrize(
    ("code", "query"),
    [
        *((code, f"the old owl sees {code.lower()} at dawn?") for code in CODES),
        ("Zofia Kowalczyk", "zofia kowalczyk"),
        ("Zofia Kowalczyk", "the old owl sees Zofia Kowalczyk at dawn"),
        ("met by chance", 'the old owl sees "met by chance" at dawn'),
    ],
)
def test_a_code_or_a_name_deep_in_a_long_document_is_found(student, code, query):
    texts = [f"{prose(200)} It reads ({code}) here. {prose(50, 1)}", "The old owl sees at dawn."]
    texts += ["E1043, err 77, v2.1.14 and 4471929.", "Kowalczyk met Zofia.", *sentences(30)]
    first, *others = Index.build(student, texts).search(query)
    assert first.id == 0 and code in first.sentence and len(first.sentence) <= 400
    assert len({hit.id for hit in others} - {0}) == 4


def test_a_code_that_a_long_query_only_mentions_does_not_decide(student):
    story = prose(4)
    index = Index.build(student, [story, "It came in v2.14.1.", *sentences(20, 1)])
    assert index.search(f"{story} I have v2.14.1.")[0].id == 0


def test_a_long_document_leaves_room_for_others_and_ties_go_to_the_earlier(student):
    index = Index.build(student, ["The owl sees boats. " * 6_000, "A fox.", "A goat.", "A fox."])
    assert sorted(hit.id for hit in index.search("The owl sees boats. " * 19, 4)) == [0, 1, 2, 3]
    assert [hit.id for hit in index.search("a fox", 2)] == [1, 3]
    assert index.search(["", "fox"], 1) == [[], index.search(b"fox", 1)]


def test_the_end_of_a_passage_that_the_model_would_clip_counts(student):
    start = ". " * 190
    these, those = (v for *_, v in Index.build(student, [f"{start}owl", f"{start}fox"]).passages())
    assert abs(these - those).max() > 1e-3


def test_ids_and_titles_come_from_any_iterables_and_blanks_are_reported(student, capsys):
    table = pandas.DataFrame(
        {"id": [7, 8, 9, 10], "text": ["An owl.", None, " ", ""], "title": ["", "", None, "Goats"]}
    )
    index = Index.build(student, table["text"], table["id"].to_numpy(), titles=table["title"])
    assert "2 blank document(s)" in capsys.readouterr().err
    assert [(hit.id, hit.index, hit.sentence) for hit in index.search("goat")] == [
        (10, 3, "Goats"),
        (7, 0, "An owl."),
    ]
    ids, texts, stored = zip(*index.passages(), strict=True)
    assert ids == (7, 10) and len(index) == 2
    np.testing.assert_allclose(stored, meanings(student, texts), atol=0.01)


def test_a_title_counts_in_each_of_its_passages_by_its_length(student):
    _, texts, stored = zip(
        *Index.build(student, [prose(20)], titles=["Old goat"]).passages(), strict=True
    )
    weights = [[0.8 * math.sqrt(8 / len(text))] for text in texts]
    expected = unit_length(meanings(student, texts) + weights * meanings(student, ["Old goat"]))
    np.testing.assert_allclose(stored, expected, atol=0.005)


@pytest.mark.parametrize(
    ("texts", "ids", "message"),
    [
        (["a", "b", "c"], ["x", "y", "x"], "Documents 1 and 3 have the same id, 'x'"),
        (["a", "b"], ["x"], "more texts than ids"),
        (["a"], ["x", "y"], "more ids than texts"),
        (["a", "b"], ["x", None], r"ids\[1\] is None"),
        (["", " "], None, "nothing to index"),
    ],
)
def test_faulty_documents_are_refused(student, texts, ids, message):
    with pytest.raises(FakesentError, match=message):
        Index.build(student, texts, ids)


LANGUAGES = {
    "en": ("the cafés are closing", "a fox is in the barn", "cafe closed"),
    "de": ("Die Häuser sind an der Straße", "Der Hund ist nicht da", "HAUS"),
    "ru": ("Он не читал эти книги", "Она была в городе", "книгами"),
    "tr": ("IŞIKLAR yanıyor", "Kapı açık mı", "ışık"),
    "ar": ("الكتاب على الطاولة", "المدينة كبيرة", "كتاب"),
    "hi": ("किताब मेज़ पर रखी", "कातिब घर गया", "किताब"),
    "vi": ("má tôi nấu cơm", "mà thôi", "ma\u0301"),
    "zh": ("我的银行卡丢了", "卡车在行人旁边的银色路上", "银行卡怎么办"),
    "ja": ("パスワードを忘れました", "ドアをパスした", "ﾊﾟｽﾜｰﾄﾞ変更"),
    "ko": ("비밀번호를 잊었어요", "전화가 안 돼요", "비밀번호"),
    "fr": ("la sécurité des données", "le chat est sur la table", "securite"),
    "pt": ("as informações da conta", "o gato não está em casa", "informacoes"),
    "th": ("ฉันลืมรหัสผ่าน", "ร้านอาหารผัด", "เปลี่ยนรหัสผ่าน"),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_keywords_work_in_other_languages(language, tmp_path):
    right, wrong, query = LANGUAGES[language]
    has_stems = language in ("en", "de", "ru", "tr", "ar", "fr", "pt")
    assert guess_language([right, wrong]) == (language if has_stems else "und")
    documents = documents_of([wrong, right], None, None)
    ranker = ranker_with(NO_VECTORS, documents, tmp_path)
    assert ranker.rankings([query], [1], 1) == {1: [[1]]}


def test_the_signs_find_nearly_all_the_nearest_vectors(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    rows = unit_length(random.normal(size=(5_020, 12)) @ random.normal(size=(12, 100)) + 1)
    rows, queries = np.split(rows.astype(np.float32), [5_000])
    monkeypatch.setattr(vectors, "_BLOCK", 1_024)
    monkeypatch.setattr(vectors, "MOST_FOR_EXACT_SEARCH", 0)
    monkeypatch.setattr(vectors, "SHORTLIST", 100)
    vectors.write_vectors(tmp_path, len(rows), np.array_split(rows, 3))
    stored = vectors.Vectors(tmp_path)
    found = [np.isin(stored.nearest(q, 10), np.argsort(rows @ q)[-10:]) for q in queries]
    assert np.mean(found) > 0.9


def test_judged_queries_move_the_mix_toward_what_answers_them(tmp_path):
    """Vectors know a text by its first word. Each query's other word is in the next document."""
    texts = [f"{row} {row + 50}" for row in range(20)]

    def encode(texts):
        return np.eye(20)[[int(text.split()[0]) % 100 for text in texts]]

    ranker = ranker_with(FunctionEncoder(encode), documents_of(texts, None, None), tmp_path)
    queries = [f"{row + 100} {row + 51}" for row in range(19)]
    by_vectors = mix.from_pairs(zip(queries, range(19), strict=True))
    by_keywords = mix.from_pairs(zip(queries, range(1, 20), strict=True))
    for judged, answers in (by_vectors, range(19)), (by_keywords, range(1, 20)):
        weight = mix.choose_weight(ranker, judged)
        assert ranker.rankings(queries, [weight], 1)[weight] == [[row] for row in answers]


def test_a_model_that_cannot_read_the_documents_is_named(student, capsys):
    Index.build(student, sentences(5))
    assert "Warning" not in capsys.readouterr().err
    assert Index.build(student, ["我的卡丢了", "密码错误"]).search("密码")[0].id == 1
    assert "can't read 100%" in capsys.readouterr().err


def test_keywords_count_for_more_in_longer_documents(student):
    short, long = ([prose(count, seed) for seed in range(3)] for count in (1, 20))
    weights = [
        mix.default_weight(ranker_of(Index.build(student, texts))) for texts in (short, long)
    ]
    assert weights == [0.25, 0.4]


def test_keywords_lead_where_the_vectors_know_little(student, tmp_path):
    config = light_models(tmp_path)[0] / "config.json"
    config.write_text(config.read_text().replace('"teacher": "teacher"', '"teacher": "corpus"'))
    for model, texts in (student, ["我的卡丢了", "密码错误"]), (config.parent, sentences(3)):
        assert mix.default_weight(ranker_of(Index.build(model, texts))) == 0.9


TYPED = {
    "Call loadTariffTable() first.": ["tariff table", "loadtarifftable", "load_tariff_table"],
    "Order QX-4410 now.": ["QX4410", "qx 4410"],
    "Order QX4401 now.": ["QX-4401"],
    "It came in v5.2.8.": ["5.2.8"],
    "It came in 5.8.2.": ["v5.8.2"],
    "It came in 5.8.20.": ["5.8.20"],
    "Try Zephyr™ today.": ["zephyr"],
    "Send an e-book.": ["ebook"],
    "The checkout closed.": ["check out"],
    "Ask IT about it.": ["IT"],
    "Open the configuration.": ["configuraton", "cnofiguration", "confiduration", "config"],
}


def test_words_are_found_as_people_type_them(student):
    texts = [*TYPED, "A tariff lies on a table.", "Check that it is out.", *sentences(20)]
    index = Index.build(student, texts)
    for text, queries in TYPED.items():
        assert [hits[0].sentence for hits in index.search(queries)] == [text] * len(queries)


def test_a_code_a_quotation_or_a_real_word_is_never_taken_for_a_typo(student):
    ranker = ranker_of(Index.build(student, ["XK4410 TIMEOUT read_limit harbor goal"]))
    queries = ["harbr", "XJ4411", "TIMEOUR", "reed_limbit", '"harbr"', "goat"]
    assert ranker.rankings(queries, [1], 1)[1] == [[0], [], [], [], [], []]


def test_a_typo_with_one_correction_counts_as_an_exact_match(student):
    index = Index.build(student, ["An owl.", "The harbor is calm.", "A marten.", "A martin."])
    one, two = index.search(["harbr", "martn"], 1)
    assert one[0].id == 1 and one[0].score > 1 > two[0].score


def test_a_hit_has_its_title_heading_and_anchor(student):
    page = "# Fees\n\nIntro.\n\n## Cards & *PINs*\n\nAlpha.\n\n## Cash\n\n### Notes\n\nBravo.\n\n"
    index = Index.build(
        student, [f"{page}## Notes\n\nDelta.\n\n## Own {{#mine}}\n\nEcho.", "Plain."]
    )
    found = index.search(["intro", "alpha", "bravo", "delta", "echo", "plain"], 1)
    assert [(hit.title, hit.heading, hit.anchor, hit.sentence) for [hit] in found] == [
        ("Fees", None, None, "Intro."),
        ("Fees", "Cards & PINs", "cards--pins", "Cards & PINs\nAlpha."),
        ("Fees", "Notes", "notes", "Cash\nNotes\nBravo."),
        ("Fees", "Notes", "notes-1", "Notes\nDelta."),
        ("Fees", "Own", "mine", "Own\nEcho."),
        (None, None, None, "Plain."),
    ]


@pytest.mark.parametrize("most_for_exact", [0, 1_000])
def test_within_finds_documents_that_others_would_crowd_out(most_for_exact, student, monkeypatch):
    monkeypatch.setattr(vectors, "MOST_FOR_EXACT_SEARCH", most_for_exact)
    ids = [*(f"v1/{n}" for n in range(300)), "v2/a", "v2/é", "v2_b", "V2/c", 71, 8]
    index = Index.build(student, ["An owl."] * 300 + ["A fox.", "Owl, goat."] * 3, ids)
    for within, expected in {"v2/": ["v2/é", "v2/a"], "v2_": ["v2_b"], "7": [71], "x": []}.items():
        assert [hit.id for hit in index.search("an owl", within=within)] == expected


def test_a_huge_query_is_refused(student):
    index = Index.build(student, ["An owl.", "a" + "\u0301\u0316" * 3_000])
    assert index.search("owl " + "\u0301\u0316" * 4_000)[0].id == 0
    with pytest.raises(FakesentError, match="100,000 characters, and the most is 10,000"):
        index.search("\u0301\u0316" * 50_000)


def test_a_pretrained_encoder_is_held_in_the_index_and_reads_long_passages(tmp_path):
    folder = write_transformer(tmp_path / "encoder", longest=8)
    Index.build(folder, ["owl goat", "owl " * 6 + "goat " * 6]).save(tmp_path / "index")
    shutil.rmtree(folder)
    index = Index.load(tmp_path / "index")

    def mean(*words):
        return unit_length(TABLE[[1, 2, *map(PIECES.index, words)]].mean(axis=0, keepdims=True))[0]

    short, long = (vector for *_, vector in index.passages())
    assert short == pytest.approx(mean("owl", "goat"), abs=0.002)
    assert long @ mean(*["goat"] * 6) > mean(*["owl"] * 6) @ mean(*["goat"] * 6) + 0.2
    assert index.search("fox")[0].score == pytest.approx(
        0.75 * max(short @ mean("fox"), long @ mean("fox")), abs=0.002
    )


def test_the_default_encoder_leaves_other_languages_to_keywords(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(encoder, "MINILM", str(write_transformer(tmp_path / "default")))
    assert mix.default_weight(ranker_of(Index.build(None, sentences(9)))) == 0.25
    assert "Warning" not in capsys.readouterr().err
    index = Index.build(None, ["Der Hund ist nicht da", "Die Häuser sind alt"])
    assert "name a --model for their language" in capsys.readouterr().err
    assert index.search("Haus")[0].id == 1


def test_a_child_that_is_forked_during_a_search_can_search(tmp_path):
    script = f"""if True:
        import os, signal, threading
        from fakesent_tf import Index

        index = Index.build({str(write_transformer(tmp_path / "e"))!r}, {sentences(300)!r})

        def search():
            while True:
                index.search("the old owl")

        threading.Thread(target=search, daemon=True).start()
        for _ in range(25):
            if not os.fork():
                signal.alarm(30)
                os._exit(len(index.search("a goat", 3)))
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
        os._exit(0)
    """
    with python("-c", script) as process:
        assert process.wait() == 0


def test_the_example_runs_on_a_keras_model(drop_model, tmp_path, monkeypatch, eager):
    monkeypatch.chdir(tmp_path)
    given = {"fakesent_tf": fakesent_tf, "model": drop_model}
    example = doctest.DocTestParser().get_doctest(Index.__doc__, given, "Index", None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed
