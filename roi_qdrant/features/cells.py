"""Histograms of a coarse grid of cells, so that any box's histogram is one matrix product."""

from functools import lru_cache, reduce
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.models import Array


class Codes(NamedTuple):
    """A picture with each pixel replaced by a bin number."""

    plane: Array  # (H, W) uint8, at any resolution
    bins: int


def steps(*edges: int, zero: int = 0) -> Array:
    """A table from a byte to its bin. Each edge starts a bin, and counts from the byte `zero`."""
    return np.searchsorted(edges, np.arange(256) - zero, side="right").astype(np.uint8)


def paired(first: Codes, second: Codes) -> Codes:
    """One bin for each pair of bins, of which there may be 256."""
    return Codes(first.plane * np.uint8(second.bins) + second.plane, first.bins * second.bins)


def joint_codes(*planes: tuple[Array, Array]) -> Codes:
    """Bin several planes together. Each comes with its table from a byte to a bin."""
    return reduce(paired, (Codes(cv2.LUT(plane, table), int(table.max()) + 1) for plane, table in planes))


def cell_histogram(codes: Codes, grid: tuple[int, int]) -> Array:
    """(rows * columns, bins) float32 counts. `grid` is (columns, rows), of 256 cells at most."""
    cells, planes = grid[0] * grid[1], [_cell_numbers(codes.plane.shape, grid), codes.plane]
    return cv2.calcHist(planes, [0, 1], None, [cells, codes.bins], [0, cells, 0, codes.bins])


@lru_cache(maxsize=16)
def _cell_numbers(shape: tuple[int, int], grid: tuple[int, int]) -> Array:
    numbers = np.arange(grid[0] * grid[1], dtype=np.uint8).reshape(grid[::-1])
    return cv2.resize(numbers, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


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


def layouts(counts: Array, corners: Array, grid: tuple[int, int], side: int) -> Array:
    """(R, side * side, bins): from `cell_histogram`'s counts, those of each box's own side × side parts."""
    cuts = corners[:, :2, None] + (corners[:, 2:] - corners[:, :2])[..., None] * (np.arange(side + 1) / side)
    across, down = (overlaps(cuts[:, axis, :-1], cuts[:, axis, 1:], grid[axis]) for axis in (0, 1))
    strips = (down.reshape(-1, grid[1]) @ counts.reshape(grid[1], -1)).reshape(
        len(corners), side, grid[0], -1
    )
    return (across[:, None] @ strips).reshape(len(corners), side * side, -1)
