"""Drawn photos with enough corners and blobs for keypoints, and edits whose geometry is known."""

import string
from functools import cache

import cv2
import numpy as np

from tests.photos import scene

SIZE = (320, 240)


@cache
def busy(seed, size=SIZE):
    rng, pixels = np.random.default_rng(seed), scene(seed, size)
    for _ in range(size[0] * size[1] // 450):
        shape = rng.uniform(0, size) + rng.normal(0, rng.uniform(3, 12), (4, 2))
        cv2.fillPoly(pixels, [shape.astype(np.int32)], rng.integers(0, 256, 3).tolist(), cv2.LINE_AA)
    pixels = cv2.GaussianBlur(pixels, (0, 0), 0.7)
    pixels.flags.writeable = False
    return pixels


def lettered(pixels, seed, rows, scale=1.0, color=(255, 255, 255), thickness=3):
    rng, pixels = np.random.default_rng(seed), pixels.copy()
    for y in rows:
        text = "".join(rng.choice(list(string.ascii_lowercase + "    "), 60))
        cv2.putText(pixels, text, (8, y), cv2.FONT_HERSHEY_SIMPLEX, scale, color, thickness, cv2.LINE_AA)
    return pixels


def corners(size=SIZE):
    return np.float32([[0, 0], [size[0], 0], size, [0, size[1]]])


def placed(pixels, outline, background):
    """The pixels warped onto a copy of the background, with their corners at `outline`."""
    matrix = cv2.getPerspectiveTransform(corners(pixels.shape[1::-1]) - 0.5, np.float32(outline) - 0.5)
    canvas = background.copy()
    return cv2.warpPerspective(pixels, matrix, canvas.shape[1::-1], canvas, borderMode=cv2.BORDER_TRANSPARENT)
