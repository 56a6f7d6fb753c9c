"""Paper B's vector of grid moments, its PCA, and the distance between two (Huang and Jin 2011, 2.2 and 3)."""

from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from roi_qdrant.features.vectors import Projection, load_arrays
from roi_qdrant.models import Array

HALVES = ("means", "deviations")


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


@cache
def principal_components(map_count: int) -> list[Projection]:
    """One for each of HALVES, for the vector of 34 or of 38 maps. scripts/fit_paper.py fits them."""
    arrays = load_arrays(projection_file(map_count))
    # Axes are stored as rows of bytes. Their length is known to be 1, so no scale is stored.
    stored = [(arrays[f"{half}_centre"], arrays[f"{half}_axes"]) for half in HALVES]
    return [Projection(centre, axes.T / np.linalg.norm(axes, axis=1)) for centre, axes in stored]


def projection_file(map_count: int) -> Path:
    return Path(__file__).with_name(f"pca_{map_count}.npz")


def attention_distances(vector: Array, others: Array, mean_count: int, alpha: float) -> Array:
    """α·‖Δmeans‖ + (1 − α)·‖Δdeviations‖ to each of (N, G) others, whose first `mean_count` are the means."""
    means, deviations = np.split(others - vector, [mean_count], axis=1)
    return alpha * np.sqrt(np.vecdot(means, means)) + (1 - alpha) * np.sqrt(np.vecdot(deviations, deviations))
