"""A picture as verification sees it, whether it comes from pixels or from a stored image's blobs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roi_qdrant.models import Array, Box, Picture
from roi_qdrant.profiles.keypoints.codec import KEYPOINTS, THUMBNAIL, unpack_keypoints, unpack_thumbnail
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
    negative: View | None = None  # of a mark, which is printed light on dark as often as dark on light

    @classmethod
    def of_picture(cls, picture: Picture, box: Box | None = None) -> View:
        """What is boxed, or stands on a plain backdrop, may be a mark."""
        whole = (0, 0, *picture.size)
        box = box or whole
        pixels = np.ascontiguousarray(picture.crop(box))
        keypoints, negated = query_keypoints(pixels)
        sight = Sight(pixels, keypoints.size)
        if box == whole and sight.subject is None:
            return cls(keypoints, sight, box)
        return cls(keypoints, sight, box, cls(negated, Sight(~pixels, negated.size), box))

    @classmethod
    def of_blobs(cls, blobs: Mapping[str, bytes], size: tuple[int, int]) -> View:
        found = unpack_keypoints(blobs[KEYPOINTS])
        return cls(found, Sight(unpack_thumbnail(blobs[THUMBNAIL]), found.size), (0, 0, *size))

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.keypoints)

    @cached_property
    def to_full_size(self) -> Array:
        """The matrix from the keypoints' frame to the full-size image."""
        return np.array([[1, 0, self.box[0]], [0, 1, self.box[1]], [0, 0, 1]]) @ scaling(
            self.keypoints.size, self.box[2:]
        )

    def full_size_points(self, points: Array) -> Array:
        """(N, 2) for complex points of the frame, where the image's top left corner is (0, 0)."""
        points = moved(self.to_full_size, points) + (0.5 + 0.5j)
        return np.stack([points.real, points.imag], 1)
