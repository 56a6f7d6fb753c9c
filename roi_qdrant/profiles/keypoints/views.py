"""A picture as verification sees it, whether it comes from pixels or from a stored image's blobs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from roi_qdrant.models import Array, Box, Picture
from roi_qdrant.profiles.keypoints.codec import unpack_keypoints, unpack_thumbnail
from roi_qdrant.profiles.keypoints.extraction import Keypoints, query_keypoints
from roi_qdrant.profiles.keypoints.geometry import moved, scaling
from roi_qdrant.profiles.keypoints.matching import Matcher
from roi_qdrant.profiles.keypoints.overlay import Sight


@dataclass(frozen=True, eq=False)
class View:
    """The keypoints and the pixels under `box`, which is in the pixels of the full-size image."""

    keypoints: Keypoints
    sight: Sight
    box: Box

    @classmethod
    def of_picture(cls, picture: Picture, box: Box | None = None) -> View:
        box = box or (0, 0, *picture.size)
        pixels = np.ascontiguousarray(picture.crop(box))
        keypoints = query_keypoints(pixels)
        return cls(keypoints, Sight(pixels, keypoints.size), box)

    @classmethod
    def of_blobs(cls, keypoints: bytes, thumbnail: bytes, size: tuple[int, int]) -> View:
        found = unpack_keypoints(keypoints)
        return cls(found, Sight(unpack_thumbnail(thumbnail), found.size), (0, 0, *size))

    def within(self, box: Box) -> View:
        """The part of a whole image's view that lies under a box."""
        pixels, (_, _, width, height) = self.sight.pixels, self.box
        across, down = self.keypoints.size[0] / width, self.keypoints.size[1] / height
        size = max(round(box[2] * across), 1), max(round(box[3] * down), 1)
        places = self.keypoints.places - np.complex64(complex(box[0] * across, box[1] * down))
        inside = (places.real >= 0) & (places.real < size[0]) & (places.imag >= 0) & (places.imag < size[1])
        # A thumbnail's pixels are too coarse to cut along.
        shape = max(round(box[2] * pixels.shape[1] / width), 1), max(round(box[3] * pixels.shape[0] / height), 1)
        cutting = scaling(box[2:], shape) @ _shift(-box[0], -box[1]) @ self.to_full_size
        cut = self.sight.seen(cutting, shape, self.sight.sharpness)
        return View(replace(self.keypoints, size=size, places=places)[inside], Sight(cut, size), box)

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.keypoints)

    @cached_property
    def to_full_size(self) -> Array:
        """The matrix from the keypoints' frame to the full-size image."""
        return _shift(*self.box[:2]) @ scaling(self.keypoints.size, self.box[2:])

    def full_size_points(self, points: Array) -> Array:
        """(N, 2) for complex points of the frame, where the image's top left corner is (0, 0)."""
        points = moved(self.to_full_size, points) + (0.5 + 0.5j)
        return np.stack([points.real, points.imag], 1)


def _shift(x: float, y: float) -> Array:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)
