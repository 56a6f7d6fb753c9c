"""The `visual` profile's description of a box: histograms of colour and of texture, each projected."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.features.cells import Codes, cell_histograms, coverage
from roi_qdrant.features.color_codes import contrast_codes, hsv_codes
from roi_qdrant.features.readable import to_hsv
from roi_qdrant.features.texture_codes import binary_patterns, edge_pairs
from roi_qdrant.models import Array

PROJECTION_FILE = Path(__file__).parent / "data" / "visual.npz"
WIDTHS = {"color": 56, "texture": 72}
SIZE = sum(WIDTHS.values())

_AREA = 192 * 128
_SHORTEST, _LONGEST = 24, 1536


class Canvas(NamedTuple):
    """A picture at the working size: grey in full, colour at half of it."""

    grey: Array
    hsv: Array
    opponent: Array


class Projection(NamedTuple):
    mean: Array
    axes: Array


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


def code_layers(canvas: Canvas) -> dict[str, list[Codes]]:
    half = cv2.pyrDown(canvas.grey)
    _, red, blue = cv2.split(canvas.opponent)
    return {
        "color": [
            hsv_codes(canvas.hsv),
            contrast_codes(canvas.opponent, 11),
            binary_patterns(red, 1, radius=2),
            binary_patterns(blue, 1, radius=2),
        ],
        "texture": [
            binary_patterns(canvas.grey, 10),
            binary_patterns(half, 10),
            *edge_pairs(canvas.grey),
            *edge_pairs(half),
        ],
    }


def root_histograms(canvas: Canvas, corners: Array, grid: tuple[int, int]) -> dict[str, Array]:
    """For colour and for texture, a row of bin shares for each box. Roots keep a plain area from ruling."""
    cover, found = coverage(corners, grid), {}
    for aspect, layers in code_layers(canvas).items():
        counts = cover @ cell_histograms(layers, grid)
        bins = [layer.bins for layer in layers]
        counts /= np.repeat(np.add.reduceat(counts, np.cumsum([0, *bins[:-1]]), axis=1), bins, axis=1)
        found[aspect] = np.cbrt(counts) if aspect == "color" else np.sqrt(counts)
    return found


def describe(canvas: Canvas, corners: Array, grid: tuple[int, int]) -> Array:
    """(R, SIZE) unit vectors for (R, 4) corners in [0, 1]: colour, then texture, of equal length."""
    histograms = root_histograms(canvas, corners, grid)
    return balance(
        np.hstack([(histograms[aspect] - mean) @ axes for aspect, (mean, axes) in _fitted().items()])
    )


def balance(vectors: Array) -> Array:
    """Scale each row's colour part and texture part to a length of √½."""
    lengths = np.sqrt(2 * np.add.reduceat(vectors * vectors, [0, WIDTHS["color"]], axis=-1))
    return vectors / np.repeat(np.maximum(lengths, 1e-12), list(WIDTHS.values()), axis=-1)


@cache
def _fitted() -> dict[str, Projection]:
    with np.load(PROJECTION_FILE) as file:
        return {
            aspect: Projection(*(file[f"{aspect}_{name}"].astype(np.float32) for name in Projection._fields))
            for aspect in WIDTHS
        }
