"""The first look for copies (resized, re-encoded, turned, mirrored), by 8×8 colour thumbnails."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.packing import THUMBNAIL_SIDE

_CELLS = np.arange(THUMBNAIL_SIDE**2).reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE)
_FLIPPED_AXES = [(), (0,), (1,), (0, 1)]
_SHAPE_SLACK, _COLOR_SLACK, _MOST_SLACK = 0.03, 3, 16
_CORNER = 16  # in grey levels: a block of 2×2 cells this far from any even slope shows a shape
_FEWEST_CORNERS, _USUAL_CORNERS = 10, 27
_EDGE_SLACK = 0.05  # resampling moves this share of the contrast around a cell into it
_MEAN_SLACK, _UNFIT = 3, 256

_DEPTHS = np.abs(np.indices(_CELLS.shape) - (THUMBNAIL_SIDE - 1) / 2).max(axis=0).ravel()
_RINGS = np.array([(depth == _DEPTHS) / (depth == _DEPTHS).sum() for depth in np.unique(_DEPTHS)], np.float32)
"""(rings, cells): the means of concentric rings of cells, which no turn or mirror changes."""
_RING_SLACK, _MOST_NEIGHBOURS = 10.0, 1000
_EXACT_TREE = 4  # FLANN's single k-d tree


def oriented(pixels: Array, orientation: int) -> Array:
    """Orientation 0 leaves them as they are; from 4 to 7, width and height are swapped."""
    flipped = np.flip(pixels, _FLIPPED_AXES[orientation % 4])
    return flipped.swapaxes(0, 1) if orientation >= 4 else flipped


_ORIENTATIONS = np.array([oriented(_CELLS, orientation).ravel() for orientation in range(8)])


class Glance(NamedTuple):
    orientation: int  # in which the other is most like the image
    is_sure: bool  # whether the thumbnails show enough, and agree closely enough, to go by alone


class Thumbnails:
    def __init__(self, thumbnails: Array, sizes: Array) -> None:
        self._cells = thumbnails.reshape(len(thumbnails), THUMBNAIL_SIDE**2, 3)
        self._colors = self._cells.mean(axis=1, dtype=np.float32)
        self._shapes = np.log(sizes[:, 0] / sizes[:, 1])

    def glance(self, image: int, others: Array) -> dict[int, Glance]:
        """At those that have this image's shape and mean colour, the most alike first."""
        others = others[np.abs(self._colors[others] - self._colors[image]).max(axis=1) <= _COLOR_SLACK]
        if not len(others):
            return {}
        differences, slack = self._differences(image, others), _slack(self._cells[image])
        errors = differences.mean(axis=(2, 3))
        sure = (differences - (-1 if slack is None else slack)).max(axis=(2, 3)).min(axis=1) <= 0
        return {
            int(others[one]): Glance(int(errors[one].argmin()), bool(sure[one]))
            for one in np.argsort(errors.min(axis=1), kind="stable")
            if sure[one] or errors[one].min() <= _MEAN_SLACK
        }

    def alike(self, image: int) -> list[int]:
        """The others that pass a glance, found without a look at every image."""
        count, found, _ = self._tree.radiusSearch(self._rings[image, None], _RING_SLACK**2, _MOST_NEIGHBOURS)
        near = found[0, :count]
        return [*self.glance(image, near[near != image])] if count > 1 else []

    @cached_property
    def _rings(self) -> Array:
        return np.einsum("rc,nck->nrk", _RINGS, self._cells, dtype=np.float32).reshape(len(self._cells), -1)

    @cached_property
    def _tree(self) -> cv2.flann.Index:
        return cv2.flann.Index(self._rings, {"algorithm": _EXACT_TREE})

    def _differences(self, image: int, others: Array) -> Array:
        """(len(others), orientations, cells, 3)"""
        shapes = np.outer(self._shapes[others], np.repeat([1, -1], 4))
        differences = np.abs(self._cells[others][:, _ORIENTATIONS].astype(np.int16) - self._cells[image])
        differences[np.abs(shapes - self._shapes[image]) >= _SHAPE_SLACK] = _UNFIT
        return differences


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
