"""What the `visual` profile counts in a picture: histograms of colour and of texture, for any boxes.

They are counted once in a coarse grid of cells, so that any box's histogram is one matrix product.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.features.boxes import coverage, overlaps
from roi_qdrant.features.codes import Codes, hsv_codes
from roi_qdrant.features.color_moments import to_hsv
from roi_qdrant.models import Array
from roi_qdrant.profiles.visual.pixel_codes import (
    band_codes,
    binary_patterns,
    contrast_codes,
    edge_codes,
    edge_pairs,
    tone_codes,
)

Histograms = dict[str, Array]
"""By name, each (R, bins) float32 shares that sum to 1 for each of R boxes."""

_AREA = 192 * 128
_SHORTEST, _LONGEST = 24, 1536
_LAYOUT_SIDE = 4
LAYOUT_GRID = (_LAYOUT_SIDE, _LAYOUT_SIDE)
"""The fewest cells that describe a whole canvas."""
# From no edge and 8 directions of the gradient to edges that run level, rise, stand upright and fall.
_SLANTS = np.array([np.roll([1, 0.5, 0, 0, 0, 0, 0, 0.5], turn) for turn in (4, 2, 0, 6)], np.float32).T


class Canvas(NamedTuple):
    """A picture at the working size: grey in full, colour at half of it."""

    grey: Array
    hsv: Array
    opponent: Array


def to_canvas(pixels: Array, enlargement: float = 1) -> Canvas:
    """Every picture gets the same number of pixels, times `enlargement`, whatever its own resolution."""
    rows, columns = pixels.shape[:2]
    scale = (enlargement * _AREA / (rows * columns)) ** 0.5
    width, height = (min(max(round(side * scale / 8) * 8, _SHORTEST), _LONGEST) for side in (columns, rows))
    method = cv2.INTER_AREA if width * height < rows * columns else cv2.INTER_LINEAR
    pixels = cv2.resize(pixels, (width, height), interpolation=method)
    half = cv2.resize(pixels, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    return Canvas(
        cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), to_hsv(half), cv2.cvtColor(half, cv2.COLOR_RGB2YCrCb)
    )


def histograms(canvas: Canvas, corners: Array, grid: tuple[int, int]) -> Histograms:
    """`corners` is (R, 4) in [0, 1]. They are resolved no finer than the cells of `grid`."""
    smooth = cv2.pyrDown(canvas.grey)
    edges = edge_codes(smooth, 8, signed=False)
    cover = coverage(corners, grid)
    counts = {name: cover @ cell_histogram(codes, grid) for name, codes in _layers(canvas, smooth).items()}
    layout = layouts(cell_histogram(edges, grid), corners, grid, _LAYOUT_SIDE)
    counts["edge layout"] = layout.reshape(len(corners), -1)
    return {name: count / count.sum(axis=1, keepdims=True) for name, count in counts.items()}


def edge_shares(found: Histograms) -> Array:
    """(R, 4): the share of each box's pixels on edges that run level, rise, stand upright and fall."""
    layout = found["edge layout"]
    return layout.reshape(len(layout), _LAYOUT_SIDE**2, -1).sum(axis=1)[:, 1:] @ _SLANTS


def _layers(canvas: Canvas, smooth: Array) -> dict[str, Codes]:
    intensity, red, _ = cv2.split(canvas.opponent)
    across, down = edge_pairs(edge_codes(canvas.grey, 12, signed=True))
    return {
        "hsv": hsv_codes(canvas.hsv),
        "contrast": contrast_codes(canvas.opponent),
        "red patterns": binary_patterns(red, 1, radius=2),
        "tones": tone_codes(intensity),
        "dark patterns": binary_patterns(canvas.grey, 10),
        "light patterns": binary_patterns(~canvas.grey, 4),
        "bands": band_codes(canvas.grey, smooth),
        "edges across": across,
        "edges down": down,
    }


def cell_histogram(codes: Codes, grid: tuple[int, int]) -> Array:
    """(rows * columns, bins) float32 counts. `grid` is (columns, rows), of 256 cells at most."""
    cells, planes = grid[0] * grid[1], [_cell_numbers(codes.plane.shape, grid), codes.plane]
    return cv2.calcHist(planes, [0, 1], None, [cells, codes.bins], [0, cells, 0, codes.bins])


@lru_cache(maxsize=16)
def _cell_numbers(shape: tuple[int, int], grid: tuple[int, int]) -> Array:
    numbers = np.arange(grid[0] * grid[1], dtype=np.uint8).reshape(grid[::-1])
    return cv2.resize(numbers, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def layouts(counts: Array, corners: Array, grid: tuple[int, int], side: int) -> Array:
    """(R, side * side, bins): from `cell_histogram`'s counts, those of each box's own side × side parts."""
    cuts = corners[:, :2, None] + (corners[:, 2:] - corners[:, :2])[..., None] * (np.arange(side + 1) / side)
    across, down = (overlaps(cuts[:, axis, :-1], cuts[:, axis, 1:], grid[axis]) for axis in (0, 1))
    strips = (down.reshape(-1, grid[1]) @ counts.reshape(grid[1], -1)).reshape(
        len(corners), side, grid[0], -1
    )
    return (across[:, None] @ strips).reshape(len(corners), side * side, -1)
