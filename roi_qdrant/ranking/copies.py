"""Recognise copies of one photo (resized, re-compressed, converted) from 8×8 colour thumbnails."""

import numpy as np

from roi_qdrant.models import Array

THUMBNAIL_SIDE = 8
THUMBNAIL_BYTES = THUMBNAIL_SIDE * THUMBNAIL_SIDE * 3


def copies_of(image: int, thumbnails: Array, sizes: Array) -> Array:
    """(N,) True where an image is a copy of `image`. A crop or a colour variant is not."""
    pixels = thumbnails[image].astype(np.int16)
    difference = np.abs(thumbnails - pixels)
    # Plain pictures such as scanned pages all have like thumbnails, so they must agree more closely.
    contrast = pixels.reshape(-1, 3).std(axis=0).mean()
    shapes = np.log(sizes[:, 0] / sizes[:, 1])
    return (
        (difference.max(axis=1) <= min(16, 2 + contrast / 2))
        & (difference.mean(axis=1) <= min(3, 0.3 + contrast / 12))
        & (np.abs(shapes - shapes[image]) < 0.03)
    )
