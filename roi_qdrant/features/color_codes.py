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
