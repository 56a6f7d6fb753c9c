"""Measuring profiles on labelled images, by exhaustive search in memory."""

from roi_qdrant.evaluation.labelled import Example, LabelledSet, Phrase
from roi_qdrant.evaluation.report import Decision, Evaluation, Result
from roi_qdrant.evaluation.run import evaluate

__all__ = ["Decision", "Evaluation", "Example", "LabelledSet", "Phrase", "Result", "evaluate"]
