"""Colour histograms of weighted sets of patches."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from roi_qdrant.features.codes import hsv_codes
from roi_qdrant.features.color_moments import to_hsv
from roi_qdrant.features.vectors import Projection, load_arrays
from roi_qdrant.models import Array

COLOR_FILE = Path(__file__).with_name("colors.npz")
_SAMPLES = 8  # pixels along a patch's side


def patch_canvas(pixels: Array, grid: tuple[int, int]) -> Array:
    """The picture in HSV, with a fixed square of pixels for each patch of a (rows, columns) grid."""
    rows, columns = grid
    return to_hsv(cv2.resize(pixels, (columns * _SAMPLES, rows * _SAMPLES), interpolation=cv2.INTER_AREA))


def root_histograms(canvas: Array, weights: Array) -> Array:
    """(R, 256): an HSV histogram for each row of (R, patches) weights that sum to 1.

    The cube root keeps one large plain area from drowning the other colours.
    """
    plane, bins = hsv_codes(canvas)
    patches = weights.shape[1]
    codes = plane.reshape(len(plane) // _SAMPLES, _SAMPLES, -1, _SAMPLES).swapaxes(1, 2).reshape(patches, -1)
    counts = np.bincount((codes + bins * np.arange(patches)[:, None]).ravel(), minlength=patches * bins)
    return np.cbrt(weights @ counts.reshape(patches, bins).astype(np.float32) / _SAMPLES**2)


def color_vectors(canvas: Array, weights: Array, space: str) -> Array:
    return _projection(space).project(root_histograms(canvas, weights))


@cache
def _projection(space: str) -> Projection:
    arrays = load_arrays(COLOR_FILE)
    return Projection(arrays[f"{space}_mean"], arrays[f"{space}_axes"])
