"""Whether one file is an edit of another: retouched, recoloured, turned, mirrored or cropped."""

import cv2
import numpy as np

from roi_qdrant.errors import ImageError
from roi_qdrant.images.decode import decode
from roi_qdrant.models import Array

_SIDE, _GLANCE_SIDE = 320, 24
_LEAST_CORRELATION = 0.9
_LEAST_POINTS = 15


def is_edit(path: str, original: str) -> bool:
    try:
        edit, before = _grey(path), _grey(original)
    except ImageError:
        return False
    return any(
        _correlates(side, before) or _shares_points(side, before) for side in (edit, cv2.flip(edit, 1))
    )


def _grey(path: str) -> Array:
    grey = cv2.cvtColor(decode(path, _SIDE).pixels, cv2.COLOR_RGB2GRAY)
    scale = _SIDE / np.sqrt(grey.size)
    size = [max(round(side * scale), 2) for side in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _correlates(edit: Array, before: Array) -> bool:
    """For smooth pictures, which have no corners to match."""
    small, other = (
        cv2.resize(one, (_GLANCE_SIDE,) * 2, interpolation=cv2.INTER_AREA) for one in (edit, before)
    )
    fits = (
        cv2.matchTemplate(np.rot90(small, turns).copy(), other, cv2.TM_CCOEFF_NORMED) for turns in range(4)
    )
    return bool(small.std() and other.std()) and any(fit.item() > _LEAST_CORRELATION for fit in fits)


def _shares_points(edit: Array, before: Array) -> bool:
    finder = cv2.SIFT.create(600, contrastThreshold=0.01)
    (points, codes), (other_points, other_codes) = (
        finder.detectAndCompute(one, None) for one in (edit, before)
    )
    if min(len(points), len(other_points)) < _LEAST_POINTS:
        return False
    matches = cv2.BFMatcher(crossCheck=True).match(codes, other_codes)
    pairs = np.unique([(*points[one.queryIdx].pt, *other_points[one.trainIdx].pt) for one in matches], axis=0)
    if len(pairs) < _LEAST_POINTS:
        return False
    fit, agreeing = cv2.estimateAffinePartial2D(pairs[:, :2].copy(), pairs[:, 2:].copy())
    return fit is not None and int(agreeing.sum()) >= _LEAST_POINTS
