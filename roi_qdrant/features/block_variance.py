"""How busy each small block is, by its wavelet coefficients (Wang, Yang and Hu 2006, section 2)."""

import cv2
import numpy as np

from roi_qdrant.features.wavelet import subbands
from roi_qdrant.models import Array


def block_variance(value: Array, wavelet: str = "haar", block: int = 4) -> Array:
    """The variance of a block's absolute coefficients, averaged over LH, HL and HH.

    `value` is an (H, W) plane of any numeric type, at least one block each way; `block` is even.
    Returns (H // block, W // block) float32, in the square of the plane's unit. Pixels past the
    last whole block are left out.
    """
    rows, columns = value.shape[0] // block, value.shape[1] // block
    total = np.zeros((rows, columns), np.float32)
    for band in subbands(value[: rows * block, : columns * block], wavelet)[1:]:
        mean = cv2.resize(np.abs(band, out=band), (columns, rows), interpolation=cv2.INTER_AREA)
        mean_square = cv2.resize(np.square(band, out=band), (columns, rows), interpolation=cv2.INTER_AREA)
        total += mean_square - mean * mean
    return np.maximum(total, 0) / 3
