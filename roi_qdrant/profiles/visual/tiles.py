"""Overlapping tiles that cover a picture of any shape."""

from typing import NamedTuple

import numpy as np

from roi_qdrant.models import Array

WHOLE = np.array([[0.0, 0, 1, 1]])
"""The corners of the whole picture, as one row."""


class Tiling(NamedTuple):
    corners: Array  # (T, 4) left, top, right, bottom in [0, 1]
    grid: tuple[int, int]  # columns and rows of cells whose borders include those of every tile
    enlargement: float  # how many ordinary pictures' worth of pixels the shape deserves


_MOST = 14


def _overlapping(across: int, down: int, enlargement: float) -> Tiling:
    """Each tile overlaps half of the next, and is four cells wide and high."""
    corners = np.array([(x, y, x + 2, y + 2) for y in range(down) for x in range(across)])
    return Tiling(corners / ((across + 1, down + 1) * 2), (2 * across + 2, 2 * down + 2), enlargement)


def _row(aspect: float) -> Tiling:
    """Square tiles of the full height, or longer ones where squares would leave gaps."""
    width = max(1 / aspect, 1 / _MOST)
    corners = [(left, 0, left + width, 1) for left in np.linspace(0, 1 - width, _MOST)]
    return Tiling(np.array(corners), (4 * _MOST, 4), 3)


_ORDINARY, _WIDE = _overlapping(3, 3, 1), _overlapping(_MOST // 2, 2, 1.5)


def tiling(size: tuple[int, int]) -> Tiling:
    """Nine tiles for an ordinary picture of this (width, height), and fourteen for a long one."""
    aspect = max(size) / min(size)
    if aspect < 2.2:
        return _ORDINARY
    corners, grid, enlargement = found = _WIDE if aspect < 5 else _row(aspect)
    return found if size[0] > size[1] else Tiling(corners[:, [1, 0, 3, 2]], grid[::-1], enlargement)
