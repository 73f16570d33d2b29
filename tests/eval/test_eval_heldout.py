import numpy as np
import pytest
from eval_samples import bag, use_simple_fakes
from scipy.spatial.distance import cdist

from fakesent_tf.core.errors import InputError
from fakesent_tf.eval import evaluate
from fakesent_tf.eval.scoring import neighbors
from fakesent_tf.eval.tasks import probes

pytestmark = pytest.mark.usefixtures("eager")

random = np.random.default_rng(0)
WORDS = ["".join(random.choice(list("abcdefgh"), 5)) for _ in range(200)]
TEXTS = [" ".join(random.choice(WORDS, random.integers(4, 12))) for _ in range(600)]


@pytest.fixture(autouse=True)
def simple_fakes(monkeypatch):
    use_simple_fakes(monkeypatch)


def test_length_labels_follow_the_number_of_words():
    examples = sorted(probes.build(probes.length, TEXTS).examples, key=lambda e: len(e.text))
    labels = [example.label for example in examples]
    assert labels == sorted(labels) and len(set(labels)) == 6


def test_each_sentence_holds_its_own_target_word_and_no_other():
    examples = probes.build(probes.word_content, TEXTS).examples
    targets = {example.label for example in examples}
    assert all(targets & set(example.text.split()) == {example.label} for example in examples)


def test_half_the_sentences_have_one_inner_bigram_swapped():
    sources = {tuple(sorted(text.split())): text.split() for text in TEXTS}
    examples = probes.build(probes.bigram_shift, TEXTS).examples
    for example in examples:
        words = example.text.split()
        moved = np.flatnonzero(np.array(words) != sources[tuple(sorted(words))])
        assert list(np.diff(moved)) == ([1] if example.label == "swapped" else [])
        assert 0 not in moved
    assert sum(example.label == "swapped" for example in examples) == len(examples) // 2


def test_a_bag_of_words_knows_content_and_not_order():
    results = evaluate(bag, heldout=TEXTS)
    assert results["HeldoutWordContent"]["accuracy"] > 50
    assert results["HeldoutBigramShift"]["accuracy"] == pytest.approx(50, abs=15)
    assert results["ShuffleRank"]["fake_is_nearest"] == 100


def test_ranks_match_a_plain_sort():
    vectors = np.random.default_rng(1).normal(size=(16, 5))
    order = cdist(vectors, vectors, "cosine").argsort(axis=1)
    result = neighbors.score(neighbors.Fakes(list("abcdefgh"), list("ABCDEFGH")), vectors)
    expected = [list(order[row]).index(8 + row) for row in range(8)]
    assert [example["rank"] for example in result["examples"]] == expected


@pytest.mark.parametrize("count", [0, 5])
def test_too_few_sentences_are_explained(count):
    with pytest.raises(InputError, match="--heldout"):
        evaluate(bag, heldout=TEXTS[:count])
