"""What a store knows of an index's profile: the names of its vector spaces and of its blobs."""

from collections.abc import Mapping
from typing import NamedTuple

from roi_qdrant.engines.base import Sparse, VectorShape
from roi_qdrant.models import Array, Features

MAIN_SPACE, TEXT_SPACE = "", "text"
Blobs = dict[str, bytes]


class Schema(NamedTuple):
    images: Mapping[str, VectorShape | None]  # None for a sparse space, whose terms are weighed by IDF
    regions: Mapping[str, VectorShape]


class Regions(NamedTuple):
    """Those of one image that share a space. Each becomes a point."""

    features: Features  # for what any client may read of them
    vectors: Array  # a row for each


class Encoded(NamedTuple):
    """One image, ready to be stored."""

    blobs: Blobs
    vectors: Mapping[str, Array | Sparse]  # by space
    regions: Mapping[str, Regions]  # by space

    @property
    def features(self) -> Features:
        return self.regions[MAIN_SPACE].features

    @property
    def region_count(self) -> int:
        return sum(len(one.vectors) for one in self.regions.values())


class Exported(NamedTuple):
    """What a store gives back of an `Encoded`. Its vectors follow from the blobs."""

    blobs: Blobs
    readable: tuple[Array, Array] | None  # the main regions' colours and textures, unless they are lost
