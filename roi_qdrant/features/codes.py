"""Pixels as bin numbers, for histograms."""

from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.models import Array


class Codes(NamedTuple):
    """A picture with each pixel replaced by a bin number."""

    plane: Array  # (H, W) uint8, at any resolution
    bins: int


def steps(*edges: int, zero: int = 0) -> Array:
    """A table from a byte to its bin. Each edge starts a bin, and counts from the byte `zero`."""
    return np.searchsorted(edges, np.arange(256) - zero, side="right").astype(np.uint8)


def paired(first: Codes, second: Codes) -> Codes:
    """One bin for each pair of bins, of which there may be 256."""
    return Codes(first.plane * np.uint8(second.bins) + second.plane, first.bins * second.bins)


def joint_codes(*planes: tuple[Array, Array]) -> Codes:
    """Bin several planes together. Each comes with its table from a byte to a bin."""
    return reduce(paired, (Codes(cv2.LUT(plane, table), int(table.max()) + 1) for plane, table in planes))


_QUARTERS = steps(64, 128, 192)
# Hue is a circle: a turn of half a bin keeps the reds on either side of zero together.
_HUES_16 = ((np.arange(256) + 8) % 256 // 16).astype(np.uint8)


def hsv_codes(hsv: Array) -> Codes:
    """16 hues by 4 saturations by 4 values. `hsv` comes from `color_moments.to_hsv`."""
    hue, saturation, value = cv2.split(hsv)
    return joint_codes((hue, _HUES_16), (saturation, _QUARTERS), (value, _QUARTERS))
