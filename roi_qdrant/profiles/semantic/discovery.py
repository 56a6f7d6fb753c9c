"""The things in a query of several: what resembles the index's own subjects, and what stands out."""

import numpy as np

from roi_qdrant.encoders import Encoder
from roi_qdrant.features.boxes import to_boxes
from roi_qdrant.features.hot_spots import hot_spots
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Box, Picture, Query
from roi_qdrant.profiles.base import Familiarity
from roi_qdrant.profiles.semantic import regions
from roi_qdrant.profiles.semantic.objects import finer, foreground
from roi_qdrant.profiles.semantic.queries import one_region

_DETAIL = 3  # times the patches of a stored picture, since each thing is a small part of this one
_SEGMENTS = 60
_LEVEL, _COMPANY = 0.6, 0.03
_MARGIN = 0.1  # of a side: a hot spot is a thing's core, and its edges are cooler


def find_objects(encoder: Encoder, patches: int, picture: Picture, familiarity: Familiarity) -> list[Box]:
    tokens = regions.encode(encoder, picture.pixels, _DETAIL * patches)
    features = regions.describe_picture(tokens, picture, parts=_SEGMENTS)
    known = familiarity([Query(one_region(features, part)) for part in range(1, len(features.kinds))])
    maps = known[regions.unpack_labels(features.sketch)], foreground(unit(tokens.patches), tokens.attention)
    corners = np.vstack([hot_spots(finer(heat.astype(np.float32)), _LEVEL, _COMPANY) for heat in maps])
    corners += _MARGIN * (corners - np.roll(corners, 2, axis=1))
    return [*map(tuple, to_boxes(corners.clip(0, 1), picture.size).tolist())]
