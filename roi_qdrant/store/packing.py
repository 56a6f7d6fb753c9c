"""All that the re-ranker needs of an image, as one base64 string: a header, then a row for each region."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pybase64

from roi_qdrant.errors import StoreError
from roi_qdrant.models import KINDS, Array, Features, FeatureStack
from roi_qdrant.profiles.base import Profile, Space
from roi_qdrant.search.copies import THUMBNAIL_BYTES

_STORED_TYPES = {"int8": "i1", "float16": "<f2", "float32": "<f4"}


class Packer:
    def __init__(self, profile: Profile, signature: int) -> None:
        """`signature` stands for the profile, so that another profile's bytes are never misread."""
        self._signature = signature
        self._header = np.dtype(
            [
                ("signature", "<u4"),
                ("size", "<i4", (2,)),
                *_vector_fields(profile.global_space),
                ("thumbnail", "u1", (THUMBNAIL_BYTES,)),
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

    def pack(self, features: Features, thumbnail: Array) -> str:
        header, rows = np.zeros(1, self._header), np.zeros(len(features.kinds), self._row)
        header["signature"], header["size"] = self._signature, features.size
        header["thumbnail"], header["sketch"] = thumbnail, features.sketch
        rows["kind"] = [KINDS.index(kind) for kind in features.kinds]
        rows["box"], rows["weight"], rows["centroid"] = features.boxes, features.weights, features.centroids
        _put_vectors(header, features.vector[None])
        _put_vectors(rows, features.vectors)
        return pybase64.b64encode_as_string(header.tobytes() + rows.tobytes())

    def unpack(self, packed: Sequence[str]) -> tuple[FeatureStack, Array]:
        """The images' features, and their thumbnails."""
        blobs, split = [pybase64.b64decode(one, validate=True) for one in packed], self._header.itemsize
        signature = self._signature.to_bytes(4, "little")
        if not all(blob.startswith(signature) for blob in blobs):
            raise StoreError("the index was rebuilt under another profile while it was open: open it again")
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
