"""Finding keypoints: blobs at their own scale, spread over the picture.

The detector is the determinant of the Hessian in a Gaussian scale space (Lindeberg, 1998).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from roi_qdrant.models import Array

STEPS = 3  # levels in an octave; with fewer, peaks fall between them
FIRST_BLUR = 1.05  # fine enough for small print without doubling the picture, as SIFT does
CAMERA_BLUR = 0.5  # what a sharp picture has already
SMALLEST_LEVEL = 12  # pixels; a smaller level is all border
LEAST_CONTRAST = 0.8  # in grey levels; below it a peak is noise or a JPEG block
PER_CELL = 6  # keypoints, so that a cell has a choice and a caption fills few cells
DIFFERENCE_BLUR = 0.15  # the variance that a finite difference adds
SCALE_POWER = 0.4  # coarse peaks are preferred, since they survive shrinking
MERIT_POWER = 0.6  # under 1, so that a faint cell's best can beat a bold cell's tenth

_ALONG = np.array([[1, -2, 1]], np.float32)
_ACROSS = np.array([[1, 0, -1], [0, 0, 0], [-1, 0, 1]], np.float32) / 4


@dataclass(frozen=True)
class Peaks:
    """N scale-space peaks. Places and scales are in the picture's pixels; a pixel's centre is whole."""

    places: Array  # (N,) complex64, x + iy
    scales: Array  # (N,) the Gaussian's deviation
    levels: Array  # (N,) the level that each was found on
    contrasts: Array  # (N,)
    stretches: Array  # (N,) complex: a round patch's point z lies at z + stretch * conj(z)

    def __getitem__(self, rows: Array) -> Peaks:
        return Peaks(*(column[rows] for column in vars(self).values()))


def blur_of(level: int) -> float:
    """A level's blur, in its own pixels."""
    return FIRST_BLUR * 2 ** (level / STEPS) / stride_of(level)


def stride_of(level: int) -> int:
    """The picture's pixels in one of a level's, along a side."""
    return 1 << max((level - 1) // STEPS, 0)


def scale_space(grey: Array) -> list[Array]:
    """Ever more blurred float32 copies, halved in size once an octave."""
    levels = [_blurred(grey.astype(np.float32), CAMERA_BLUR, FIRST_BLUR)]
    while min(levels[-1].shape) >= SMALLEST_LEVEL:
        level, last = len(levels), levels[-1]
        step = stride_of(level) // stride_of(level - 1)
        last = np.ascontiguousarray(last[::step, ::step])
        levels.append(_blurred(last, blur_of(level - 1) / step, blur_of(level)))
    return levels


def _blurred(image: Array, has: float, wanted: float) -> Array:
    more = (wanted**2 - has**2) ** 0.5
    width = 2 * int(2.5 * more + 0.5) + 1
    return cv2.GaussianBlur(image, (width, width), more)


def find_peaks(levels: list[Array]) -> Peaks:
    """Every place where the response is highest among its neighbours in space and in scale."""
    responses = [_response(image, blur_of(level)) for level, image in enumerate(levels)]
    highest = [cv2.dilate(response, np.ones((3, 3), np.uint8)) for response in responses]
    found = [np.empty((10, 0), np.float32)]
    for level in range(1, len(levels) - 1):
        response, stride = responses[level], stride_of(level)
        peaked = (response >= highest[level]) & (response > LEAST_CONTRAST**2)
        peaked[:2] = peaked[-2:] = peaked[:, :2] = peaked[:, -2:] = False
        at, width = np.flatnonzero(peaked), response.shape[1]
        y, x = np.divmod(at, width)
        around = response.ravel()[at + np.array([[0], [-1], [1], [-width], [width]])]
        below, above = (
            highest[other][y * stride // stride_of(other), x * stride // stride_of(other)]
            for other in (level - 1, level + 1)
        )
        found.append(np.vstack([x, y, np.full(len(at), level), around, below, above], dtype=np.float32))
    table = np.hstack(found)
    table = table[:, (table[3] > table[9]) & (table[3] >= table[8])]
    x, y, found_on, peak, left, right, up, down, below, above = table
    strides = np.array([stride_of(level) for level in range(len(levels))], np.float32)[found_on.astype(int)]
    places = (x + _vertex(left, peak, right) + 1j * (y + _vertex(up, peak, down))) * strides
    scales = FIRST_BLUR * 2 ** ((found_on + _vertex(below, peak, above)) / STEPS)
    return Peaks(places, scales, found_on.astype(int), np.sqrt(peak), np.zeros_like(places))


def _response(image: Array, blur: float) -> Array:
    """The Hessian's determinant, normalised so that it does not depend on scale."""
    norm = np.float32(blur**2 + DIFFERENCE_BLUR)
    response: Array = cv2.filter2D(image, -1, _ALONG * norm)
    response *= cv2.filter2D(image, -1, _ALONG.T * norm)
    across: Array = cv2.filter2D(image, -1, _ACROSS * norm)
    across *= across
    return cv2.subtract(response, across, response)


def _vertex(before: Array, peak: Array, after: Array) -> Array:
    """Where the parabola through three samples peaks, from -0.5 to 0.5."""
    return (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6)


def spread(peaks: Peaks, area: float, count: int) -> Peaks:
    """The best `count`, best first. Crowded places yield to empty ones, or a caption would take them all."""
    side = (PER_CELL * area / count) ** 0.5
    cells = (peaks.places.real // side).astype(int) << 16 | (peaks.places.imag // side).astype(int)
    merit = peaks.contrasts * peaks.scales**SCALE_POWER
    order = np.lexsort((-merit, cells))
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return peaks[order[np.argsort((1.5 + ranks) / merit[order] ** MERIT_POWER, kind="stable")[:count]]]
