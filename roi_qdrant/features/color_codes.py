"""Colour bins for histograms."""

import cv2
import numpy as np

from roi_qdrant.features.cells import Codes
from roi_qdrant.models import Array

_LEVELS = np.arange(256)
# Hue is a circle: the half-bin turn keeps the reds on either side of zero in one bin.
_HSV_BITS = np.stack([(_LEVELS + 8) % 256 // 16 * 16, _LEVELS // 64 * 4, _LEVELS // 64], axis=-1).astype(
    np.uint8
)


def hsv_codes(hsv: Array) -> Codes:
    """16 hues by 4 saturations by 4 values. `hsv` comes from `readable.to_hsv`."""
    hue, saturation, value = cv2.split(cv2.LUT(hsv, _HSV_BITS[None]))
    return Codes(hue | saturation | value, 256)


def _steps(edges: tuple[int, ...], stride: int) -> Array:
    return np.searchsorted(edges, _LEVELS - 128, side="right") * stride


_CONTRAST_BINS = np.stack(
    [_steps((-31, -11, -3, 4, 12, 32), 25), _steps((-6, -1, 2, 7), 5), _steps((-6, -1, 2, 7), 1)], axis=-1
).astype(np.uint8)


def contrast_codes(opponent: Array, surround: int) -> Codes:
    """How a pixel differs from the square around it: 7 steps of intensity by 5 by 5 of opponent colour.

    These are the attention model's centre-surround differences, with their signs kept. `opponent` is YCrCb.
    """
    differences = cv2.addWeighted(opponent, 1, cv2.blur(opponent, (surround, surround)), -1, 128)
    intensity, red, blue = cv2.split(cv2.LUT(differences, _CONTRAST_BINS[None]))
    return Codes(intensity + red + blue, 175)
