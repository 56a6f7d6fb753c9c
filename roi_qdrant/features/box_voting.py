"""One box from the scores of many overlapping ones."""

import numpy as np

from roi_qdrant.models import Array

_TEMPERATURE = 0.03
_RESHAPING = 0.5


def voted_box(boxes: Array, scores: Array, aspect: float, size: Array) -> Array:
    """Left, top, right and bottom in [0, 1], from (R, 4) boxes in a picture of `size` and their (R,) scores.

    What lies between two tiles matches both, so the boxes that score nearly as well as the best pull it
    toward themselves, in proportion to their overlap with it. The result leans to the sought `aspect`.
    """
    starts, ends = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    best = scores.argmax()
    shared = (np.minimum(ends, ends[best]) - np.maximum(starts, starts[best])).clip(0).prod(axis=1)
    votes = np.exp((scores - scores[best]) / _TEMPERATURE) * shared / boxes[:, 2:].prod(axis=1)
    x, y, width, height = votes @ boxes / votes.sum()
    stretch = (aspect * height / width) ** (_RESHAPING / 2)
    sides = np.minimum((width * stretch, height / stretch), size)
    corner = ((x + width / 2, y + height / 2) - sides / 2).clip(0, size - sides)
    return np.concatenate([corner / size, (corner + sides) / size])
