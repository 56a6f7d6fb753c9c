"""How good one ranking of a whole collection is, and how well one threshold serves many queries."""

from collections.abc import Sequence

import numpy as np

from roi_qdrant.models import Array, Box

Figures = dict[str, float]
"""By measure. Each is in [0, 1], and higher is better."""

RECALL_LEVELS = np.arange(21) / 20
_LEAST_IOU = 0.5


def measure(ranks: Array, total: int, k: int) -> Figures:
    """`ranks` are those of the relevant images, at least one, ascending from 1, among `total` images."""
    ideal = np.arange(1, len(ranks) + 1)
    worst = ideal + total - len(ranks)
    found = int((ranks <= k).sum())
    return {
        "precision": found / min(k, total),
        "recall": found / len(ranks),
        "map": float((ideal / ranks).mean()),
        "normalised_precision": _between(np.log(ranks), np.log(ideal), np.log(worst)),
        "normalised_recall": _between(ranks, ideal, worst),
    }


def precision_curve(ranks: Array) -> Array:
    """Interpolated precision at each of RECALL_LEVELS: the best precision at that recall or a higher one."""
    precisions = np.arange(1, len(ranks) + 1) / ranks
    best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
    needed = np.ceil(RECALL_LEVELS * len(ranks) - 1e-9).astype(int)
    return best_from_here[np.maximum(needed, 1) - 1]


def best_threshold(scores: Array, right: Array, precision: float) -> float | None:
    """The least score to accept, so that most first hits are right while `precision` of the accepted are.

    None if no threshold reaches that precision. Equal scores are accepted or refused together.
    """
    order = np.argsort(-scores, kind="stable")
    scores, found = scores[order], right[order].cumsum()
    can_cut = np.append(scores[1:] < scores[:-1], True)
    found = found * (can_cut & (found >= precision * np.arange(1, len(found) + 1) - 1e-9))
    return float(scores[found.argmax()]) if found.any() else None


def is_located(box: Array, truths: Sequence[Box]) -> bool:
    """Whether `box` and one of `truths` share at least half of the area that they cover together."""
    others = np.reshape(truths, (-1, 4))
    sides = np.minimum(box[:2] + box[2:], others[:, :2] + others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    return bool((shared >= _LEAST_IOU * (box[2:].prod() + others[:, 2:].prod(axis=1) - shared)).any())


def _between(actual: Array, ideal: Array, worst: Array) -> float:
    """Rocchio's normalised measures: 1 when the sum is the ideal ranking's, 0 when it is the worst one's."""
    span = (worst - ideal).sum()
    return float(1 - (actual - ideal).sum() / span) if span else 1.0
