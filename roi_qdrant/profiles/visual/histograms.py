"""What the `visual` profile counts in a picture: histograms of colour and of texture, for any boxes.

They are counted once in a coarse grid of cells, so that any box's histogram is one matrix product.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.features.boxes import coverage, overlaps
from roi_qdrant.features.codes import Codes, hsv_codes, joint_codes, paired, steps
from roi_qdrant.features.color_moments import to_hsv
from roi_qdrant.models import Array

Histograms = dict[str, Array]
"""By name, each (R, bins) float32 shares that sum to 1 for each of R boxes."""

_AREA = 192 * 128
_SHORTEST, _LONGEST = 24, 1536
_LAYOUT_SIDE = 4
LAYOUT_GRID = (_LAYOUT_SIDE, _LAYOUT_SIDE)
"""The fewest cells that describe a whole canvas."""
# From no edge and 8 directions of the gradient to edges that run level, rise, stand upright and fall.
_SLANTS = np.array([np.roll([1, 0.5, 0, 0, 0, 0, 0, 0.5], turn) for turn in (4, 2, 0, 6)], np.float32).T
_INTENSITY_CONTRASTS = steps(-31, -11, -3, 4, 12, 32, zero=128)
_COLOR_CONTRASTS = steps(-6, -1, 2, 7, zero=128)
_SURROUND = (11, 11)
_TONES = steps(6, 12, 20, 32, 48, 64, 84, 104, 128, 152, 176, 200, 224, 240, 250)
_RANGES = steps(2, 5, 10, 20, 36, 60, 100)
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
_LEAST_GRADIENT = 48  # in Sobel's units: a step of 12 grey levels
_PAIR_DISTANCE = 3
_BLURS = (3, 9)
_BAND_STEPS = steps(-10, -3, 0, 4, 11, zero=128)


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


def contrast_codes(opponent: Array) -> Codes:
    """How a pixel differs from the square around it: 7 steps of intensity by 5 by 5 of opponent colour.

    These are the attention model's centre-surround differences, with their signs kept. `opponent` is YCrCb.
    """
    intensity, red, blue = cv2.split(cv2.addWeighted(opponent, 1, cv2.blur(opponent, _SURROUND), -1, 128))
    return joint_codes((intensity, _INTENSITY_CONTRASTS), (red, _COLOR_CONTRASTS), (blue, _COLOR_CONTRASTS))


def tone_codes(intensity: Array) -> Codes:
    """16 tones by 8 steps of the range among a pixel's neighbours: a plain black is not a busy shadow."""
    spread = cv2.morphologyEx(intensity, cv2.MORPH_GRADIENT, _NEIGHBOURS)
    return joint_codes((intensity, _TONES), (spread, _RANGES))


def binary_patterns(plane: Array, margin: int, radius: int = 1) -> Codes:
    """Which of 8 neighbours are darker by over `margin`: half a ternary pattern (Tan and Triggs 2010)."""
    centres, *ring = _shifted(plane, radius, ((0, 0), *_RING))
    level = np.maximum(centres, margin) - np.uint8(margin)
    codes = np.zeros_like(level)
    for neighbours in ring:
        codes += codes
        codes += (neighbours < level).view(np.uint8)
    return Codes(codes[:, : plane.shape[1]], 256)


def edge_codes(grey: Array, directions: int, *, signed: bool) -> Codes:
    """0 where there is no edge, else the gradient's direction, from 1 for "across" and turning downward.

    Unless `signed`, dark on light and light on dark are the same edge.
    """
    across, down = cv2.spatialGradient(grey)
    strength, angle = cv2.cartToPolar(across.astype(np.float32), down.astype(np.float32))
    turns = cv2.convertScaleAbs(angle, alpha=directions / np.pi / (2 if signed else 1))
    codes = cv2.LUT(turns, (np.arange(256) % directions + 1).astype(np.uint8))
    codes *= strength > _LEAST_GRADIENT
    return Codes(codes, directions + 1)


def edge_pairs(edges: Codes) -> list[Codes]:
    """The edge at a pixel with that a little across, and a little down: lines, stripes and corners."""
    neighbours = _shifted(edges.plane, _PAIR_DISTANCE, ((0, 1), (1, 0)))
    return [paired(edges, Codes(plane[:, : edges.plane.shape[1]], edges.bins)) for plane in neighbours]


def band_codes(grey: Array, smooth: Array) -> Codes:
    """A pixel's fine, middle and coarse detail together, in 6 steps each. `smooth` is `pyrDown(grey)`."""
    levels = [grey[::2, ::2], smooth, *(cv2.blur(smooth, (side, side)) for side in _BLURS)]
    bands = (cv2.addWeighted(finer, 1, coarser, -1, 128) for finer, coarser in pairwise(levels))
    return joint_codes(*((band, _BAND_STEPS) for band in bands))


def _shifted(plane: Array, distance: int, directions: tuple[tuple[int, int], ...]) -> list[Array]:
    """Each pixel's neighbour in each (down, across) direction, then `2 * distance` columns of no meaning.

    Those keep the arrays contiguous, which halves the time of NumPy's loops.
    """
    padded = cv2.copyMakeBorder(plane, distance, distance + 1, distance, distance, cv2.BORDER_REPLICATE)
    rows, columns = len(plane), padded.shape[1]
    starts = (distance * ((1 + down) * columns + 1 + across) for down, across in directions)
    return [padded.ravel()[start : start + rows * columns].reshape(rows, columns) for start in starts]
