"""`evaluate`: runs encoders through tasks, and saves the results as they come."""

import json
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fakesent_tf.core import files
from fakesent_tf.core.arrays import each_text
from fakesent_tf.core.errors import FakesentError, SettingsError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import duration, say
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.rules import checked
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.outputs import checked_output
from fakesent_tf.eval.comparison import Comparison
from fakesent_tf.eval.contenders import contenders, model_in, opened
from fakesent_tf.eval.plan import plan, warn_of_unused
from fakesent_tf.eval.reports.page import write_report
from fakesent_tf.eval.scoring.intervals import Result
from fakesent_tf.model import fingerprint_of
from fakesent_tf.tables.labels import Columns
from fakesent_tf.tables.reading import read_rows


class EvaluationError(FakesentError):
    """Some tasks failed. `results` holds those that finished."""

    def __init__(self, message: str, results: dict[str, Result]) -> None:
        super().__init__(message)
        self.results = results


def evaluate(
    encoder: Any,
    tasks: PathLike | Iterable[PathLike] | None = None,
    data_dir: PathLike | None = None,
    *,
    folds: int = 10,
    normalize: bool = False,
    controls: bool = True,
    compare: Mapping[str, Any] | None = None,
    probe: str = "logistic",
    heldout: PathLike | Iterable[str] | None = None,
    label_column: str | None = None,
    pair_column: str | None = None,
    label_separator: str | None = None,
    output: PathLike | None = None,
    **reading_flags: Any,
) -> dict[str, Result]:
    """Scores an encoder, and returns `{task: {"accuracy": 79.8, "intervals": ..., ...}}`.

    >>> results = fakesent_tf.evaluate(model, "tickets.csv", text_column="text", folds=2)
    >>> sorted(results["tickets.csv"]["controls"])
    ['TF-IDF', 'mean word vectors', 'untrained twin']

    Args:
      encoder: A model, its path, or any function from a list of sentences to `[n, dim]` vectors.
      tasks: Names of tasks or groups, and paths: of labelled files, folders with train, dev and
        test tables, or folders in BEIR's layout. The default is "all" with
        a `data_dir`, and "heldout" without.
      data_dir: A folder in SentEval's layout.
      folds: For the tasks that are cross-validated.
      normalize: Scales each vector to unit length first.
      controls: For a model, also scores its untrained twin and the mean of its word vectors,
        and on labelled files TF-IDF and a student's teacher. A search gets BM25 and the teacher.
      compare: More encoders to score, by name. Their results stand among the "controls".
      probe: The probing tasks' classifier: "logistic" or "mlp".
      heldout: Sentences, or a file of them, in place of the run's own, for the "heldout" tasks.
      label_column: A labelled file's column of classes, if its name doesn't show it.
      pair_column: A labelled file's column of second sentences, for a task on pairs.
      label_separator: What stands between the labels in a cell, if a text may have several.
      output: A folder for results.json and report.html, or the path of either, to put the other
        beside it under the same stem.
      **reading_flags: How to read a labelled file, as the flags of `eval` say: `text_column`,
        `format`, `encoding`, `delimiter`, `quotes` and `header_row`.
    """
    if probe not in ("logistic", "mlp"):
        raise SettingsError(f"--probe must be logistic or mlp, but is {probe!r}.")
    reading = ReadOptions(**checked(ReadOptions, reading_flags))
    if not isinstance(compare or {}, Mapping):
        raise SettingsError(
            f"compare= takes a dict of names and models. Received: {compare!r:.80}."
        )
    encoder = opened(encoder)
    run_dirs = getattr(getattr(encoder, "__self__", encoder), "run_dirs", [])
    multilabel = getattr(encoder, "multilabel", False)
    columns = Columns(reading, label_column, pair_column, label_separator, multilabel)
    if tasks is None:
        tasks = "all" if data_dir else "heldout"
    jobs = plan(tasks, data_dir, folds, _heldout(run_dirs, heldout, reading), columns)
    warn_of_unused(jobs, columns, data_dir, folds, probe, heldout)
    own = [file for job in jobs for file in job.files]
    inputs = own + ([os.fspath(heldout)] if isinstance(heldout, str | os.PathLike) else [])
    paths = _output_paths(Path(output), inputs) if output else None
    groups = frozenset(job.group for job in jobs)
    field = contenders(encoder, normalize, controls, compare or {}, groups)
    comparison = Comparison(jobs, field, folds, probe == "mlp", controls)
    # It lets a model card tell a model's own results from another's in the same folder.
    model = model_in(encoder)
    origin = {"model_fingerprint": fingerprint_of(model) if model else ""}
    results: dict[str, Result] = {}
    failures = {}
    try:
        for index, job in enumerate(jobs):
            start, place = time.monotonic(), f"[{index + 1}/{len(jobs)}] {job.name}"
            try:
                results[job.name] = comparison.run(index, place) | origin
            except Exception as error:  # Hours of other tasks must not depend on this one.
                failures[job.name] = error
                say(f"{place} failed.")
                continue
            say(f"{place} took {duration(time.monotonic() - start)}.")
            if paths:
                files.write_json(paths[0], results)
    finally:
        if paths and results:
            settings = {"folds": folds, "normalize": normalize, "probe": probe}
            write_report(paths[1], results, settings, {str(d): _metrics(d) for d in run_dirs})
            say(f"Wrote {paths[0]} and {paths[1]}.")
    if failures:
        lines = [f"{name} failed: {_cause(error)}" for name, error in failures.items()]
        raise EvaluationError("\n".join(lines), results) from next(iter(failures.values()))
    return results


def _output_paths(output: Path, inputs: list[str]) -> list[Path]:
    paths = output / layout.RESULTS, output / layout.REPORT
    if output.suffix.lower() in (".json", ".html"):
        paths = output.with_suffix(".json"), output.with_suffix(".html")
    return [checked_output(path, inputs) for path in paths]


def _heldout(
    run_dirs: list[Path], given: PathLike | Iterable[str | bytes] | None, reading: ReadOptions
) -> list[str]:
    if given is None:
        path = run_dirs[0] / layout.HELDOUT if run_dirs else None
        given = path.read_bytes().split(b"\n") if path and path.is_file() else []
    elif isinstance(given, str | os.PathLike):
        given = read_rows(given, ReadOptions(encoding=reading.encoding))
    return [" ".join(text.split()) for text in each_text(given) if text.strip()]


def _metrics(run_dir: Path) -> dict[str, Any]:
    try:
        return json.loads((run_dir / layout.METRICS).read_bytes())
    except (OSError, ValueError):
        say(f"Can't read {run_dir / layout.METRICS}, so the report has no training curves for it.")
        return {}


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, FakesentError) else f"{type(error).__name__}: {error}"
