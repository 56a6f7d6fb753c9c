"""Itti's saliency map, from the attention model's feature maps (Huang and Jin 2011, equations 6 to 9)."""

from collections.abc import Mapping

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.paper.texture import ANGLES

_FLAT = 0.01  # a smaller range is rounding noise, which must not be stretched into peaks
_LEAST_PEAK = 0.1


def itti_saliency(maps: Mapping[str, Array], size: tuple[int, int]) -> Array:
    """A map in [0, 1] of `size` (width, height), from the named maps of `attention_maps`."""

    def summed(*prefixes: str) -> Array:
        chosen = (plane for name, plane in maps.items() if name.startswith(prefixes))
        return np.sum([promote_peaks(_resized(plane, size)) for plane in chosen], axis=0)

    intensity = summed("intensity")
    color = summed("red-green", "blue-yellow")
    orientation = np.sum([promote_peaks(summed(f"orientation {angle}°")) for angle in ANGLES], axis=0)
    return _stretched((promote_peaks(intensity) + promote_peaks(color) + promote_peaks(orientation)) / 3, 0)


def promote_peaks(plane: Array) -> Array:
    """Itti's N: stretch to [0, 1], then scale by (1 − m)², where m is the mean of the lesser local maxima.

    A map with one strong peak keeps its height, and a map with many like peaks fades.
    """
    plane = _stretched(plane, _FLAT)
    peaks = plane[
        (plane == cv2.dilate(plane, np.ones((3, 3), np.uint8))) & (plane > _LEAST_PEAK) & (plane < 1)
    ]
    return plane * (1 - peaks.mean()) ** 2 if len(peaks) else plane


def _stretched(plane: Array, flat: float) -> Array:
    span = np.ptp(plane)
    return (plane - plane.min()) / span if span > flat else np.zeros_like(plane)


def _resized(plane: Array, size: tuple[int, int]) -> Array:
    return cv2.resize(
        plane, size, interpolation=cv2.INTER_AREA if plane.shape[1] > size[0] else cv2.INTER_LINEAR
    )
