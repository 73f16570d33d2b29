"""The second stage of preparation: the objective's columns, and a student's starting table."""

import math
import time

from fakesent_tf.config.settings import Config
from fakesent_tf.data import columns
from fakesent_tf.data.prepared import open_texts
from fakesent_tf.modeling.network import objective_class, read_network
from fakesent_tf.runs import teaching
from fakesent_tf.storage.run_folder import RunFolder
from fakesent_tf.support.messages import duration, say, warn
from fakesent_tf.text.teachers.teacher import Teacher

# The share of a time limit by which each part ends. A student gains more from training longer
# than from more sentences.
_VALIDATION_ENDS, _TOKENS_END, _TRAINING_ENDS = 0.03, 0.15, 0.25


def needs_columns(config: Config, folder: RunFolder) -> bool:
    wanted = config.row.teacher or objective_class(config).columns(config)
    return bool(wanted) and not columns.ColumnIndex.open(folder.prepared).whole


def label(config: Config, folder: RunFolder, teacher: Teacher | None, fits_table: bool) -> None:
    makers, texts = objective_class(config).columns(config), open_texts(folder.prepared)
    most = math.inf
    if config.max_steps is not None:  # No more than training will see.
        most = max(config.max_steps * config.batch_size, teaching.FITTED_SENTENCES)
    parts = [
        columns.Part.of_sentences("validation", texts["validation"], _VALIDATION_ENDS),
        columns.Part.of_sentences("training", texts["training"], _TRAINING_ENDS, most),
    ]
    if teacher:
        teaching.check_same_teacher(teacher, folder.prepared, parts[0])
        makers = makers | {teaching.COLUMN: teacher}
    if fits_table:
        student = read_network(folder.initial_model)
        parts.insert(1, teaching.token_part(student, folder.prepared, _TOKENS_END))
    index = columns.fill(folder.prepared, parts, makers, 60 * (config.max_minutes or math.inf))
    if fits_table:
        start = time.monotonic()
        teaching.start_meaning(student, folder.prepared)
        student.write(folder.initial_model)
        index.seconds += time.monotonic() - start
    index.whole = True
    index.save(folder.prepared)

    if config.max_minutes and index.seconds > 60 * config.max_minutes / 2:
        warn("Preparation took over half of --max_minutes. Raise that, to leave time to train.")
    done, there = index.rows["training"], len(texts["training"])
    say(
        f"Ran the {' and '.join(makers)} on {done:,} sentences, in {duration(index.seconds)}."
        + f" The other {there - done:,} are left out, to suit the run's limit." * (done < there)
    )
