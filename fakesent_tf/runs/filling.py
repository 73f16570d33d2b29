"""The second stage of preparation: the objective's columns, and what is fitted to them."""

import math
import time

from fakesent_tf.config.objective_table import CORPUS_TEACHER
from fakesent_tf.config.settings import Config
from fakesent_tf.data import columns
from fakesent_tf.data.prepared import open_texts
from fakesent_tf.modeling.network import Network, objective_class, read_network
from fakesent_tf.objectives.classify.linear_parts import fit_linear_parts
from fakesent_tf.runs import teaching
from fakesent_tf.storage.run_folder import RunFolder
from fakesent_tf.support.messages import duration, say, warn
from fakesent_tf.teachers.teacher import Teacher

# The share of a time limit by which each part ends.
_VALIDATION_ENDS, _TOKENS_END, _TRAINING_ENDS = 0.03, 0.15, 0.25
# With fewer sentences than these, training would run out of epochs, so a slow teacher gets longer.
_FEW, _FEW_A_MINUTE, _FEW_END = 16_000, 10_000, 0.55


def needs_columns(config: Config, folder: RunFolder) -> bool:
    wanted = config.row.teacher or objective_class(config).columns(config)
    return bool(wanted) and not columns.ColumnIndex.open(folder.prepared).whole


def fill_columns(
    config: Config, folder: RunFolder, teacher: Teacher | None, fits_table: bool
) -> None:
    start, earlier = time.monotonic(), columns.ColumnIndex.open(folder.prepared).seconds
    network, texts = read_network(folder.initial_model), open_texts(folder.prepared)
    if config.teacher == CORPUS_TEACHER:
        teacher = teaching.corpus_teacher(
            config, texts["training"], None if fits_table else network
        )
    index = _run_makers(config, folder, teacher, network if fits_table else None)
    if fits_table:
        teaching.start_meaning(network, folder.prepared)
    if config.row.labels:
        network = fit_linear_parts(network, folder.prepared, index)
    if fits_table or config.row.labels:
        network.write(folder.initial_model)
    index.seconds, index.whole = earlier + time.monotonic() - start, True
    index.save(folder.prepared)

    if config.max_minutes and index.seconds > 60 * config.max_minutes * 2 / 3:
        warn("Preparation took most of --max_minutes. Raise that, to leave time to train.")
    if left := len(texts["training"]) - index.rows["training"]:
        kind = "unlabelled rows" if config.row.labels else "sentences"
        why = "to suit the run's limit" if teacher or not config.row.labels else "with no teacher"
        say(f"The other {left:,} {kind} are left out, {why}.")


def _run_makers(
    config: Config, folder: RunFolder, teacher: Teacher | None, student: Network | None
) -> columns.ColumnIndex:
    """Also on each token of a `student`."""
    makers, texts = objective_class(config).columns(config), open_texts(folder.prepared)
    most = math.inf
    if config.max_steps is not None:  # No more than training will see.
        most = max(config.max_steps * config.batch_size, teaching.FITTED_SENTENCES)
    few: float = _FEW
    if not config.row.labels:  # Labelled rows are trained on even without the teacher's vectors.
        few = max(few, _FEW_A_MINUTE * (config.max_minutes or 0))
    # Rivals are compared on all the validation rows, and a corpus's own pieces have no other table.
    validation_ends = math.inf if config.row.labels else _VALIDATION_ENDS
    parts = [
        columns.Part.of_sentences("validation", texts["validation"], validation_ends),
        columns.Part.of_sentences("training", texts["training"], _TRAINING_ENDS, most),
        columns.Part.of_sentences("training", texts["training"], _FEW_END, min(few, most)),
    ]
    if teacher:
        teaching.check_same_teacher(teacher, folder.prepared, parts[0])
        makers = makers | {teaching.COLUMN: teacher}
    if not makers:
        return columns.ColumnIndex()
    if student:
        tokens_end = math.inf if config.subwords else _TOKENS_END
        parts.insert(1, teaching.token_part(student, folder.prepared, tokens_end))
    index = columns.fill(folder.prepared, parts, makers, 60 * (config.max_minutes or math.inf))
    done = index.rows["training"]
    say(f"Ran the {' and '.join(makers)} on {done:,} sentences, in {duration(index.seconds)}.")
    return index
