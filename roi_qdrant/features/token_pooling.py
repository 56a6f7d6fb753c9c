"""One vector for a set of patch tokens."""

import numpy as np

from roi_qdrant.features.cells import coverage
from roi_qdrant.models import Array

_ATTENTION_POWER = 0.7
_KINSHIP_WIDTH = 0.15


def unit(vectors: Array) -> Array:
    """Each vector along the last axis at length 1. A zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)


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
