"""Aligning pictures by their pixels, for smooth ones that have too few keypoints."""

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints.extraction import resized
from roi_qdrant.profiles.keypoints.geometry import scaling
from roi_qdrant.profiles.keypoints.overlay import Overlay, Sight

SHARES = 0.87 ** np.arange(14)
"""The sizes at which the inner picture is tried, as shares of the largest at which it fits."""
TEMPLATE_SIDE = 14  # pixels; coarse enough to forgive the step between two sizes
LEAST_SIDE = 6  # a narrower template fits anywhere
LEAST_CORRELATION = 0.75  # a true place gives more, so less is not worth comparing
POLISHING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 1e-3)  # a true match settles in a few steps


def slide(inner: Sight, outer: Sight) -> Array | None:
    """The matrix that lays `inner`, upright or mirrored, where it best fits inside `outer`, if anywhere."""
    small, large = _grey(inner.pixels), _grey(outer.pixels)
    small = resized(small, _sized(inner.size, min(4 * TEMPLATE_SIDE / _side(inner.size), inner.sharpness)))
    fit = min(outer.size[0] / inner.size[0], outer.size[1] / inner.size[1])
    best, found = LEAST_CORRELATION, None
    for zoom in fit * SHARES:
        scale = min(TEMPLATE_SIDE / (zoom * _side(inner.size)), outer.sharpness)
        size, frame = _sized(inner.size, zoom * scale), _sized(outer.size, scale)
        if min(size) < LEAST_SIDE or size[0] > frame[0] or size[1] > frame[1]:
            continue
        template, scene = resized(small, size), resized(large, frame)
        for mirrored, tried in enumerate((template, cv2.flip(template, 1))):
            _, peak, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(scene, tried, cv2.TM_CCOEFF_NORMED))
            if peak > best:
                placing = np.array(
                    [[1 - 2 * mirrored, 0, x + mirrored * (size[0] - 1)], [0, 1, y], [0, 0, 1]]
                )
                best, found = peak, scaling(frame, outer.size) @ placing @ scaling(inner.size, size)
    return found


def polished(matrix: Array, overlay: Overlay) -> Array | None:
    """The matrix of an overlay, corrected so that the pixels line up best. None if they will not."""
    ours, theirs = (_grey(pixels).astype(np.float32) for pixels in (overlay.ours, overlay.theirs))
    start = np.eye(2, 3, dtype=np.float32)
    try:
        _, shift = cv2.findTransformECC(
            theirs, ours, start, cv2.MOTION_AFFINE, POLISHING, overlay.shared.view(np.uint8), 3
        )
    except cv2.error:  # OpenCV's way to say that it diverged
        return None
    if np.abs(shift[:, :2] - np.eye(2)).max() > 0.25:
        return None
    return np.linalg.inv(np.vstack([shift, [0, 0, 1]]) @ overlay.framing) @ overlay.framing @ matrix


def _grey(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _side(size: tuple[int, int]) -> float:
    return (size[0] * size[1]) ** 0.5


def _sized(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
