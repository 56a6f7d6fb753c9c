"""Recognise copies of one picture (resized, re-encoded, turned, mirrored) from 8×8 colour thumbnails."""

from collections.abc import Sequence

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.packing import THUMBNAIL_SIDE

_CELLS = np.arange(THUMBNAIL_SIDE**2).reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE)
_FLIPS = [_CELLS, _CELLS[::-1], _CELLS[:, ::-1], _CELLS[::-1, ::-1]]
_ORIENTATIONS = np.array([[flip.ravel() for flip in _FLIPS], [flip.T.ravel() for flip in _FLIPS]])
"""(2, 4, cells): the turns and flips that keep width and height, and those that swap them."""
_SHAPE_SLACK, _COLOR_SLACK, _MOST_SLACK = 0.03, 3, 16
_CORNER = 16  # in grey levels: a block of 2×2 cells this far from any even slope shows a shape
_FEWEST_CORNERS, _USUAL_CORNERS = 10, 27
_EDGE_SLACK = 0.05  # resampling moves this share of the contrast around a cell into it


class Copies:
    """Which of N images are copies of each other. A crop or a colour variant is not a copy."""

    def __init__(self, thumbnails: Array, sizes: Array, hashes: Sequence[str]) -> None:
        self._cells = thumbnails.reshape(len(thumbnails), -1, 3)
        self._colors = self._cells.mean(axis=1)
        self._shapes = np.log(sizes[:, 0] / sizes[:, 1])
        self._hashes = np.array(hashes)

    def of(self, image: int, others: Array) -> Array:
        """(len(others),) True for each that is a copy of `image`, or is `image`."""
        copies = self._hashes[others] == self._hashes[image]
        alike = np.abs(self._colors[others] - self._colors[image]).max(axis=1) <= _COLOR_SLACK
        places = np.flatnonzero(alike & ~copies)
        if len(places) and (slack := _slack(self._cells[image])) is not None:
            for orientations, sign in zip(_ORIENTATIONS, (1, -1), strict=True):
                fit = places[np.abs(sign * self._shapes[others[places]] - self._shapes[image]) < _SHAPE_SLACK]
                cells = self._cells[others[fit]][:, orientations].astype(np.int16)
                copies[fit] |= (np.abs(cells - self._cells[image]) <= slack).all(axis=(2, 3)).any(axis=1)
        return copies


def _slack(cells: Array) -> Array | None:
    """(cells, 1): how far each cell of a copy may be from these. The more they show, the further.

    None if they show too little to tell: two pages of text differ no more than two encodings of one page do.
    """
    pixels = cells.reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3).astype(np.float32)
    corners = (np.abs(np.diff(np.diff(pixels, axis=0), axis=1)).max(axis=2) > _CORNER).sum()
    if corners < _FEWEST_CORNERS:
        return None
    contrast = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(axis=2)
    slack = 2 + (corners / _USUAL_CORNERS) ** 2 * (1 + _EDGE_SLACK * contrast)
    return np.minimum(slack, _MOST_SLACK).reshape(-1, 1)
