"""How the `words` part describes a picture: OWL-ViT's boxes, each with SigLIP's view of what is in it."""

from collections.abc import Sequence

import cv2
import numpy as np

from roi_qdrant.encoders.owlvit import Proposals
from roi_qdrant.encoders.siglip import GRID, Siglip
from roi_qdrant.features.boxes import area_weights, coverage, ious, to_boxes, to_corners
from roi_qdrant.features.color_moments import color_moments, to_hsv
from roi_qdrant.models import Array, Box, Features, Kind, Picture

MOST_REGIONS = 24
_SAME_PLACE = 0.5  # IoU
_CANVAS = (64, 64)


def choose(proposals: Proposals, most: int) -> list[int]:
    """The proposals that are most like objects, one for each place."""
    apart, kept = ious(proposals.corners, proposals.corners) < _SAME_PLACE, list[int]()
    for one in np.argsort(-proposals.classes[:, -1], kind="stable").tolist():
        if len(kept) < most and apart[one, kept].all():
            kept.append(one)
    return kept


def describe(siglip: Siglip, proposals: Proposals, picture: Picture, boxes: Sequence[Box]) -> Features:
    found = to_boxes(proposals.corners[choose(proposals, MOST_REGIONS - 1)], picture.size, nearest=True)
    kinds: list[Kind] = ["whole"]
    kinds += ["roi"] * len(found)
    kinds += ["box"] * len(boxes)
    every = np.array([(0, 0, *picture.size), *found, *boxes])
    corners = to_corners(every, picture.size)
    vectors = siglip.pool(siglip.tokens(picture.pixels), coverage(corners, GRID))
    canvas = to_hsv(cv2.resize(picture.pixels, _CANVAS, interpolation=cv2.INTER_AREA))
    return Features(
        size=picture.size,
        vector=vectors[0],
        kinds=tuple(kinds),
        boxes=every,
        weights=area_weights(every[:, 2:]),
        centroids=((corners[:, :2] + corners[:, 2:]) / 2).astype(np.float32),
        colors=color_moments(canvas, to_boxes(corners, _CANVAS)),
        textures=np.empty((len(every), 0), np.float32),
        vectors=vectors,
    )


def one_region(vector: Array, region: Array, size: tuple[int, int], box: Box) -> Features:
    """A query for one thing."""
    blank, centre = np.empty((1, 0), np.float32), np.full((1, 2), 0.5, np.float32)
    return Features(
        size, vector, ("box",), np.array([box]), np.ones(1, np.float32), centre, blank, blank, region[None]
    )
