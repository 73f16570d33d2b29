"""An objective is one class and one row, as BUILD.md says."""

import json

import keras
import numpy as np
import tensorflow as tf
from samples import as_flags, sentences

import fakesent_tf
from fakesent_tf.cli.main import execute
from fakesent_tf.core.objective_table import OBJECTIVES, Row
from fakesent_tf.nn.objective import Objective, Signature, encode_roles
from fakesent_tf.training.data.prepared import open_texts
from fakesent_tf.training.outcome import Outcome


def count_words(texts):
    return np.array([len({"by", "dawn"} & set(text[:-1].split())) for text in texts], np.float32)


class WordCount(Objective):
    def __init__(self, config, encoder):
        super().__init__(config, encoder)
        self.head = keras.layers.Dense(1, kernel_initializer="zeros")
        self.head.build((None, encoder.state_size))
        self.shift = self.add_weight(shape=(), initializer="zeros", trainable=False)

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
            guesses = self.head(encoder.encode_tokens(tokens.ids, engine))[:, 0]
            return {"words": guesses + self.shift.value}

        return {"count": Signature(count, "`words`: float32 [batch]")}


class WordCountOutcome(Outcome):
    def finish(self, folder):
        self.network.objective.shift.assign(100)
        return {"counted": len(open_texts(folder, "validation"))}

    def scores(self, metrics):
        return [f"Counted in {metrics['counted']} sentences."]


def test_it_has_its_column_its_step_its_report_and_its_signature(
    drop_settings, tmp_path, monkeypatch, capsys, eager
):
    row = Row(f"{__name__}:WordCount", {"small": {}}, outcome=f"{__name__}:WordCountOutcome")
    monkeypatch.setitem(OBJECTIVES, "count", row)
    changes = {"objective": "count", "batch_size": 15, "replicas": 2, "max_steps": 150}
    assert execute(as_flags(drop_settings | changes | {"run_dir": tmp_path})) == 0
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["validation_loss"] < 0.05
    assert f"Counted in {metrics['corpus']['validation']} sentences." in capsys.readouterr().out

    texts = sentences(50, seed=9)
    vectors = fakesent_tf.load(tmp_path).encode(texts)
    exported = tf.saved_model.load(str(tmp_path / "export/1"))
    np.testing.assert_allclose(exported(texts), vectors, atol=1e-5)
    guesses = exported.signatures["count"](sentences=tf.constant(texts))["words"]
    np.testing.assert_array_equal(np.round(guesses), 100 + count_words(texts))
    assert "| `count` | `words`" in (tmp_path / "export/1/README.md").read_text()

    light = fakesent_tf.load(fakesent_tf.export(tmp_path, format="light"))  # Only its vectors.
    np.testing.assert_allclose(light.encode(texts), vectors, atol=0.02)
