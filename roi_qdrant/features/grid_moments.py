"""Mean and deviation of each cell of a grid (Huang and Jin 2011, equations 14 and 15)."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from roi_qdrant.models import Array


def grid_moments(maps: Iterable[Array], grid: int = 4) -> Array:
    """(2, K · grid²) float32: the cell means of K maps, row by row, then their standard deviations.

    Each map is 2-D float32, of any size from grid × grid up.
    """
    means, mean_squares = [], []
    for plane in maps:
        rows, columns = _averager(plane.shape[0], grid), _averager(plane.shape[1], grid).T
        means.append(rows.dot(plane).dot(columns))
        mean_squares.append(rows.dot(plane * plane).dot(columns))
    mean = np.ravel(means)
    return np.stack([mean, np.sqrt(np.maximum(np.ravel(mean_squares) - mean * mean, 0))])


@lru_cache(maxsize=256)
def _averager(length: int, grid: int) -> Array:
    """(grid, length): row k averages positions ⌊k · length / grid⌋ up to ⌊(k + 1) · length / grid⌋."""
    counts = np.diff(np.arange(grid + 1) * length // grid)
    return np.repeat(np.diag(1 / counts), counts, axis=1).astype(np.float32)
