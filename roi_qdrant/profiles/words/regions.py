"""How the `words` part describes a picture: the whole, the things that OWL-ViT boxes, and SigLIP's topics.

A region's vector is SigLIP's view of it, and then what it may be called: zeros, unless it is a thing.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from roi_qdrant.encoders.owlvit import Proposals
from roi_qdrant.encoders.siglip import GRID, Siglip
from roi_qdrant.features.boxes import area_weights, coverage, ious, to_boxes, to_corners
from roi_qdrant.features.color_moments import color_moments, to_hsv
from roi_qdrant.features.hot_spots import mask_corners
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array, Box, Features, Kind, Picture
from roi_qdrant.profiles.words import names

THINGS, TOPICS = 15, 8
_SAME_PLACE = 0.5  # IoU
_CANVAS = (64, 64)


def things(proposals: Proposals) -> tuple[Array, Array]:
    """The corners and the names of the proposals that are most surely something, one for each place."""
    called = names.of_boxes(proposals.classes)
    apart, kept = ious(proposals.corners, proposals.corners) < _SAME_PLACE, list[int]()
    for one in np.argsort(-names.nameability(called), kind="stable").tolist():
        if len(kept) < THINGS and apart[one, kept].all():
            kept.append(one)
    return proposals.corners[kept], called[kept]


def topics(tokens: Array, attention: Array) -> Array:
    """(at most TOPICS, patches) masks of like tokens, which are finer where the model attends.

    SigLIP keeps what it reads and recognises in a few tokens, which need not lie on the thing itself.
    """
    directions = unit(tokens - tokens.mean(axis=0))
    likeness, centres = directions @ directions.T, list[int]()
    served = np.zeros(len(tokens), np.float32)
    for _ in range(TOPICS):
        centres.append(int((np.maximum(likeness, served) @ attention).argmax()))
        served = np.maximum(served, likeness[centres[-1]])
    labels = likeness[centres].argmax(axis=0)
    return labels == np.unique(labels)[:, None]


def describe(siglip: Siglip, proposals: Proposals, picture: Picture, boxes: Sequence[Box]) -> Features:
    tokens, (found, called) = siglip.tokens(picture.pixels), things(proposals)
    masks = topics(tokens, siglip.attention(tokens))
    found = np.vstack([found, *(mask_corners(mask.reshape(GRID)) for mask in masks)])
    every = np.array([(0, 0, *picture.size), *to_boxes(found, picture.size, nearest=True), *boxes])
    counts: dict[Kind, int] = {"whole": 1, "roi": len(called), "part": len(masks), "box": len(boxes)}
    corners = to_corners(every, picture.size)
    shares = coverage(corners, GRID)
    shares[1 + len(called) : 1 + len(found)] = masks
    views = siglip.pool(tokens, shares)
    canvas = to_hsv(cv2.resize(picture.pixels, _CANVAS, interpolation=cv2.INTER_AREA))
    return Features(
        size=picture.size,
        vector=views[0],
        kinds=tuple(kind for kind, count in counts.items() for _ in range(count)),
        boxes=every,
        weights=area_weights(shares.sum(axis=1, keepdims=True)),
        centroids=((corners[:, :2] + corners[:, 2:]) / 2).astype(np.float32),
        colors=color_moments(canvas, to_boxes(corners, _CANVAS)),
        textures=np.empty((len(every), 0), np.float32),
        vectors=np.hstack([views, np.pad(called, ((1, len(masks) + len(boxes)), (0, 0)))]),
    )


def one_region(view: Array, name: Array, size: tuple[int, int], box: Box) -> Features:
    """A query for one thing."""
    blank, centre = np.empty((1, 0), np.float32), np.full((1, 2), 0.5, np.float32)
    vectors = np.concatenate([view, name])[None]
    return Features(
        size, view, ("box",), np.array([box]), np.ones(1, np.float32), centre, blank, blank, vectors
    )
