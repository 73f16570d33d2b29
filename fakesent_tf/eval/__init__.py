"""Downstream, retrieval and probing tasks for any function from sentences to vectors."""

from fakesent_tf.eval.evaluation import EvaluationError, evaluate
from fakesent_tf.eval.reports.score_tables import format_results

__all__ = ["EvaluationError", "evaluate", "format_results"]
