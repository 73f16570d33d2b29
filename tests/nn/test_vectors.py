import gzip
import json
import zipfile

import numpy as np
import pytest
import safetensors.numpy

from fakesent_tf import FakesentError
from fakesent_tf.core.presets import resolve
from fakesent_tf.nn.text import vocabulary
from fakesent_tf.nn.text.vectors import WordVectors, locate

ROWS = {
    "Oak": [9, 9],
    "ash": [1, 2],
    "new york": [3, 3],
    "oak": [4, 5],
    "Élan": [0.5, -1],
    "7": [7, 8],
}
EXPECTED = {"oak": [4, 5], "ash": [1, 2], "élan": [0.5, -1], "7": [7, 8]}
GLOVE = "".join(f"{word} {x} {y}\n" for word, (x, y) in ROWS.items())
BINARY = b"6 2\n" + b"".join(
    f"{word.replace(' ', chr(160))} ".encode() + np.array(row, "<f4").tobytes() + b"\n"
    for word, row in ROWS.items()
)
FILES = {
    "glove.txt": GLOVE.encode(),
    "fasttext.vec": ("6 2\n" + GLOVE).replace("\n", " \r\n").encode(),
    "aligned.txt": GLOVE.replace(" ", "  \t ").replace("\n", "\n ").encode(),
    "word2vec.bin": BINARY,
    "word2vec.bin.gz": gzip.compress(BINARY),
}


def load(path, limit=100, counts=()):
    vectors = locate(str(path), lowercase=True).read(limit, dict(counts))
    return dict(zip(vectors.tokens, vectors.table.tolist(), strict=True))


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE, "utf-8")
    return tmp_path / "glove.txt"


@pytest.mark.parametrize("name", FILES)
def test_formats(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        archive.writestr(name, FILES[name])
    assert load(tmp_path / name) == load(tmp_path / "one.zip") == EXPECTED


def test_a_control_character_is_a_key_and_no_sign_of_a_binary_file(tmp_path):
    (tmp_path / "a.vec").write_text("7 2\n\x02 0 0\n" + GLOVE, "utf-8")
    assert load(tmp_path / "a.vec").items() >= EXPECTED.items()


def test_real_files(real_data):
    for name in "glove.txt", "fasttext.vec", "word2vec.bin", "control-key.vec", "double-spaces.txt":
        vectors = load(real_data / "inputs/vectors" / name)
        found = [vectors[word] for word in ("the", "café", "2")]
        np.testing.assert_allclose(found, [[0.1, 0.2, 0.3], [-1, 0.001, 2], [1, 2, 3]], 1e-6)
    with pytest.raises(FakesentError, match="cut-short.txt, line 6"):
        load(real_data / "inputs/vectors/cut-short.txt")


def test_the_cap_keeps_corpus_words_first(glove):
    assert load(glove, 2) == {"oak": [4, 5], "ash": [1, 2]}
    assert load(glove, 2, {"7": 1}) == {"7": [7, 8], "oak": [4, 5]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "line 2: 1 values, but the vectors have 2"),
        (b"a 0.1 0.2\nb 0.1 0.2 0.3\n", "line 2: 3 values"),
        (b"a 1 2\nb 1 nan\n", "line 2: a value is NaN"),
        (b"3 2\na 1 2\n", "ends after 1 of line 1's 3"),
        (BINARY[:-6], "ends after 5 of line 1's 6"),
        (b"Just some prose here\n", "line 1: expected a word and its numbers"),
        (b"", "holds no vectors"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(FakesentError, match=f"bad.txt.*{message}"):
        load(tmp_path / "bad.txt")


def test_frequent_missing_words_get_rows_and_unseen_ones_stay(glove):
    counts = {"oak": 50, "stent": 9, "rare": 1}
    built = vocabulary.build(resolve({}), locate(str(glove), True), counts)
    assert built.tokens[4:] == ["stent", *EXPECTED] and len(built.table) == 4
    table = np.array(list(EXPECTED.values()))
    np.testing.assert_allclose(built.table, table * 0.4 / table.std(), 1e-5)


def test_a_wordpiece_model(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\nwalk\n##ing\n")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": True}))
    weights = {"embeddings.word_embeddings.weight": np.arange(8, dtype="f4").reshape(4, 2)}
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    assert load(tmp_path) == {"walk": [4, 5], "##ing": [6, 7]}
    built = vocabulary.build(resolve({}), locate(str(tmp_path), True), {"walking": 9, "паром": 9})
    assert built.subwords and built.tokens[4:] == ["паром", "walk", "##ing"]
    with pytest.raises(FakesentError, match="only lower-case"):
        locate(str(tmp_path), lowercase=False)


def write_tokenizer(folder, normalizer, **splitter):
    model = {"vocab": {"##ing": 3, "[UNK]": 0, "Walk": 2}, "continuing_subword_prefix": "##"}
    tokenizer = {"normalizer": normalizer, "model": model | splitter}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    weights = {"word_embeddings.weight": np.arange(8, dtype="f4").reshape(4, 2)}
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return str(folder)


@pytest.mark.parametrize(
    ("normalizer", "uncased", "strip_accents"),
    [
        ({"type": "BertNormalizer", "lowercase": True, "strip_accents": None}, True, True),
        ({"type": "BertNormalizer", "lowercase": True, "strip_accents": False}, True, False),
        ({"type": "BertNormalizer", "lowercase": False, "strip_accents": None}, False, False),
        ({"type": "Sequence", "normalizers": [{"type": "Lowercase"}]}, True, False),
        ({"type": "Sequence", "normalizers": [{"type": "StripAccents"}]}, False, True),
        (None, False, False),
    ],
)
def test_a_model_with_only_tokenizer_json(tmp_path, normalizer, uncased, strip_accents):
    name = write_tokenizer(tmp_path, normalizer)
    assert load(name) == {"walk": [4, 5], "##ing": [6, 7]}
    assert locate(name, True).strip_accents == strip_accents
    if uncased:
        with pytest.raises(FakesentError, match="only lower-case"):
            locate(name, False)
    else:
        assert locate(name, False).read(9, {}).tokens == ["Walk", "##ing"]


@pytest.mark.parametrize("splitter", [{"merges": []}, {"continuing_subword_prefix": None}])
def test_other_kinds_of_pieces_are_refused(tmp_path, splitter):
    with pytest.raises(FakesentError, match="has no word pieces"):
        locate(write_tokenizer(tmp_path, None, **splitter), True)


def test_expansion_recovers_a_planted_linear_map():
    random = np.random.default_rng(0)
    outside = WordVectors([f"w{n}" for n in range(60)], random.normal(size=(60, 7)).astype("f4"))
    planted = outside.table @ random.normal(size=(7, 4)) + random.normal(size=4)
    tokens = ["only-here", *outside.tokens[39::-1]]
    learned = np.concatenate([[[50] * 4], planted[39::-1]])
    added = vocabulary.expand(tokens, learned, outside)
    assert added.tokens == outside.tokens[40:]
    np.testing.assert_allclose(added.table, planted[40:], atol=1e-4)
    with pytest.raises(FakesentError, match="shares 5 words"):
        vocabulary.expand(tokens[:6], learned[:6], outside)


def test_a_key_that_ends_inside_a_character_spoils_no_other(tmp_path):
    (tmp_path / "a.txt").write_bytes(GLOVE.encode() + b"caf\xc3 0 0\n")
    assert load(tmp_path / "a.txt") == EXPECTED | {"caf\ufffd": [0, 0]}
