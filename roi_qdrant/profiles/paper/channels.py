"""Paper B's intensity and colour channels (Huang and Jin 2011, sections 1 and 2.1.1)."""

from itertools import combinations_with_replacement
from typing import Literal

import cv2
import numpy as np

from roi_qdrant.models import Array

IntensityModel = Literal["principal", "mean", "luma"]

_FIXED_AXES = {"mean": np.full(3, 1 / 3), "luma": np.array([0.299, 0.587, 0.114])}


def intensity(planes: Array, model: IntensityModel = "principal") -> Array:
    """(H, W) float32 with a mean of 0, from (3, H, W) float32 red, green and blue."""
    pixels = planes.reshape(3, -1)
    centred = pixels - np.array([cv2.mean(plane)[:1] for plane in planes], np.float32)
    axis = principal_axis(centred) if model == "principal" else _FIXED_AXES[model]
    return (axis.astype(np.float32) @ centred).reshape(planes.shape[1:])


def principal_axis(centred: Array) -> Array:
    """The unit direction in which (3, N) centred colours spread most; the grey axis for a flat image."""
    scatter = np.zeros((3, 3))
    # BLAS is several times quicker at six long dot products than at one 3×N×3 product.
    for column, row in combinations_with_replacement(range(3), 2):
        scatter[row, column] = centred[row] @ centred[column]
    spreads, axes = np.linalg.eigh(scatter)
    if spreads[-1] < 1e-6 * centred.shape[1]:
        return np.full(3, 3**-0.5)
    return axes[:, -1] if axes[:, -1].sum() > 0 else -axes[:, -1]


def opponent_colors(planes: Array) -> tuple[Array, Array]:
    """R − G and B − Y, each (H, W), from (3, H, W) float32 red, green and blue.

    R = r − (g + b)/2, and likewise G and B; Y = (r + g)/2 − |r − g|/2 − b, which is min(r, g) − b.
    Each is 0 where it would be negative. The maps use these two differences alone, and a pyramid is
    linear, so two pyramids do the work of four.
    """
    r, g, b = planes
    third = r + g
    third += b
    third *= np.float32(1 / 3)
    # r − (g + b)/2 = 1.5 (r − third), and clipping that at 0 is clipping r at third.
    red_green = np.maximum(r, third)
    red_green -= np.maximum(g, third)
    red_green *= 1.5
    yellow = np.minimum(r, g)
    np.maximum(yellow, b, out=yellow)
    yellow -= b
    blue = np.maximum(b, third)
    blue -= third
    return red_green, cv2.addWeighted(blue, 1.5, yellow, -1, 0, dst=blue)
