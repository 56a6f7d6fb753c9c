"""Colour bins for histograms."""

import cv2
import numpy as np

from roi_qdrant.features.cells import Codes, joint_codes, steps
from roi_qdrant.models import Array

_QUARTERS = steps(64, 128, 192)
# Hue is a circle: a turn of half a bin keeps the reds on either side of zero together.
_HUES_16 = ((np.arange(256) + 8) % 256 // 16).astype(np.uint8)
_INTENSITY_CONTRASTS = steps(-31, -11, -3, 4, 12, 32, zero=128)
_COLOR_CONTRASTS = steps(-6, -1, 2, 7, zero=128)
_SURROUND = (11, 11)
_TONES = steps(6, 12, 20, 32, 48, 64, 84, 104, 128, 152, 176, 200, 224, 240, 250)
_RANGES = steps(2, 5, 10, 20, 36, 60, 100)
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def hsv_codes(hsv: Array) -> Codes:
    """16 hues by 4 saturations by 4 values. `hsv` comes from `readable.to_hsv`."""
    hue, saturation, value = cv2.split(hsv)
    return joint_codes((hue, _HUES_16), (saturation, _QUARTERS), (value, _QUARTERS))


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
