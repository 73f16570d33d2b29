"""Fine-tunes a transformer on the labels, through the loop that trains every other network."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.classify.losses import label_losses, top_label_hits
from fakesent_tf.core.hub import Repository
from fakesent_tf.core.messages import duration, say
from fakesent_tf.core.settings import Config
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.inference.pretrained_settings import read_settings
from fakesent_tf.nn.gpus import visible_gpus
from fakesent_tf.nn.objective import Batch, Measures, Objective
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.teachers.bert import Bert, is_bert, over_texts, traced
from fakesent_tf.teachers.bert_int8 import int8_vectors
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.teachers.tokenization import has_tokenizer, tokenizer_of
from fakesent_tf.training import devices
from fakesent_tf.training.data.prepared import Prepared, TokenRows, write_token_rows
from fakesent_tf.training.loop import Hooks, Trainer

_THIRD_EPOCH_SHARE = 0.4  # Of the tokens allowed. Past it, only two epochs are worth their time.
_MOST_EPOCHS, _FEWEST_STEPS = 8, 150  # A small table needs more passes.
_BATCH_SIZE, _BATCH_TOKENS = 32, 2_048  # Long texts come in smaller batches.
_LONGEST = 256  # tokens
_RATE, _RATES_WIDTH = 1e-4, 384  # A wider model needs a lower rate.
_HEAD_SCALE = 10.0  # Adam moves every weight at one rate, so this lets the head learn faster.
_FEW_ROWS_A_CLASS = 16
_TIME_SHARE = 0.35  # Of --max_minutes.


def can_fine_tune(teacher: Teacher) -> bool:
    if not teacher.files:  # Only a Hugging Face model has any.
        return False
    model = Repository(teacher.name)
    settings = read_settings(model)
    is_plain = settings.pooling in ("mean", "cls") and not settings.truncate_dim
    return is_plain and is_bert(model) and has_tokenizer(model)


class LinearHead(Objective):
    """`start` is [size + 1, classes], with the bias last."""

    validation_size, validation_batch_size = 256, 32  # It only shows how the tuning goes.

    def __init__(self, config: Config, bert: Bert, pooling: str, start: np.ndarray) -> None:
        super().__init__(config, bert)
        self._pooling = pooling
        self.kernel = self.add_weight(shape=start.shape, initializer="zeros")
        self.kernel.assign(start / _HEAD_SCALE)

    def measure(self, encoder: Bert, batch: Batch, engine: Engine, training: bool) -> Measures:
        kernel, labels = _HEAD_SCALE * self.kernel.value, batch.columns["label"]
        logits = encoder.vectors(batch.ids[:, 0], self._pooling) @ kernel[:-1] + kernel[-1]
        count = tf.cast(tf.shape(logits)[0], tf.float32)
        return {
            "loss": (tf.reduce_sum(label_losses(logits, labels)), count),
            "accuracy": (100 * tf.reduce_sum(top_label_hits(logits, labels)), count),
        }

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        return None


class _Tuning(keras.Layer):
    """What the loop trains in place of a `Network`."""

    def __init__(self, settings: Config, encoder: Bert, objective: LinearHead) -> None:
        super().__init__()
        self.settings, self.encoder, self.objective = settings, encoder, objective


def fine_tuned(
    teacher: Teacher,
    head: np.ndarray,
    parts: Sequence[tuple[list[str], np.ndarray]],
    config: Config,
    most_tokens: int,
    folder: Path,
) -> tuple[Teacher, np.ndarray, int]:
    """Tunes the teacher, or goes on from the checkpoints in `folder`.

    Args:
      teacher: One that `can_fine_tune` accepts.
      head: A logistic regression on its frozen vectors [dim + 1, classes], with the bias last.
      parts: The texts and labels to train on, in random order, and then those to validate on.
      config: The run's settings. Its limits bound the tuning too.
      most_tokens: The most to train on, over all epochs.
      folder: Where the tokens and the checkpoints are kept.

    Returns:
      The tuned teacher, the head that was tuned with it, and how many rows they learned from.
    """
    model, strategy = Repository(teacher.name), devices.one_device()
    reading = read_settings(model)
    pooling = str(reading.pooling)
    with strategy.scope():
        bert = Bert(model)
        objective = LinearHead(config, bert, pooling, head)
    longest = min(reading.max_tokens, bert.longest, config.training_tokens, _LONGEST)
    tokenize = tokenizer_of(model, reading._replace(max_tokens=longest))

    def token_rows(texts: list[str], labels: np.ndarray) -> TokenRows:
        rows, total = [], 0
        for text in texts:
            rows.append(np.add(tokenize(text), 1))
            if (total := total + len(rows[-1])) > most_tokens:
                break
        return TokenRows(rows, {"label": labels[: len(rows)]})

    training, validation = (token_rows(*part) for part in parts)
    write_token_rows(folder, training, validation)
    settings = _settings(config, training, most_tokens, bert.size)
    say(f"Fine-tuning {teacher.name} on {len(training.ids):,} labelled rows.")
    tuning = _Tuning(settings, bert, objective)
    pretrained = tuning.get_weights()
    state = Trainer(strategy, tuning, Prepared.open(folder), RunFolder(folder), Hooks()).train()
    say(f"Fine-tuned the teacher in {state.step:,} steps ({duration(state.seconds)}).")
    if len(training.ids) < _FEW_ROWS_A_CLASS * head.shape[1]:
        # Tuning overfits so few rows, and weights halfway back do better (Wortsman et al., 2022).
        both = zip(pretrained, tuning.get_weights(), strict=True)
        tuning.set_weights([(before + after) / 2 for before, after in both])
    if visible_gpus():
        embed = over_texts(traced(lambda ids: bert.vectors(ids, pooling)), tokenize)
    else:
        embed = over_texts(int8_vectors(bert, pooling), tokenize)
    return Teacher(teacher.name, embed), _HEAD_SCALE * objective.kernel.numpy(), len(training.ids)


def _settings(config: Config, training: TokenRows, most_tokens: int, width: int) -> Config:
    rows, tokens = len(training.ids), sum(map(len, training.ids))
    batch_size = int(np.clip(_BATCH_TOKENS * rows // tokens, 8, _BATCH_SIZE))
    per_epoch = math.ceil(rows / batch_size)
    usual = np.clip(_THIRD_EPOCH_SHARE * most_tokens / tokens, 2, 3)
    epochs = np.clip(_FEWEST_STEPS / per_epoch, usual, _MOST_EPOCHS)
    steps = math.ceil(per_epoch * min(epochs, most_tokens / tokens))
    return dataclasses.replace(
        config,
        batch_size=batch_size,
        epochs=None,
        max_steps=steps if config.max_steps is None else min(steps, config.max_steps),
        max_minutes=config.max_minutes and _TIME_SHARE * config.max_minutes,
        optimizer="adam",
        learning_rate=_RATE * min(1.0, _RATES_WIDTH / width) ** 1.5,
        schedule="linear",
        weight_decay=0.0,
        clip_norm=1.0,
        clip_value=0.0,
        select_by="validation",
    )
