"""Whether a picture shows one thing with no scene around it, as a logo file or a crop does."""

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.semantic.objects import mask_corners

_CAMERA_SHAPES, _SHAPE_TOLERANCE = np.array([1, 4 / 3, 3 / 2, 16 / 9]), 0.005
# What the rim of a scene stays below, and that of a tight cut passes.
_CAMERA_RIM_PULL, _OTHER_RIM_PULL = (-0.3, 0.0), (-1.3, -0.9)
_CORNER_SHARE = 0.4
_SIDE, _MARGIN = 128, 4  # a plain margin is at least this wide in a thumbnail of that side
_TOLERANCE, _STRAYS = 12, 0.01


def tightness(attention: Array, size: tuple[int, int]) -> float:
    """From 0 for a scene, whose subject keeps clear of the edges, to 1 for a cut that runs along a thing.

    `attention` is (rows, columns), above 0, and sums to 1.
    """
    pull = np.log(attention * attention.size)
    rim = np.ones(pull.shape, bool)
    rim[1:-1, 1:-1] = False
    if np.isclose(max(size) / min(size), _CAMERA_SHAPES, rtol=_SHAPE_TOLERANCE).any():
        # A cut seldom has these proportions, so it takes more than a cluttered background.
        return float(np.interp(pull[rim].mean(), _CAMERA_RIM_PULL, (0, 1)))
    # Even a tight cut leaves background in its corners, so they say what a dull patch gets.
    corners = pull[[0, 0, -1, -1], [0, -1, 0, -1]]
    return float(np.interp(pull[rim].mean() - _CORNER_SHARE * corners.mean(), _OTHER_RIM_PULL, (0, 1)))


def within_margin(pixels: Array) -> Array | None:
    """(left, top, right, bottom) in [0, 1] of what a margin of one colour surrounds, if there is one."""
    small = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    margin = np.ones((_SIDE, _SIDE), bool)
    margin[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = False
    color = np.median(small[margin], axis=0)
    content = ~cv2.inRange(small, color - _TOLERANCE, color + _TOLERANCE).astype(bool)
    if content[margin].mean() > _STRAYS or not content[~margin].any():
        return None
    return mask_corners(content & ~margin)
