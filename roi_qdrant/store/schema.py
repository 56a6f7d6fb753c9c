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


class Encoded(NamedTuple):
    """One image, ready to be stored."""

    features: Features  # for its size, and what any client may read of its regions
    blobs: Blobs
    vectors: Mapping[str, Array | Sparse]  # by space
    region_vectors: Mapping[str, Array]  # by space, a row for each region


class Exported(NamedTuple):
    """What a store gives back of an `Encoded`. Its vectors follow from the blobs."""

    blobs: Blobs
    readable: tuple[Array, Array] | None  # the regions' colours and textures, unless they are lost
