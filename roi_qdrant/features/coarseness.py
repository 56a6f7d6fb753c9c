"""The texture coarseness map (Huang and Jin 2011, equations 10 to 13)."""

import cv2
import numpy as np

from roi_qdrant.models import Array

_WINDOWS = (1, 2, 4, 8, 16, 32)
_MARGIN = _WINDOWS[-1]


def coarseness(plane: Array) -> Array:
    """(H, W): at each pixel, the largest difference between the means of two windows on opposite sides.

    The windows are 1 to 32 pixels square, and lie left and right of the pixel, or above and below it.
    """
    height, width = plane.shape
    # With a margin, the image can be one long row in which every shift is a contiguous slice.
    padded = cv2.copyMakeBorder(plane, _MARGIN, _MARGIN + 1, _MARGIN, _MARGIN, cv2.BORDER_REFLECT_101)
    down = padded.shape[1]

    def shifted(row: Array, start: int) -> Array:
        return row[start : start + height * down].reshape(height, down)

    means: Array = padded.ravel()
    origin = _MARGIN * down + _MARGIN
    largest, difference = np.zeros((2, height, down), np.float32)
    for window in _WINDOWS:
        half = window // 2
        if half:  # `means` holds each window's mean at its top left corner: four of the last size make one
            means = means[:-half] + means[half:]
            means = means[: -half * down] + means[half * down :]
            means *= 0.25
        centred = origin - half * (down + 1)
        for offset in (max(half, 1), max(half, 1) * down):
            cv2.absdiff(shifted(means, centred + offset), shifted(means, centred - offset), dst=difference)
            np.maximum(largest, difference, out=largest)
    return np.ascontiguousarray(largest[:, :width])
