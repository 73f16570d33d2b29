"""How much work each stage of a classifier's run does. Any machine gives the same plan."""

import math
from typing import NamedTuple

from fakesent_tf.classify.fakes import LONGEST
from fakesent_tf.core.settings import Config

WRAPPED_SHARE, _WRAPPING_WORDS = 0.15, 45
_PRESET_SCALES = {"small": 1, "base": 5}
# The small preset's work, and about how long it takes on two cores.
_TUNING_TOKENS, _FROZEN_WORDS, _MINUTES = 850_000, 600_000, 8
_LABELLED_WORDS, _MOST_REAL_WORDS, _TRAINING_WORDS = 1_100_000, 1_700_000, 6_500_000
_TEACHERS_WORDS = 200  # A teacher reads no more of a row.
_FAKES_A_ROW, _FEWEST_ROWS, _MOST_LOGITS, _EPOCHS = 30, 1_000, 50_000_000, 4


class Plan(NamedTuple):
    tuning_tokens: int
    frozen_rows: int  # For the classifier on the frozen teacher's vectors.
    real_rows: int  # For the teachers to label.
    fakes: int
    has_long_texts: bool
    steps: int  # The student's.


def plan_for(config: Config, rows: int, mean_words: float, classes: int) -> Plan:
    """The preset's work, or the share of it that --max_steps and --max_minutes leave room for."""
    scale: float = _PRESET_SCALES[config.preset]
    whole = _scaled(scale, config, rows, mean_words, classes)
    share = min(1, (config.max_steps or math.inf) / whole.steps)
    share = min(share, (config.max_minutes or math.inf) / (scale * _MINUTES))
    plan = _scaled(share * scale, config, rows, mean_words, classes)
    return plan._replace(fakes=min(plan.fakes, math.ceil(share * whole.fakes)))


def _scaled(scale: float, config: Config, rows: int, mean_words: float, classes: int) -> Plan:
    read, fake_words = min(mean_words, _TEACHERS_WORDS), 0.85 * min(mean_words, LONGEST)
    most_rows = max(scale, 1) * _MOST_LOGITS / classes

    def affordable(words: float) -> int:
        return int(min(rows, most_rows / 2, max(scale * words / read, _FEWEST_ROWS)))

    real = affordable(_MOST_REAL_WORDS)
    left = max(scale * _LABELLED_WORDS - real * read, scale * _LABELLED_WORDS / 4)
    fakes = math.ceil(min(_FAKES_A_ROW * real, left / fake_words, most_rows - real))
    examples, words = 2 * real + fakes, 2 * real * mean_words + fakes * fake_words
    has_long_texts = bool(mean_words > LONGEST)
    if not has_long_texts:
        words += WRAPPED_SHARE * (words + examples * _WRAPPING_WORDS)
        examples += int(WRAPPED_SHARE * examples)
    epochs = min(config.epochs or _EPOCHS, scale * _TRAINING_WORDS / words)
    steps = math.ceil(epochs * examples / config.batch_size)
    tuning_tokens = int(max(scale * _TUNING_TOKENS, 2_000))
    return Plan(tuning_tokens, affordable(_FROZEN_WORDS), real, fakes, has_long_texts, steps)
