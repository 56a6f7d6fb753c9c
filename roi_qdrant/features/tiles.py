"""Overlapping tiles that cover a picture of any shape."""

from typing import NamedTuple

import numpy as np

from roi_qdrant.models import Array


class Tiling(NamedTuple):
    corners: Array  # (T, 4) left, top, right, bottom in [0, 1]
    grid: tuple[int, int]  # columns and rows of cells whose borders include those of every tile
    enlargement: float  # how many ordinary pictures' worth of pixels the shape deserves


def _tiles(*counts: tuple[int, int]) -> Array:
    """For each (across, down), that many tiles, each overlapping half of the next."""
    return np.array(
        [
            (x / (across + 1), y / (down + 1), (x + 2) / (across + 1), (y + 2) / (down + 1))
            for across, down in counts
            for y in range(down)
            for x in range(across)
        ]
    )


_ORDINARY = Tiling(_tiles((2, 2), (3, 3)), (12, 12), 1)
_WIDE = Tiling(_tiles((3, 1), (5, 2)), (24, 6), 1.5)
_PANORAMA = Tiling(_tiles((13, 1)), (42, 4), 3)


def tiling(size: tuple[int, int]) -> Tiling:
    """Thirteen tiles for a picture of this (width, height), laid so that none is very long."""
    aspect = max(size) / min(size)
    if aspect < 2.2:
        return _ORDINARY
    corners, grid, enlargement = found = _WIDE if aspect < 5 else _PANORAMA
    return found if size[0] > size[1] else Tiling(corners[:, [1, 0, 3, 2]], grid[::-1], enlargement)
