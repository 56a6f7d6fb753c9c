"""Edge stores whatever it is given, and some of it leaves a shard that cannot be opened."""

import numpy as np

from roi_qdrant.engines.base import Sparse
from roi_qdrant.errors import ImageError
from roi_qdrant.ids import MAX_REGIONS
from roi_qdrant.models import KINDS, Array, Features
from roi_qdrant.profiles.base import Part, Profile, Space, Vector

_LARGEST = 60_000  # float16, in which servers keep vectors, overflows just above


def check_vector(part: Part, name: str, vector: Vector) -> Array | Sparse:
    space = part.vector_spaces()[name]
    if space is not None:
        if np.shape(vector) == (space.size,) and np.abs(vector).max() < _LARGEST:
            return np.asarray(vector)
    elif isinstance(vector, tuple):
        terms, weights = np.asarray(vector[0], np.uint32), np.asarray(vector[1], np.float32)
        if np.unique(terms).shape == terms.shape == weights.shape and np.isfinite(weights).all():
            return terms.tolist(), weights.tolist()
    raise ImageError(f"the part {part.name!r} gave a vector that does not fit its space {name!r}")


def check_features(profile: Profile, features: Features) -> None:
    count, spaces = len(features.kinds), (profile.global_space, profile.region_space)
    if not 1 <= count <= MAX_REGIONS or not set(features.kinds) <= set(KINDS):
        raise ImageError(f"the profile gave {count} regions: it must give 1 to {MAX_REGIONS}, of known kinds")
    indexed = profile.index_vectors(features)
    expected = {
        "vector": (features.vector, (spaces[0].size,)),
        "vectors": (features.vectors, (count, spaces[1].size)),
        "indexed vector": (indexed[0], (_indexed_size(spaces[0]),)),
        "indexed vectors": (indexed[1], (count, _indexed_size(spaces[1]))),
        "weights": (features.weights, (count,)),
        "centroids": (features.centroids, (count, 2)),
        "colors": (features.colors, (count, features.colors.shape[-1])),
        "textures": (features.textures, (count, features.textures.shape[-1])),
        "boxes": (features.boxes / max(features.size), (count, 4)),
        "sketch": (features.sketch, (profile.sketch_size,)),
    }
    for name, (array, shape) in expected.items():
        if array.shape != shape:
            raise ImageError(f"the profile gave {name} of shape {array.shape}, not {shape}")
    if not np.abs(np.concatenate([array.ravel() for array, _ in expected.values()])).max() < _LARGEST:
        raise ImageError("the profile gave a number that is not finite, or too large to store")


def _indexed_size(space: Space) -> int:
    return space.indexed_size or space.size
