"""The tokenizer files give the ids that TensorFlow gives."""

import functools
import json
import multiprocessing
import re
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
import tokenizers
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fakesent_tf.core.special_tokens import END, SPECIAL_TOKENS, START, UNKNOWN
from fakesent_tf.exporting.light.tokenizer import token_tokenizer
from fakesent_tf.inference.light_inputs import Reader
from fakesent_tf.nn.text.tokenizer import Tokenizer

MAX_TOKENS = 120
# Letters and marks that compose, reorder, fold or vanish, and signs that join or part words.
LETTERS = (
    "aAeEsStTnNIİıißẞΣςσαᾳᾈΐｶﾞかﬁ½Å한\u1112\u1161\u11ab\u0301\u0307\u0308\u0323\u0334\u0344\u0345"
    "\u034f\u00ad\u200d\u200b\u3099क\u093c\u094d\u0903ে\u09beก\u0e31\u0e48\u0e33ကိးᎠꭰᏸжЖ世𐐀😀\ufe0f"
    "\u20e3\ufdfa\uffff\ua7f1≠19'.,-#_!"
)
FRAGMENTS = [
    *LETTERS,
    *(" ", " ", "  ", "\n", "\0", "\xa0", "\u1680", "’", "´", "``", "''", "«", "\x1b[1;32m"),
    *("n't", "N'T", "n 't", " 's", " 'LL", "'re", " 'd", "do", "1.5", "1,000", "...", "--"),
    *("<s>", "</s>", "<unk>", "<pad>", "##a"),
]
TEXTS = st.lists(
    st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=12).map("".join),
    min_size=1,
    max_size=12,
)
EDGES = ["", " ", "a" * 100, "a" * 101, "ж" * 50, "ж" * 50 + "a", "한" * 11, "한" * 12, "한" * 34]
EDGES += ["𐐀" * 25, "𐐀" * 26, "é" * 100, "1.5" + "ж" * 50, "a " * 120, "a " * 121]
EDGES += [" " * 11_999 + "ж", " " * 11_998 + "ж", "a" * 50_000]
# In both of these an accent is stripped, and TensorFlow then splits the word differently.
ACCENT_IN_A_NUMBER = re.compile("[0-9]`+[0-9]")
ACCENT_BETWEEN_MARKS = re.compile(r"\^`+\^")

KINDS = {
    "uncased pieces": (True, True, True),
    "folded pieces": (True, True, False),
    "cased pieces": (False, True, False),
    "cased pieces without accents": (False, True, True),
    "Turkic pieces": ("turkic", True, False),
    "words": (True, False, False),
    "cased words": (False, False, False),
    "Turkic words": ("turkic", False, False),
}


def vocabulary(subwords):
    """It has nearly every letter, so that a wrong spelling or a wrong split changes the ids."""
    forms = [unicodedata.normalize(form, LETTERS) for form in ("NFKC", "NFKD")]
    letters = {*"".join([*forms, *map(str.casefold, forms)]), *'dolr05"<>/'}
    letters = sorted(
        letters - {" ", "😀", "\ua7f1"}
    )  # The last is newer than TensorFlow's Unicode.
    longer = ["do", "n't", "N'T", "'s", "'re", "1.5", "...", "ss", "éa", "жж", "😀😀"]
    pieces = [f"##{piece}" for piece in letters + longer] if subwords else []
    return [*SPECIAL_TOKENS, *letters, *longer, *pieces]


def reader_of(file, max_tokens=MAX_TOKENS):
    files = {"tokenizer.json": json.dumps(file).encode()}
    return Reader(files, {"inputs": ["input_ids", "attention_mask"], "max_tokens": [max_tokens]})


def load(file):
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(file))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def rows(values, lengths):
    return [row.tolist() for row in np.split(values, np.cumsum(lengths)[:-1])]


@functools.cache
def twins(kind):
    lowercase, subwords, strip_accents = KINDS[kind]
    tokens = vocabulary(subwords)
    tokenizer = Tokenizer(
        tokens,
        lowercase=lowercase,
        subwords=subwords,
        strip_accents=strip_accents,
        max_tokens=MAX_TOKENS,
    )
    file = token_tokenizer(tokens, tokenizer)
    return tf.function(tokenizer.read, [tf.TensorSpec([None], tf.string)]), file, reader_of(file)


def has_a_stray_accent(normal_text):
    signs = {"Mn": "`", "Mc": "^", "Me": "^"}
    decomposed = unicodedata.normalize("NFD", normal_text.decode())
    shape = "".join(signs.get(unicodedata.category(letter), letter) for letter in decomposed)
    in_a_number = ACCENT_IN_A_NUMBER.search(shape) and re.search("[0-9][.,][0-9]", shape)
    return in_a_number or ACCENT_BETWEEN_MARKS.search(shape)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=60)
@given(TEXTS)
@example(EDGES)
def test_any_text_gives_the_same_ids(kind, texts):
    read, _, reader = twins(kind)
    theirs, (inputs, ours) = read(tf.constant(texts)), reader.read(texts)
    found = rows(*inputs["input_ids"])
    for place, ids in enumerate(theirs.ids.to_list()):
        if KINDS[kind][2] and has_a_stray_accent(theirs.texts[place].numpy()):
            continue
        assert found[place] == [START, *ids, END], ascii(texts[place])
        assert ours.unknown[place] == ids.count(UNKNOWN) / max(len(ids), 1)
    assert ours.clipped.tolist() == theirs.clipped.numpy().tolist()


def test_the_file_clips_by_itself_and_takes_special_tokens_as_text():
    tokens, stock = vocabulary(True), load(twins("uncased pieces")[1])
    assert stock.encode("do " * 500).ids == [START, *[tokens.index("do")] * MAX_TOKENS, END]
    assert stock.encode("<s>").ids == [START, *map(tokens.index, "<s>"), END]


def test_a_text_is_as_known_as_the_best_part_finds_it():
    files = {
        name: json.dumps(twins(kind)[1]).encode()
        for name, kind in {"tokenizer.json": "words", "tokenizer_2.json": "cased pieces"}.items()
    }
    config = {"inputs": ["input_ids", "input_ids_2"], "max_tokens": [MAX_TOKENS, 2]}
    _, found = Reader(files, config).read(["dodo", "DO DO x", ""])
    assert found.unknown.tolist() == [0, 1 / 3, 0]
    assert found.clipped.tolist() == [False, True, False]


def test_no_texts():
    inputs, coverage = twins("words")[2].read([])
    assert [len(part) for part in (*inputs["input_ids"], *coverage)] == [0] * 4


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_a_forked_process_read_alike():
    reader = twins("uncased pieces")[2]
    texts = [f"Don't {number} жж" for number in range(2_000)]

    def ids(_=None):
        return reader.read(texts)[0]["input_ids"][0].tolist()

    expected = ids()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ids, range(4))) == [expected] * 4
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(ids()), daemon=True)
    child.start()
    assert results.get(timeout=60) == expected
    child.join()
