"""Objects in a grid of patches: the foreground, the box around a hot spot, and what belongs in a box."""

import cv2
import numpy as np

from roi_qdrant.features.boxes import coverage
from roi_qdrant.features.hot_spots import hot_areas, mask_corners, stretch
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array

_STEPS = 3  # a box's edges fall on thirds of a patch
_ATTENTION_POWER = 0.7
_KINSHIP_WIDTH = 0.15


def foreground(directions: Array, attention: Array) -> Array:
    """(rows, columns) in [0, 1]: how much more a patch resembles what draws attention than the border.

    `directions` is (rows, columns, D) unit vectors, and `attention` (rows, columns).
    """
    border = np.ones_like(attention)
    border[1:-1, 1:-1] = 0
    contrast = np.tensordot(attention / attention.sum() - border / border.sum(), directions)
    return stretch(directions @ contrast)


def hot_spot(heat: Array, level: float, company: float = 1.0) -> Array:
    """(left, top, right, bottom) in [0, 1] around the heaviest connected area that is hotter than `level`.

    `level` runs from the map's minimum, 0, to its maximum, 1. Other areas join in when they weigh at
    least `company` times as much. A flat map gives the whole picture.
    """
    areas, masses = hot_areas(finer(heat), level)
    return mask_corners((masses >= company * masses.max())[areas])


def finer(heat: Array) -> Array:
    return cv2.resize(heat, None, fx=_STEPS, fy=_STEPS, interpolation=cv2.INTER_LINEAR)


def box_weights(patches: Array, attention: Array, corners: Array) -> Array:
    """(R, rows * columns): how much each patch belongs to the object in each box.

    `patches` is (rows, columns, D), `attention` (rows, columns) and above 0, and `corners` (R, 4) left, top,
    right and bottom in [0, 1]. A patch counts less when others like it lie outside the box: it is background.
    """
    grid = attention.shape[::-1]
    inside = coverage(corners, grid)
    middle = coverage(corners + (np.roll(corners, 2, axis=1) - corners) / 5, grid)
    directions = unit(patches).reshape(attention.size, -1)
    kinship = np.exp((directions @ directions.T - 1) / _KINSHIP_WIDTH)
    enclosed = inside @ kinship / kinship.sum(axis=0)
    weights = (inside + middle) * enclosed.astype(np.float64) ** 2 * attention.ravel() ** _ATTENTION_POWER
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
