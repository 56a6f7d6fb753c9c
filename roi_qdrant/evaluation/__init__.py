"""Measuring profiles on labelled images, by exhaustive search in memory."""

from roi_qdrant.evaluation.labelled import Example, LabelledSet
from roi_qdrant.evaluation.report import Evaluation, Result
from roi_qdrant.evaluation.run import evaluate

__all__ = ["Evaluation", "Example", "LabelledSet", "Result", "evaluate"]
