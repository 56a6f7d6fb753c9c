"""The second look: two files, pixel by pixel. It tells a copy from the next frame of a burst."""

import cv2
import numpy as np

from roi_qdrant.errors import ImageError
from roi_qdrant.images.decode import ImageSource, decode
from roi_qdrant.models import Array
from roi_qdrant.search.copies.thumbnails import oriented

_LONGEST_SIDE = 900  # at which one digit of a page still shows
_NOISE = 14  # grey levels that a coarse JPEG may add
_EDGE_SLACK = 0.2  # resampling moves this share of the contrast around a pixel into it
_LEAST_DETAIL = 0.01  # the share of the pixels that must stand out of the noise, or any two would agree


def files_agree(
    files: tuple[ImageSource, ImageSource], sizes: Array, orientation: int, retoned: bool = False
) -> bool | None:
    """None if either cannot be read. `sizes` is (2, 2). With `retoned`, any filter of colours is allowed."""
    # At half the smaller one's size, the ways of resizing no longer differ.
    longest = min(sizes.max(axis=1).min() / 2, _LONGEST_SIDE)
    width, height = np.maximum(sizes[0] * longest / sizes[0].max(), 1).round().astype(int).tolist()
    try:
        ours, theirs = _softened(files[0], 0, width, height), _softened(files[1], orientation, width, height)
    except ImageError:
        return None
    if retoned:
        return _agree(_toned_as(ours, theirs), _grey(theirs)) or _agree(_toned_as(theirs, ours), _grey(ours))
    return _agree(_grey(ours), _grey(theirs))


def _agree(ours: Array, theirs: Array) -> bool:
    contrast = cv2.morphologyEx(np.minimum(ours, theirs), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    is_close = (cv2.absdiff(ours, theirs) <= _NOISE + _EDGE_SLACK * contrast).all()
    return bool(is_close and (contrast > _NOISE).mean() > _LEAST_DETAIL)


def _toned_as(pixels: Array, target: Array) -> Array:
    """The target's grey, as nearly as a curve for each channel of `pixels` gives it."""
    channels = pixels.reshape(-1, 3) / np.float32(255)
    terms = np.hstack([np.ones_like(channels[:, :1]), channels, channels**2, channels**3])
    step = max(len(terms) // 4000, 1)
    curve = np.linalg.lstsq(terms[::step], _grey(target).ravel()[::step], rcond=1e-4)[0]
    return (terms @ curve).clip(0, 255).astype(np.uint8).reshape(pixels.shape[:2])


def _grey(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _softened(file: ImageSource, orientation: int, width: int, height: int) -> Array:
    pixels = oriented(decode(file, 2 * min(width, height)).pixels, orientation)
    return cv2.GaussianBlur(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), (5, 5), 1)
