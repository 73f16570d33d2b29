import datetime
import pickle

import numpy as np
import pytest
from eval_samples import FILLER, bag, write

from fakesent_tf.core.errors import InputError
from fakesent_tf.eval import evaluate
from fakesent_tf.eval.scoring import retrieval
from fakesent_tf.eval.tasks.captions import CaptionFiles
from fakesent_tf.eval.validation import validation_scorer


def scenes(count):
    """Each image's features are a rotation of the words that its two captions list."""
    random = np.random.default_rng(0)
    words = [random.choice(FILLER, 4, replace=False) for _ in range(count)]
    features = bag([" ".join(four) for four in words]) @ random.normal(size=(64, 40))
    return features, [[" ".join(four), " ".join(four[:3])] for four in words]


def write_plain(folder, count=200):
    features, captions = scenes(count)
    write(folder / "images.txt", [f"{image}.jpg" for image in range(count)])
    rows = [f"{image}.jpg\t{text}" for image, texts in enumerate(captions) for text in texts]
    write(folder / "captions.tsv", ["file\tcaption", *rows])
    np.save(folder / "features.npy", features)


def write_pickles(folder, content, protocol=2):
    (folder / "downstream/COCO").mkdir(parents=True)
    for name in ["train", "valid", "test"]:
        (folder / f"downstream/COCO/{name}.pkl").write_bytes(pickle.dumps(content, protocol))


def test_ranks_use_the_best_caption_and_count_ties_against():
    similarity = np.array([[0.1, 0.8, 0.9, 0.0], [0.5, 0.8, 0.2, 0.3]])
    captions, images = retrieval.rank(similarity, np.array([0, 0, 1, 1]))
    assert captions.tolist() == [2, 3]
    assert images.tolist() == [2, 2, 2, 1]


def test_matching_captions_are_found_and_unrelated_ones_are_not(tmp_path):
    write_plain(tmp_path)
    result = evaluate(bag, "COCO", tmp_path)["ImageCaptionRetrieval"]
    assert result["caption_r1"] > 70 and result["image_r5"] > 90
    assert result["image_median_rank"] == 1
    assert "published" not in result
    assert validation_scorer(["COCO"], tmp_path)(bag) == {
        "ImageCaptionRetrieval": pytest.approx(result["validation"], abs=1)
    }
    noise = evaluate(lambda texts: bag([t.replace(" ", "") for t in texts]), "COCO", tmp_path)
    assert noise["ImageCaptionRetrieval"]["image_r10"] == pytest.approx(25, abs=18)


def test_a_large_test_set_is_ranked_in_folds(monkeypatch):
    monkeypatch.setattr(retrieval, "_FOLD_IMAGES", 4)
    pairs = retrieval.Pairs(np.ones((12, 2)), np.ones((24, 2)), np.arange(12).repeat(2))
    captions, images = retrieval._fold_ranks(pairs, [np.eye(2)] * 2)
    assert captions.tolist() == [7] * 12
    assert images.tolist() == [4] * 24


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_senteval_pickles(tmp_path, protocol):
    content = {
        "features": np.eye(2, dtype=np.float32),
        "image_to_caption_ids": {0: [11], 1: [np.int64(10)] * 6},
        "captions": {10: {"cleaned_caption": "a café"}, 11: {"cleaned_caption": "a dog"}},
    }
    write_pickles(tmp_path, content, protocol)
    test = CaptionFiles().read(tmp_path).parts[2]
    assert test.captions == [["a dog ."], ["a café ."] * 5]
    assert test.features.tolist() == [[1, 0], [0, 1]]


def test_a_pickle_of_any_other_class_is_refused(tmp_path):
    write_pickles(tmp_path, {"features": datetime.date(2020, 1, 1)})
    with pytest.raises(InputError, match="train.pkl.*datetime.date.*only arrays"):
        CaptionFiles().read(tmp_path)


def test_mistakes_in_the_plain_layout(tmp_path):
    write_plain(tmp_path, 12)
    np.save(tmp_path / "features.npy", np.ones((11, 3)))
    with pytest.raises(InputError, match=r"each of 12 images.*\[11, 3\]"):
        CaptionFiles().read(tmp_path)
    write(tmp_path / "captions.tsv", ["file\tcaption", "99.jpg\ta dog"])
    with pytest.raises(InputError, match="captions.tsv, line 2"):
        CaptionFiles().read(tmp_path)
