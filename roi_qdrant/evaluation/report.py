"""What an evaluation found."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from roi_qdrant.evaluation.measures import RECALL_LEVELS, Figures
from roi_qdrant.models import Array


class Answer(NamedTuple):
    """How one query fared."""

    label: str
    figures: Figures
    curve: Array


@dataclass(frozen=True, eq=False)
class Result:
    """One profile's figures. Each is a mean over queries."""

    overall: Figures
    classes: dict[str, Figures]
    curve: Array  # interpolated precision at each of RECALL_LEVELS

    @classmethod
    def of(cls, answers: Sequence[Answer]) -> Self:
        by_label = defaultdict(list)
        for answer in answers:
            by_label[answer.label].append(answer)
        return cls(
            overall=_means(answers),
            classes={label: _means(members) for label, members in by_label.items()},
            curve=np.mean([answer.curve for answer in answers], axis=0),
        )


@dataclass(frozen=True)
class Evaluation:
    k: int
    images: int
    queries: dict[str, int]  # how many of each class were asked
    unanswerable: int  # queries left out because no other image has their label
    results: dict[str, Result]  # by profile, in the order given
    failed: dict[str, str]  # why each unreadable file was left out

    def to_json(self) -> dict[str, Any]:
        return {
            "k": self.k,
            "images": self.images,
            "queries": self.queries,
            "unanswerable": self.unanswerable,
            "recall_levels": RECALL_LEVELS.tolist(),
            "profiles": {
                name: {"overall": result.overall, "classes": result.classes, "curve": result.curve.tolist()}
                for name, result in self.results.items()
            },
            "failed": [{"path": path, "reason": reason} for path, reason in self.failed.items()],
        }


def _means(answers: Sequence[Answer]) -> Figures:
    return {name: float(np.mean([answer.figures[name] for answer in answers])) for name in answers[0].figures}
