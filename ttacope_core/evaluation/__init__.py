"""Scoring poses against labels, and their steadiness without labels."""

from ttacope_core.evaluation.scores import align, evaluate, mean_average_precision, recall
from ttacope_core.evaluation.steadiness import steadiness

__all__ = ["align", "evaluate", "mean_average_precision", "recall", "steadiness"]
