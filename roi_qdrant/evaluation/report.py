"""What an evaluation found."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from roi_qdrant.evaluation.measures import RECALL_LEVELS, Figures, best_threshold
from roi_qdrant.models import Array


class Answer(NamedTuple):
    """How one query fared."""

    label: str
    figures: Figures
    curve: Array


class Outcome(NamedTuple):
    """What a program that must say yes or no learns from one query."""

    answerable: bool
    score: float  # of the first hit
    right: bool
    verified: bool  # verified hits come first, so False means that there is none


class Decision(NamedTuple):
    """How well one profile says yes or no. A figure is None where it does not apply."""

    min_score: float | None  # the threshold on the first hit; None if none reaches the precision asked for
    precision: float | None  # the share of the accepted first hits that are right
    recall: float  # the share of the queries with a right answer whose first hit is right and accepted
    verified: float | None  # the share of those queries whose first hit is right and verified
    cleared: float | None  # the share of the queries with no right answer that get no verified hit

    @classmethod
    def of(cls, outcomes: Sequence[Outcome], precision: float, verifies: bool) -> Self:
        answerable, scores, right, verified = map(np.array, zip(*outcomes, strict=True))
        least = best_threshold(scores, right, precision)
        accepted = scores >= (np.inf if least is None else least)
        return cls(
            least,
            _share(right[accepted]),
            float((right & accepted)[answerable].mean()),
            _share((right & verified)[answerable]) if verifies else None,
            _share(~verified[~answerable]) if verifies else None,
        )


@dataclass(frozen=True, eq=False)
class Result:
    """One profile's figures. Those of the rankings are means over the queries that have a right answer."""

    overall: Figures
    classes: dict[str, Figures]
    curve: Array  # interpolated precision at each of RECALL_LEVELS
    decision: Decision

    @classmethod
    def of(cls, answers: Sequence[Answer], decision: Decision) -> Self:
        by_label = defaultdict(list)
        for answer in answers:
            by_label[answer.label].append(answer)
        return cls(
            overall=_means(answers),
            classes={label: _means(members) for label, members in by_label.items()},
            curve=np.mean([answer.curve for answer in answers], axis=0),
            decision=decision,
        )

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"curve": self.curve.tolist(), "decision": self.decision._asdict()}


@dataclass(frozen=True)
class Evaluation:
    k: int
    precision: float  # that each profile's `decision` is held to
    images: int
    queries: dict[str, int]  # how many of each class were asked and have a right answer
    unanswerable: int  # how many more were asked and have none
    results: dict[str, Result]  # by profile, in the order given
    failed: dict[str, str]  # why each unreadable file was left out

    def to_json(self) -> dict[str, Any]:
        return {
            "k": self.k,
            "precision": self.precision,
            "images": self.images,
            "queries": self.queries,
            "unanswerable": self.unanswerable,
            "recall_levels": RECALL_LEVELS.tolist(),
            "profiles": {name: result.to_json() for name, result in self.results.items()},
            "failed": [{"path": path, "reason": reason} for path, reason in self.failed.items()],
        }


def _share(flags: Array) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _means(answers: Sequence[Answer]) -> Figures:
    return {name: float(np.mean([answer.figures[name] for answer in answers])) for name in answers[0].figures}
