"""From pixels to keypoints, at a working size that does not depend much on the file's."""

from dataclasses import dataclass, fields

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints.detection import Peaks, find_peaks, scale_space, spread
from roi_qdrant.profiles.keypoints.patches import LENGTH, directions, gradient_vectors, negated, shaped
from roi_qdrant.profiles.keypoints.vocabulary import vocabulary

LEAST_AREA = 90_000  # a smaller picture is enlarged, which brings out its fine keypoints
MOST_AREA = 1_000_000  # bounds the time and the bytes, and keeps enough of a paste at 2%
MOST_ENLARGEMENT = 3.0  # more would only find the pixels' own corners
LONGEST_SIDE = 4096  # so that a strip's stored places are right to two pixels
USUAL_AREA, USUAL_COUNT = 500 * 375, 384  # 4.6 KB, of which a tenth of the picture still has dozens
QUERY_SURPLUS = 1.7
"""A query keeps more keypoints than a stored image, so that those of its copy are among them."""


@dataclass(frozen=True, eq=False)
class Keypoints:
    """N keypoints, the best first, in the pixels of a picture of `size`."""

    size: tuple[int, int]  # (width, height)
    places: Array  # (N,) complex64, x + iy
    frames: Array  # (N,) complex64: the scale, times the unit step in the keypoint's direction
    descriptors: Array  # (N, DIMENSIONS) float32 unit vectors

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Array | slice) -> Keypoints:
        return Keypoints(self.size, *(getattr(self, column.name)[rows] for column in fields(self)[1:]))


def resized(pixels: Array, size: tuple[int, int]) -> Array:
    """Any resize without aliasing. Halving is far quicker than OpenCV's general area filter."""
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        half = (pixels.shape[1] + 1) // 2, (pixels.shape[0] + 1) // 2
        pixels = cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR)
    if pixels.shape[1::-1] == size:
        return pixels
    enlarging = size[0] > pixels.shape[1]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC if enlarging else cv2.INTER_AREA)


def working_grey(pixels: Array, least_area: float = LEAST_AREA) -> Array:
    """RGB pixels as grey ones, enlarged if they are few and shrunk if they are many."""
    height, width = pixels.shape[:2]
    factor = (min(max(width * height, least_area), MOST_AREA) / (width * height)) ** 0.5
    factor = min(factor, MOST_ENLARGEMENT, LONGEST_SIDE / max(width, height))
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return resized(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size)


def stored_count(size: tuple[int, int]) -> int:
    """How many keypoints a picture of this working size keeps. A larger one may hold more things."""
    ratio = size[0] * size[1] / USUAL_AREA
    return round(USUAL_COUNT * max(ratio**0.9, 0.85))


def described_peaks(grey: Array, count: int, rivals: bool = False) -> tuple[Array, Array, Array]:
    """Places, frames and gradient vectors. With `rivals`, a peak that points two ways is there twice."""
    levels = scale_space(grey)
    peaks: Peaks = spread(find_peaks(levels), grey.size, count)
    if not len(peaks.places):
        return np.empty(0, np.complex64), np.empty(0, np.complex64), np.empty((0, LENGTH), np.float32)
    peaks = shaped(levels, peaks)
    both = np.stack(directions(levels, peaks)[: 1 + rivals], 1)
    rows, columns = np.nonzero(~np.isnan(both))
    peaks, angles = peaks[rows], both[rows, columns]
    pointing = np.exp(1j * angles) + peaks.stretches * np.exp(-1j * angles)
    frames = (peaks.scales * pointing / np.abs(pointing)).astype(np.complex64)
    return peaks.places.astype(np.complex64), frames, gradient_vectors(levels, peaks, angles)


def stored_keypoints(pixels: Array) -> Keypoints:
    size, places, frames, vectors = _described(pixels, 1, rivals=False)
    return Keypoints(size, places, frames, vocabulary().project(vectors))


def query_keypoints(pixels: Array) -> tuple[Keypoints, Keypoints]:
    """Those of the picture, and those of its negative."""
    size, places, frames, vectors = _described(pixels, QUERY_SURPLUS, rivals=True)
    return (
        Keypoints(size, places, frames, vocabulary().project(vectors)),
        Keypoints(size, places, -frames, vocabulary().project(negated(vectors))),
    )


def _described(pixels: Array, surplus: float, rivals: bool) -> tuple[tuple[int, int], Array, Array, Array]:
    grey = working_grey(pixels)
    size = grey.shape[1], grey.shape[0]
    return size, *described_peaks(grey, round(surplus * stored_count(size)), rivals)
