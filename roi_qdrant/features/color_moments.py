"""Paper A's colour descriptor: a region's colour as six numbers (Wang, Yang and Hu 2006, section 3.1)."""

import cv2
import numpy as np

from roi_qdrant.models import Array

_BYTE_RANGES = np.repeat([256, 255, 255], 2).astype(np.float32)
_FLOAT_RANGES = np.repeat([360, 1, 255], 2).astype(np.float32)


def to_hsv(rgb: Array) -> Array:
    """(H, W, 3) RGB of 0 to 255 to HSV of the same type.

    uint8 gives a full turn of hue in 256 steps. float32 is exact: H in degrees, S up to 1, V up to 255.
    """
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL)


def color_moments(hsv: Array, boxes: Array) -> Array:
    """(R, 6) float32 in [0, 1]: mean H, deviation H, mean S, deviation S, mean V, deviation V.

    `hsv` comes from `to_hsv`. `boxes` is (R, 4) integers x, y, width, height in the pixels of `hsv`,
    each holding at least one.
    """
    moments = [cv2.meanStdDev(hsv[y : y + height, x : x + width]) for x, y, width, height in boxes.tolist()]
    ranges = _BYTE_RANGES if hsv.dtype == np.uint8 else _FLOAT_RANGES
    return np.array(moments, np.float32).reshape(-1, 2, 3).transpose(0, 2, 1).reshape(-1, 6) / ranges
