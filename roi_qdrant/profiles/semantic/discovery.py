"""The things in a query of several: what resembles the index's own subjects, and what stands out."""

import numpy as np

from roi_qdrant.encoders import Encoder
from roi_qdrant.features.boxes import to_boxes
from roi_qdrant.features.hot_spots import hot_spots
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array, Box, Picture, Query
from roi_qdrant.profiles.base import Familiarity
from roi_qdrant.profiles.semantic import regions
from roi_qdrant.profiles.semantic.objects import finer, foreground
from roi_qdrant.profiles.semantic.queries import one_region

_DETAIL = 3  # times the patches of a stored picture, since each thing is a small part of this one
_SEGMENTS = 60
_LEVELS, _COMPANY = (0.6, 0.7, 0.8), 0.05
_MARGIN = 0.1  # of a side: a hot spot is a thing's core, and its edges are cooler


def find_objects(encoder: Encoder, patches: int, picture: Picture, familiarity: Familiarity) -> list[Box]:
    tokens = regions.encode(encoder, picture.pixels, _DETAIL * patches)
    features = regions.describe_picture(tokens, picture, parts=_SEGMENTS)
    known = familiarity([Query(one_region(features, part)) for part in range(1, len(features.kinds))])
    maps = known[regions.unpack_labels(features.sketch)], foreground(unit(tokens.patches), tokens.attention)
    corners = np.vstack([_spots(finer(heat.astype(np.float32))) for heat in maps])
    corners += _MARGIN * (corners - np.roll(corners, 2, axis=1))
    return [*map(tuple, to_boxes(corners.clip(0, 1), picture.size).tolist())]


def _spots(heat: Array) -> Array:
    """Neighbours merge at a low level and faint things vanish at a high one: take that which finds most."""
    spots = [hot_spots(heat, level, _COMPANY) for level in _LEVELS]
    return np.vstack([max(spots[::-1], key=len), spots[0]])
