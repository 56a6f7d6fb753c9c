"""With the part `keypoints`: copies that were cropped, framed or edited."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints import Match, View, verify
from roi_qdrant.profiles.keypoints.codec import KEYPOINTS, places_of, records_of
from roi_qdrant.profiles.keypoints.vocabulary import WORDS, words_of
from roi_qdrant.search.copies.thumbnails import oriented
from roi_qdrant.store.schema import Blobs

LEAST_SHARED_WORDS = 6
_LEAST_SHARE = 0.2  # a smaller part of a picture is a detail of it, or one photo of a collage
_ROUGH_SLACK, _SLACK = 0.03, 0.006  # of a side
_PAGE, _FRAME = 0.33, 0.7  # the share of one flat tone in a page of text, and in a plain border
_TONE = 9  # grey levels
_LEAST_PATCH, _ONE_SIDED = 0.005, 0.7
_CORNERS = np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]], float)


class Overlap(NamedTuple):
    """Of two that show one picture."""

    orientation: int | None  # that of the second, if they have the same frame
    is_overlaid: bool  # whether one has a patch, such as a caption or a sticker, that the other lacks
    is_frame: bool  # whether the first adds to the other only a plain border


def overlaps(
    best: Blobs, others: Mapping[int, Blobs], sizes: Array, image: int
) -> Iterator[tuple[int, Overlap]]:
    """`best` is the blobs of `image`, and `sizes` has a row for each image."""
    ours, view = _Words(best[KEYPOINTS]), None
    for other, blobs in others.items():
        rough = ours.fitted_to(blobs[KEYPOINTS])
        if rough is None or not _is_nested(rough, _ROUGH_SLACK):
            continue
        view = view or View.of_blobs(best, tuple(sizes[image].tolist()))
        match = verify(view, View.of_blobs(blobs, tuple(sizes[other].tolist())))
        if not (match and match.same_picture):
            continue
        corners = (match.outline / sizes[other]).astype(np.float32)
        matrix = cv2.getPerspectiveTransform(_CORNERS.astype(np.float32), corners)
        # Between two pages, the least difference may be the point.
        is_page = min(_flat_share(one.sight.pixels) for one in (match.query, match.hit)) > _PAGE
        if _is_nested(matrix, _SLACK) and not is_page:
            is_overlaid = match.comparison.changed > _LEAST_PATCH and match.comparison.one_sided > _ONE_SIDED
            yield other, Overlap(_orientation(corners), is_overlaid, _is_frame(match, matrix))


class _Words:
    """Keypoints of the very same word are few, but for a copy enough to say cheaply where it lies."""

    def __init__(self, blob: bytes) -> None:
        records = records_of(blob)
        self._places = places_of(records)
        self._rows = np.full(WORDS, -1, np.int16)
        self._rows[words_of(records["code"])] = np.arange(len(records))

    def fitted_to(self, blob: bytes) -> Array | None:
        """(3, 3) between the two pictures, each with sides of 1."""
        records = records_of(blob)
        rows = self._rows[words_of(records["code"])]
        if len(shared := np.flatnonzero(rows >= 0)) < LEAST_SHARED_WORDS:
            return None
        here, there = self._places[rows[shared]], places_of(records[shared])
        fit, agreeing = cv2.estimateAffine2D(here, there, ransacReprojThreshold=0.015, maxIters=100)
        return None if fit is None or agreeing.sum() < LEAST_SHARED_WORDS else np.vstack([fit, [0, 0, 1]])


def _is_nested(matrix: Array, slack: float) -> bool:
    """Whether one lies within the other, or turns about its centre. A camera that moves gives neither."""
    if not _LEAST_SHARE <= abs(cv2.determinant(matrix)) <= 1 / _LEAST_SHARE:
        return False
    there, back = (cv2.perspectiveTransform(_CORNERS, one) - 0.5 for one in (matrix, cv2.invert(matrix)[1]))
    overhang = min(cv2.norm(there, cv2.NORM_INF), cv2.norm(back, cv2.NORM_INF)) - 0.5
    return min(overhang, max(map(abs, cv2.mean(there)))) < slack


def _orientation(corners: Array) -> int | None:
    """`corners` is (4, 2): where the first picture's lie in the second, whose sides are 1."""
    grid = _CORNERS[0][[0, 1, 3, 2]].reshape(2, 2, 2)
    errors = [np.abs(oriented(grid, one).reshape(4, 2)[[0, 1, 3, 2]] - corners).max() for one in range(8)]
    return int(np.argmin(errors)) if min(errors) < 2 * _SLACK else None


def _is_frame(match: Match, matrix: Array) -> bool:
    (shown, showing), pixels = match.covers, match.query.sight.pixels
    sharpness = np.prod(match.hit.box[2:]) / np.prod(match.query.box[2:]) / shown
    if shown > 0.95 or showing < 0.95 or sharpness < 0.9:
        return False
    inner = cv2.perspectiveTransform(_CORNERS, np.linalg.inv(matrix))[0] * pixels.shape[1::-1]
    border = cv2.fillConvexPoly(np.ones(pixels.shape[:2], np.uint8), inner.round().astype(np.int32), 0) > 0
    return _flat_share(pixels[border][None]) > _FRAME


def _flat_share(pixels: Array) -> float:
    grey: Array = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    tones = np.bincount(grey.ravel(), minlength=256)
    return float(np.convolve(tones, np.ones(_TONE)).max() / tones.sum())
