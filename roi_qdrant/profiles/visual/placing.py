"""Where a query lies in a stored picture, for the `visual` profile: by its regions, and by its sketch."""

import numpy as np

from roi_qdrant.features.boxes import to_boxes
from roi_qdrant.models import KINDS, Array, FeatureStack, Query
from roi_qdrant.profiles.visual.descriptor import ASPECTS
from roi_qdrant.profiles.visual.sketches import Part

_COLOR_WIDTH = ASPECTS["region"][0].width
_SKETCHED = 3  # the most hits that are searched for the query's sketch
_BOX, _WHOLE = KINDS.index("box"), KINDS.index("whole")
_TEMPERATURE, _RESHAPING = 0.03, 0.5  # of a vote among boxes
# Fits of a sketch.
_BETTER_THAN_A_TILE, _LEAST_FIT, _SURE_FIT, _CLEARLY_BETTER = 0.7, 0.8, 0.85, 0.05
# A look at a sketch costs a tenth of a search, so it is taken only where a crop is likely.
_SAME_COLORS = 0.6  # a cosine
_CLOSER, _VERY_CLOSE, _COPY = 0.04, 0.9, 0.98  # in a region's score
_NEAR_TIE = 0.05  # a first hit that leads by more is likelier a turned or edited copy than a mistake


def refined_boxes(query: Query, stored: FeatureStack, similarities: Array, images: Array) -> Array:
    """(len(images), 4) for a box query. `images` come best first."""
    width, height = query.features.boxes[0, 2:].tolist()
    rows, sizes = stored.padded_rows(images), stored.sizes[images]
    scores = similarities[0, rows]
    scores[:, 1:][rows[:, 1:] == rows[:, :-1]] = -np.inf  # padding has no vote
    best = rows[:, 0] + scores.argmax(axis=1)
    given = stored.kinds[best] == _BOX  # the user's own is better than a guess
    corners = voted_boxes(stored.boxes[rows], scores, width / height, sizes)
    part = Part(query.features.sketch, (width, height))
    for place in np.flatnonzero(~given[:_SKETCHED]):
        fit, found = _find(part, stored, images[place])
        if fit < _LEAST_FIT:  # a crop's source and its copies come first
            break
        corners[place] = found
    return np.where(given[:, None], stored.boxes[best], to_boxes(corners, sizes))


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


def picture_boxes(query: Query, stored: FeatureStack, similarities: Array, images: Array) -> Array:
    """(len(images), 4) for a whole picture, which may be a crop of the first `images`."""
    rows, closeness = stored.padded_rows(images), _closeness(query, similarities)
    best = rows[:, 0] + closeness[rows].argmax(axis=1)
    boxes = stored.boxes[best]
    for place, row in enumerate(best[:_SKETCHED]):
        whole = stored.kinds[row] == _WHOLE
        if stored.kinds[row] == _BOX or (whole and closeness[row] > _COPY):
            continue
        if (place == 0 or closeness[row] >= _VERY_CLOSE) and _has_the_colors(query, stored, images[place]):
            fit, found = _find(_as_part(query), stored, images[place])
            if fit >= (_LEAST_FIT if whole else _BETTER_THAN_A_TILE):
                boxes[place] = to_boxes(found[None], stored.sizes[images[place]])[0]
    return boxes


def overlooked_source(query: Query, stored: FeatureStack, similarities: Array, scores: Array) -> int | None:
    """The image that a whole picture was cut from, if another scores a little higher.

    A small crop is described at a larger scale than its source's tiles are, and is not much like the whole.
    """
    closest = np.maximum.reduceat(_closeness(query, similarities), stored.starts[:-1])
    first = int(scores.argmax())
    suspect = int(np.where(scores > scores[first] - _NEAR_TIE, closest, 0).argmax())
    if closest[suspect] < closest[first] + _CLOSER or not _has_the_colors(query, stored, suspect):
        return None
    part = _as_part(query)
    fit, _ = _find(part, stored, suspect)
    return suspect if fit >= _SURE_FIT and fit > _find(part, stored, first)[0] + _CLEARLY_BETTER else None


def _closeness(query: Query, similarities: Array) -> Array:
    """(M,): how like each stored region is to the whole query, which is its largest region."""
    return similarities[query.features.weights.argmax()]


def _has_the_colors(query: Query, stored: FeatureStack, image: int) -> bool:
    """Whether some region has the whole query's colours, which change far less with scale than texture."""
    colors = query.features.vectors[query.features.weights.argmax(), :_COLOR_WIDTH]
    return bool(2 * (stored.vectors[stored.rows(image), :_COLOR_WIDTH] @ colors).max() >= _SAME_COLORS)


def _as_part(query: Query) -> Part:
    return Part(query.features.sketch, query.features.size)


def _find(part: Part, stored: FeatureStack, image: int) -> tuple[float, Array]:
    return part.find_in(stored.sketches[image], tuple(stored.sizes[image].tolist()))
