"""One box from the scores of many overlapping ones."""

import numpy as np

from roi_qdrant.models import Array

_TEMPERATURE = 0.03
_RESHAPING = 0.5


def voted_boxes(boxes: Array, scores: Array, aspect: float, sizes: Array) -> Array:
    """(N, 4) left, top, right and bottom in [0, 1], from N pictures' (N, R, 4) boxes and (N, R) scores.

    What lies between two tiles matches both, so the boxes that score nearly as well as the best pull it
    toward themselves, in proportion to their overlap with it. The result leans to the sought `aspect`.
    """
    best = boxes[np.arange(len(boxes)), scores.argmax(axis=1), None]
    starts = np.maximum(boxes[..., :2], best[..., :2])
    ends = np.minimum(boxes[..., :2] + boxes[..., 2:], best[..., :2] + best[..., 2:])
    overlaps = ((ends - starts).clip(0) / boxes[..., 2:]).prod(axis=2)
    votes = np.exp((scores - scores.max(axis=1, keepdims=True)) / _TEMPERATURE) * overlaps
    means = (votes[:, None] @ boxes)[:, 0] / votes.sum(axis=1, keepdims=True)
    stretches = (aspect * means[:, 3:] / means[:, 2:3]) ** np.array([_RESHAPING / 2, -_RESHAPING / 2])
    sides = np.minimum(means[:, 2:] * stretches, sizes)
    corners = (means[:, :2] + (means[:, 2:] - sides) / 2).clip(0, sizes - sides)
    return np.hstack([corners / sizes, (corners + sides) / sizes])
