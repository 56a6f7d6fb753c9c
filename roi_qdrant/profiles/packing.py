"""All that the re-ranker needs of an image, as one blob: a header, then a row for each region."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from roi_qdrant.models import KINDS, Array, Features, FeatureStack, Picture
from roi_qdrant.profiles.base import Profile, Space

THUMBNAIL_SIDE = 8
_STORED_TYPES = {"int8": "i1", "float16": "<f2", "float32": "<f4"}


class Packer:
    def __init__(self, profile: Profile) -> None:
        self._header = np.dtype(
            [
                ("size", "<i4", (2,)),
                *_vector_fields(profile.global_space),
                ("thumbnail", "u1", (3 * THUMBNAIL_SIDE**2,)),
                ("sketch", "u1", (profile.sketch_size,)),
            ]
        )
        self._row = np.dtype(
            [
                ("kind", "<u4"),
                ("box", "<i4", (4,)),
                ("weight", "<f4"),
                ("centroid", "<f4", (2,)),
                *_vector_fields(profile.region_space),
            ]
        )

    def pack(self, features: Features, thumbnail: Array) -> bytes:
        header, rows = np.zeros(1, self._header), np.zeros(len(features.kinds), self._row)
        header["size"] = features.size
        header["thumbnail"], header["sketch"] = thumbnail, features.sketch
        rows["kind"] = [KINDS.index(kind) for kind in features.kinds]
        rows["box"], rows["weight"], rows["centroid"] = features.boxes, features.weights, features.centroids
        _put_vectors(header, features.vector[None])
        _put_vectors(rows, features.vectors)
        return header.tobytes() + rows.tobytes()

    def unpack(self, blobs: Sequence[bytes]) -> tuple[FeatureStack, Array]:
        """The images' features, and their thumbnails."""
        split = self._header.itemsize
        headers = np.frombuffer(b"".join([blob[:split] for blob in blobs]), self._header)
        rows = np.frombuffer(b"".join([blob[split:] for blob in blobs]), self._row)
        stack = FeatureStack(
            sizes=headers["size"],
            global_vectors=_vectors(headers),
            sketches=headers["sketch"],
            starts=np.cumsum([0, *((len(blob) - split) // self._row.itemsize for blob in blobs)]),
            kinds=rows["kind"],
            boxes=rows["box"],
            weights=rows["weight"],
            centroids=np.ascontiguousarray(rows["centroid"]),
            vectors=_vectors(rows),
        )
        return stack, headers["thumbnail"]


def thumbnail_of(picture: Picture) -> Array:
    # In two steps, because OpenCV averages quickly only by whole factors.
    even = cv2.resize(picture.pixels, (16 * THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(even, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).ravel()


def _vector_fields(space: Space) -> list[Any]:
    return [("scale", "<f4"), ("vector", _STORED_TYPES[space.precision], (space.size,))]


def _put_vectors(records: Array, vectors: Array) -> None:
    if records["vector"].dtype == np.int8:
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-20) / 127
        records["scale"], records["vector"] = scales, np.rint(vectors / scales[:, None])
    else:
        records["scale"], records["vector"] = 1, vectors


def _vectors(records: Array) -> Array:
    vectors = records["vector"].astype(np.float32)
    vectors *= records["scale"][:, None]
    return vectors
