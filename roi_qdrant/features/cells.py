"""Histograms of a coarse grid of cells, so that any box's histogram is one matrix product."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.models import Array


class Codes(NamedTuple):
    """A picture with each pixel replaced by a bin number."""

    plane: Array  # (H, W) uint8, at any resolution
    bins: int


def cell_histograms(layers: Sequence[Codes], grid: tuple[int, int]) -> Array:
    """(rows * columns, all bins) float32 counts, layer after layer. `grid` is (columns, rows), 256 at most."""
    columns, rows = grid
    cells = columns * rows
    numbers = np.arange(cells, dtype=np.uint8).reshape(rows, columns)
    owners = {
        shape: cv2.resize(numbers, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for shape in {plane.shape for plane, _ in layers}
    }
    counts = [
        cv2.calcHist([owners[plane.shape], plane], [0, 1], None, [cells, bins], [0, cells, 0, bins])
        for plane, bins in layers
    ]
    return np.concatenate([count.reshape(cells, -1) for count in counts], axis=1)


def overlaps(starts: Array, ends: Array, count: int) -> Array:
    """(..., count) float32: how much of each of `count` equal parts of [0, 1] lies in each interval."""
    parts = np.arange(count)
    inside = np.minimum(ends[..., None] * count - parts, 1) - np.maximum(starts[..., None] * count - parts, 0)
    return np.maximum(inside, 0).astype(np.float32)


def coverage(corners: Array, grid: tuple[int, int]) -> Array:
    """(R, rows * columns): the share of each cell inside each (left, top, right, bottom) in [0, 1]."""
    across = overlaps(corners[:, 0], corners[:, 2], grid[0])
    down = overlaps(corners[:, 1], corners[:, 3], grid[1])
    return (down[:, :, None] * across[:, None, :]).reshape(len(corners), -1)
