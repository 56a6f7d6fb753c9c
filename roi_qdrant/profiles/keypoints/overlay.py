"""Laying two aligned pictures over each other."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from roi_qdrant.models import Array
from roi_qdrant.profiles.keypoints.extraction import resized
from roi_qdrant.profiles.keypoints.geometry import moved, overlap, scaling, zoom_at

MOST_PIXELS = 128 * 128  # all that a usual thumbnail holds
LEAST_PIXELS = 60  # fewer agree by chance
BACKDROP_SHARE = 0.6  # of the rim; the subject may touch the rest
BACKDROP_EVENNESS, SUBJECT_CONTRAST = 4, 16  # grey levels: above JPEG's noise, and above a soft shadow


class Sight:
    """A picture's RGB pixels, to be seen at any scale. `size` is that of its keypoints' frame."""

    def __init__(self, pixels: Array, size: tuple[int, int]) -> None:
        self.pixels, self.size = pixels, size
        self._halvings = [pixels]

    @property
    def sharpness(self) -> float:
        """Its pixels to one of the frame's."""
        return (self.pixels.shape[0] * self.pixels.shape[1] / self.size[0] / self.size[1]) ** 0.5

    def seen(self, matrix: Array, shape: tuple[int, int], zoom: float) -> Array:
        """The pixels through a matrix from the frame, which scales by about `zoom`."""
        level = max(int(np.log2(self.sharpness / zoom) + 0.4), 0)
        while len(self._halvings) <= level:
            height, width = self._halvings[-1].shape[:2]
            self._halvings.append(resized(self._halvings[-1], ((width + 1) // 2, (height + 1) // 2)))
        pixels = self._halvings[level]
        matrix = matrix @ scaling(pixels.shape[1::-1], self.size)
        return cv2.warpPerspective(pixels, matrix, shape, borderMode=cv2.BORDER_REPLICATE)

    @cached_property
    def subject(self) -> Array | None:
        """The complex corners of what stands on a plain backdrop, or None if there is no backdrop."""
        pixels = self.pixels
        rim = np.vstack([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        color = np.sort(rim, 0)[len(rim) // 2].astype(float)
        if (np.abs(rim - color).max(1) <= BACKDROP_EVENNESS).mean() < BACKDROP_SHARE:
            return None
        backdrop = cv2.inRange(pixels, color - SUBJECT_CONTRAST, color + SUBJECT_CONTRAST)
        points = cv2.findNonZero(cv2.medianBlur(cv2.bitwise_not(backdrop), 3))
        if points is None:
            return None
        hull = cv2.convexHull(points).reshape(-1, 2) @ [1, 1j]
        return moved(scaling(pixels.shape[1::-1], self.size), hull)


@dataclass(frozen=True, eq=False)
class Overlay:
    """What both pictures show, in one small frame."""

    ours: Array  # (H, W, 3) uint8
    theirs: Array
    shared: Array  # (H, W) bool
    framing: Array  # (3, 3) from the hit's frame to this one


def overlay(query: Sight, hit: Sight, matrix: Array) -> Overlay | None:
    """Both pictures at the sharpness of the blunter one. None if they share too little to compare."""
    polygon = overlap(matrix, query.size, hit.size)
    if len(polygon) < 3:
        return None
    subjects = [moved(matrix, query.subject)] if query.subject is not None else []
    subjects += [hit.subject] if hit.subject is not None else []
    # A cut-out's backdrop says nothing about a scene, but two backdrops must hold the same things.
    subject = np.concatenate(subjects) if subjects else polygon
    low, high = np.array([-1e9, -1e9]), np.array([1e9, 1e9])
    for points in (polygon, subject):
        low = np.maximum(low, [points.real.min(), points.imag.min()])
        high = np.minimum(high, [points.real.max(), points.imag.max()])
    if (high - low).min() < 1:
        return None
    zoom = zoom_at(matrix, moved(np.linalg.inv(matrix), polygon).mean())
    scale = min(hit.sharpness, query.sharpness / max(zoom, 1e-6), (MOST_PIXELS / (high - low).prod()) ** 0.5)
    width, height = np.ceil((high - low) * scale).astype(int).tolist()
    framing = np.array([[scale, 0, -low[0] * scale - 0.5], [0, scale, -low[1] * scale - 0.5], [0, 0, 1]])
    shared = _filled(moved(framing, polygon), width, height) & _filled(moved(framing, subject), width, height)
    if shared.sum() < LEAST_PIXELS:
        return None
    ours = query.seen(framing @ matrix, (width, height), scale * zoom)
    return Overlay(ours, hit.seen(framing, (width, height), scale), shared, framing)


def _filled(points: Array, width: int, height: int) -> Array:
    mask = np.zeros((height, width), np.uint8)
    points = np.stack([points.real, points.imag], 1).clip(-1e4, 1e4).round().astype(np.int32)
    return cv2.fillConvexPoly(mask, cv2.convexHull(points), 1) > 0
