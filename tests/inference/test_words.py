"""Words and their offsets, over a backend whose scores are known."""

import json
import random
import types

import numpy as np
import pytest
import tensorflow as tf
from samples import model_of, new_network, write_lines

from fakesent_tf import FakesentError, Model, Word
from fakesent_tf.cli.main import execute
from fakesent_tf.inference.backend import Coverage
from fakesent_tf.inference.words import SCORE_WORDS, word_spans
from fakesent_tf.nn.text.tokenizer import split_words

PIECES = [
    *("the", "Owl", "n't", "N’T", "'s", "’ll", "'", "don't", "l'été", "e\u0301", "Diyİz", "Straße"),
    *("ﬁn", "ＡＢ", "１２", "3", "4.5", "1,000", ".", "...", "…", ",", "-", "--", "—", "$", "™"),
    *('"', "“", "``", "''", "世界", "です", "ไทย", "한글", "привет", "हिन्दी", "🙂", "co\xadop"),
    *(" ", " ", " ", "  ", "\t", "\n", "\xa0", "\u3000", "\u200b", "\x00", "\x1b[31m"),
]


def words_of(text):
    return [text[start:end] for start, end in word_spans(text)]


@pytest.mark.parametrize("lowercase", [True, False, "turkic"])
def test_each_span_is_one_of_the_tokenizers_words(lowercase):
    chance = random.Random(0)
    texts = ["".join(chance.choices(PIECES, k=chance.randrange(12))) for _ in range(2_000)]
    if not lowercase:  # Only case folding hides a soft hyphen.
        texts = [text.replace("\xad", "") for text in texts]
    expected = split_words(tf.constant(texts), lowercase, 1_000).to_list()
    spans = [word for text in texts for word in words_of(text)]
    alone = iter(split_words(tf.constant(spans, tf.string), lowercase, 1_000).to_list())
    for text, words in zip(texts, expected, strict=True):
        assert [next(alone) for _ in word_spans(text)] == [[word] for word in words], ascii(text)


def test_spans_are_in_order_and_leave_out_nothing_that_shows():
    chance = random.Random(0)
    for _ in range(500):
        text = "".join(chr(chance.randrange(2 ** chance.randint(6, 17))) for _ in range(30))
        spans = word_spans(text)
        edges = [0, *(edge for span in spans for edge in span), len(text)]
        assert edges == sorted(edges) and all(start < end for start, end in spans)
        gaps = "".join(text[end:start] for end, start in zip(edges[::2], edges[1::2], strict=True))
        assert not any(map(str.isprintable, gaps.replace(" ", "")))


def test_an_emoji_is_one_word_and_a_clitic_joins_its_word():
    emoji = ["👨\u200d👩\u200d👧", "👍🏽", "🇫🇷", "🇩🇪", "❤\ufe0f"]
    assert words_of("We did n't" + "".join(emoji)) == ["We", "did n't", *emoji]


class Letters:
    """A token is a letter, and scores its code over 200, but for those at the edges of a row."""

    info = types.SimpleNamespace(signatures=("score", SCORE_WORDS))

    def spell(self, words):
        return [[ord(letter) for letter in word if letter.isascii()] for word in words]

    def score_tokens(self, rows):
        assert all(0 < len(row) <= 128 for row in rows)
        scores = [np.array(row) / 200 for row in rows]
        for row in scores:
            if len(row) == 128:
                row[:20] = row[-20:] = 0
        return scores

    def run(self, signature, texts):
        none = np.zeros(len(texts))
        return {"probabilities": np.full(len(texts), 0.25, "f4")}, Coverage(none, none)


def test_a_word_has_the_mean_of_its_tokens_scores():
    found = Model(Letters()).score_words([" 2Z\n世 x", "", b"\xffd"])
    assert found == [[Word(1, 3, "2Z", 0.35), Word(6, 7, "x", 0.6)], [], [Word(1, 2, "d", 0.5)]]


@pytest.mark.parametrize("length", [128, 129, 208, 209, 1_000])
def test_a_long_text_is_scored_whole_and_away_from_the_edges_of_its_windows(length):
    letters = np.random.default_rng(length).choice(list("abcdefgh"), length)
    [words] = Model(Letters()).score_words([" ".join(letters)])
    assert [word.start for word in words] == list(range(0, 2 * length, 2))
    assert [word.score for word in words[20:-20]] == [ord(x) / 200 for x in letters[20:-20]]


def test_other_models_say_that_they_have_no_scores_for_words():
    with pytest.raises(FakesentError, match=r"no scores for words.*mixed or distill"):
        model_of(new_network()).score_words([])


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("fakesent_tf.model._open", lambda *_, **__: Model(Letters()))
    monkeypatch.delenv("NO_COLOR", raising=False)
    rows = write_lines(tmp_path / "rows.csv", ["id,text", "7,go\tAB \x07now", "8,"])

    def run(*flags):
        assert (
            execute(["score", "--model=any", f"--input={rows}", "--text_column=text", *flags]) == 0
        )
        return capsys.readouterr().out.splitlines()

    return run


def test_the_command_lists_the_doubtful_words_or_marks_them_in_a_terminal(score, monkeypatch):
    listed = '[{"start": 3, "end": 5, "text": "AB", "score": 0.3275}]'
    assert score() == ["0.250000\tgo AB  now", "0.250000\t"]
    assert score("--words") == [f"0.250000\tgo AB  now\t{listed}", "0.250000\t\t[]"]
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert score("--words")[0] == "0.250000\tgo \x1b[4;31mAB\x1b[0m  now"
    monkeypatch.setenv("NO_COLOR", "1")
    assert score("--words")[0].endswith(listed)


def test_the_command_writes_the_inputs_rows_with_their_scores(score, tmp_path):
    assert score("--words", f"--output={tmp_path / 'out.jsonl'}") == []
    first, second = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    word = {"start": 3, "end": 5, "text": "AB", "score": 0.3275}
    assert first == {"id": "7", "text": "go\tAB \x07now", "probability": 0.25, "words": [word]}
    assert (second["id"], second["words"]) == ("8", [])
