"""Paper A's descriptor: 16 numbers for a region (Wang, Yang and Hu 2006, section 3)."""

import numpy as np

from roi_qdrant.features.color_moments import color_moments
from roi_qdrant.features.wavelet import wavelet_energy
from roi_qdrant.models import Array

COLOR, TEXTURE, POSITION = slice(0, 6), slice(6, 14), slice(14, 16)


def describe_regions(hsv: Array, boxes: Array, positions: Array, wavelet: str) -> Array:
    """(R, 16) in [0, 1]: colour, texture and position, for (R, 4) boxes in the pixels of `hsv`."""
    textures = [wavelet_energy(hsv[y : y + h, x : x + w, 2], wavelet) for x, y, w, h in boxes.tolist()]
    return np.hstack([color_moments(hsv, boxes), textures, positions])


def centroids(boxes: Array, size: tuple[int, int]) -> Array:
    """(R, 2): each box's centre over the image's width and height."""
    return ((boxes[:, :2] + boxes[:, 2:] / 2) / size).astype(np.float32)
