"""An objective is one class and one row, as BUILD.md says."""

import json

import keras
import numpy as np
import tensorflow as tf
from samples import sentences

import fakesent_tf
from fakesent_tf.config.objective_table import OBJECTIVES, Row
from fakesent_tf.objectives.base import Objective, Signature, encode_roles


def count_words(texts):
    return np.array([len({"by", "dawn"} & set(text[:-1].split())) for text in texts], np.float32)


class WordCount(Objective):
    def __init__(self, config, encoder):
        super().__init__(config, encoder)
        self.head = keras.layers.Dense(1, kernel_initializer="zeros")
        self.head.build((None, encoder.state_size))

    @staticmethod
    def columns(config):
        return {"words": count_words}

    def measure(self, encoder, batch, engine, training):
        guesses = self.head(encode_roles(encoder, batch, engine)[:, 0])[:, 0]
        present = tf.cast(batch.present[:, 0], tf.float32)
        errors = present * (guesses - batch.columns["words"]) ** 2
        return {"loss": (tf.reduce_sum(errors), tf.reduce_sum(present))}

    def signatures(self):
        def count(encoder, tokens, engine):
            return {"words": self.head(encoder.encode_tokens(tokens.ids, engine))[:, 0]}

        return {"count": Signature(count, "`words`: float32 [batch]")}


def test_it_trains_on_its_column_and_is_saved_and_exported(drop_settings, tmp_path, monkeypatch):
    monkeypatch.setitem(OBJECTIVES, "count", Row(f"{__name__}:WordCount", {"small": {}}))
    changes = {"objective": "count", "head_size": None, "batch_size": 15, "replicas": 2}
    changes |= {"max_steps": 150}
    model = fakesent_tf.train(run_dir=tmp_path, **drop_settings | changes)
    assert json.loads((tmp_path / "metrics.json").read_text())["validation_loss"] < 0.05

    texts = sentences(50, seed=9)
    np.testing.assert_array_equal(fakesent_tf.load(tmp_path).encode(texts), model.encode(texts))
    exported = tf.saved_model.load(str(tmp_path / "export/1"))
    guesses = exported.signatures["count"](sentences=tf.constant(texts))["words"]
    np.testing.assert_array_equal(np.round(guesses), count_words(texts))
    assert "| `count` | `words`" in (tmp_path / "export/1/README.md").read_text()
