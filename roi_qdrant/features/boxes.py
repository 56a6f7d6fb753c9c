"""Boxes given by their corners: left, top, right and bottom, each in [0, 1]."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from roi_qdrant.models import Array, Box


def to_boxes(corners: Array, size: ArrayLike, *, nearest: bool = False) -> Array:
    """(..., 4) x, y, width, height, at least one pixel, in a picture of this (width, height).

    A box takes every pixel that its corners touch, unless its edges go to the `nearest` pixel's.
    """
    starts, ends = corners[..., :2] * size, corners[..., 2:] * size
    if nearest:
        starts, ends = np.minimum(np.rint(starts), np.asarray(size) - 1), np.rint(ends)
    else:
        starts, ends = np.floor(starts + 1e-6), np.ceil(ends - 1e-6)
    return np.concatenate([starts, np.maximum(ends - starts, 1)], -1).astype(int)


def to_corners(boxes: Sequence[Box] | Array, size: Sequence[int] | Array) -> Array:
    return np.array([(x, y, x + width, y + height) for x, y, width, height in boxes]) / np.tile(size, 2)


def ious(corners: Array, others: Array) -> Array:
    """(len(corners), len(others)): the area that each pair shares, over the area that it covers."""
    starts, ends = (
        np.maximum(corners[:, None, :2], others[:, :2]),
        np.minimum(corners[:, None, 2:], others[:, 2:]),
    )
    shared = np.maximum(ends - starts, 0).prod(axis=2)
    areas, other_areas = ((one[:, 2:] - one[:, :2]).prod(axis=1) for one in (corners, others))
    return shared / np.maximum(areas[:, None] + other_areas - shared, 1e-12)


def area_weights(sides: Array) -> Array:
    """(R,): paper A's W_i, each region's share of the summed areas, from (R, 2) widths and heights."""
    areas = sides.prod(axis=1)
    return (areas / areas.sum()).astype(np.float32)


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


def distinct(boxes: Sequence[Box], most_shared: float = 0.5) -> list[int]:
    """The places of those that share no more than this of the smaller's area with one that is kept before."""
    kept: list[int] = []
    for place, box in enumerate(boxes):
        if all(shared_share(box, boxes[other]) <= most_shared for other in kept):
            kept.append(place)
    return kept


def shared_share(box: Box, other: Box) -> float:
    """The share of the smaller box that lies in the larger."""
    width, height = (
        min(box[n] + box[n + 2], other[n] + other[n + 2]) - max(box[n], other[n]) for n in (0, 1)
    )
    return max(width, 0) * max(height, 0) / min(box[2] * box[3], other[2] * other[3])
