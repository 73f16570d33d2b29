"""Score a model beside baselines, on your labelled texts or queries, or on SentEval's tasks.

With neither --tasks nor --data_dir, it probes the model on its run's held-out sentences.
"""

from pathlib import Path

from absl import flags

from fakesent_tf.cli import options
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.light_folder import is_light
from fakesent_tf.core.storage.model_file import split_paths

# The flags that `evaluate` takes as they are.
_KEYWORDS = (
    *("tasks", "data_dir", "folds", "normalize", "controls", "probe", "heldout"),
    *("label_column", "pair_column", "label_separator"),
)


def define(values: flags.FlagValues) -> None:
    options.define_model(values, dim=True)
    for name, meaning in {
        "data_dir": "A folder in SentEval's layout, such as `download` fills.",
        "tasks": "Comma-separated tasks (MR, SICK-R, ...), groups (all, downstream, probing, "
        "heldout), labelled CSV, TSV or JSONL files, folders of train, dev and test tables, "
        "and folders in BEIR's layout. "
        "Default: all with --data_dir, or heldout.",
        "output": "A folder for results.json and report.html, or the path of either file. "
        "Default: eval/ in the run folder, or in the current one if there isn't exactly one run.",
        "heldout": "A text file, one sentence a line, to use as the held-out sentences.",
        "label_column": "A labelled file's column of classes.",
        "pair_column": "A labelled file's column of second sentences, for a task on pairs.",
        "label_separator": "What stands between the labels in a cell, if a text may have several.",
    }.items():
        flags.DEFINE_string(name, None, meaning, flag_values=values)
    flags.DEFINE_integer("folds", 10, "Folds of cross-validation.", 2, flag_values=values)
    flags.DEFINE_bool("normalize", False, "Scale vectors to unit length.", flag_values=values)
    flags.DEFINE_bool(
        "controls",
        True,
        "Also score the model's untrained twin and the mean of its word vectors, and on your own "
        "tasks such baselines as TF-IDF, BM25 and a student's teacher.",
        flag_values=values,
    )
    text = "Another model to score beside it. Repeat the flag for more."
    flags.DEFINE_multi_string("compare", [], text, flag_values=values)
    flags.DEFINE_enum(
        "probe", "logistic", ["logistic", "mlp"], "The probes' classifier.", flag_values=values
    )
    options.define_reading(values)


def run(values: flags.FlagValues) -> None:
    with options.load_model(values) as model:
        from fakesent_tf.eval import EvaluationError, evaluate, format_results

        try:
            results = evaluate(
                model,
                compare={path: path for path in values.compare},
                output=values.output or _default_output(model.run_dirs, values),
                **{name: getattr(values, name) for name in _KEYWORDS},
                **options.given(values, ReadOptions),
            )
        except EvaluationError as error:
            print(format_results(error.results))
            raise
        print(format_results(results))


def _default_output(run_dirs: list[Path], values: flags.FlagValues) -> Path:
    paths = split_paths(values.model)
    if values.dim or not len(paths) == len(run_dirs) == 1:
        return Path(layout.EVALUATION)
    folder = run_dirs[0] / layout.EVALUATION
    # A light model's report mustn't replace that of the run's Keras model.
    return folder / layout.LIGHT if is_light(paths[0]) else folder
