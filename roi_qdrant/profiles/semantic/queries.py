"""How the `semantic` profile describes a query: a box, or a picture that may be a thing cut out."""

from dataclasses import replace

import cv2
import numpy as np

from roi_qdrant.encoders import Encoder, Tokens
from roi_qdrant.features.boxes import to_boxes, to_corners
from roi_qdrant.features.hot_spots import mask_corners
from roi_qdrant.models import Array, Box, Features, Picture
from roi_qdrant.profiles.semantic import regions
from roi_qdrant.profiles.semantic.objects import box_weights
from roi_qdrant.profiles.semantic.regions import color_vectors, encode, join, patch_canvas, pool

_CONTEXT_MARGIN = 0.25
_GLANCE_PATCHES, _GLANCE_WEIGHT = 49, 0.3
_FEW_PATCHES, _IN_PLACE_WEIGHT = (4, 12), 0.5
_LEAST_THING_SHARE, _MOST_THING_SHARE = 0.25, 0.99
_UNPADDED_WEIGHT = 0.3
_WHITE = (255, 255, 255)
_CAMERA_SHAPES, _SHAPE_TOLERANCE = np.array([1, 4 / 3, 3 / 2, 16 / 9]), 0.005
# What the rim of a scene stays below, and that of a tight cut passes.
_CAMERA_RIM_PULL, _OTHER_RIM_PULL = (-0.3, 0.0), (-1.3, -0.9)
_CORNER_SHARE = 0.4
_SIDE, _MARGIN = 128, 4  # a plain margin is at least this wide in a thumbnail of that side
_TOLERANCE, _STRAYS = 12, 0.01


def describe_box(encoder: Encoder, patches: int, picture: Picture, box: Box) -> Features:
    """One region, from views of the box: close up, at a glance as if far away, and in its picture."""
    (x, y, width, height), size = box, np.array(picture.size)
    margin = np.array([width, height]) * _CONTEXT_MARGIN
    start = np.maximum([x, y] - margin, 0).astype(int)
    end = np.minimum(np.add([x + width, y + height], margin), size).astype(int)
    around = picture.crop((*start.tolist(), *(end - start).tolist()))
    within = to_corners([(x - start[0], y - start[1], width, height)], end - start)
    corners = to_corners([box], picture.size)

    neural, colors = _near_and_far(encoder, patches, around, within)
    whole = encode(encoder, picture.pixels, patches)
    # A thing of a few patches is stored unlike its close-up, and would be missed even in its own picture.
    smallness = np.interp(width * height / size.prod() * patches, _FEW_PATCHES, (1, 0))
    return Features(
        size=picture.size,
        vector=regions.global_vector(whole, patch_canvas(picture.pixels, whole.attention.shape)),
        kinds=("box",),
        boxes=np.array([box]),
        weights=np.ones(1, np.float32),
        centroids=((corners[:, :2] + corners[:, 2:]) / 2).astype(np.float32),
        colors=np.empty((1, 0), np.float32),
        textures=np.empty((1, 0), np.float32),
        vectors=join(neural + _IN_PLACE_WEIGHT * smallness * _pool_box(whole, corners), colors),
    )


def describe_unboxed(encoder: Encoder, patches: int, picture: Picture) -> Features:
    """The regions that would be stored. A cut-out gets a last one, of kind "whole": the thing that it shows.

    That region's weight says how surely the picture is a cut-out.
    """
    tokens, content = encode(encoder, picture.pixels, patches), within_margin(picture.pixels)
    share = _MOST_THING_SHARE * (tightness(tokens.attention, picture.size) if content is None else 1)
    if share < _LEAST_THING_SHARE:
        return regions.describe_picture(tokens, picture)

    box = (
        (0, 0, *picture.size)
        if content is None
        else tuple(to_boxes(content, picture.size, nearest=True).tolist())
    )
    features = regions.describe_picture(tokens, picture, [box])
    # The network knows a thing by its outline too, which a tight cut hides.
    neural, colors = _near_and_far(encoder, patches, *_on_white(picture.crop(box)))
    thing = join(neural + _UNPADDED_WEIGHT * _pool_box(tokens, to_corners([box], picture.size)), colors)
    others = features.weights[:-1]
    return replace(
        features,
        kinds=(*features.kinds[:-1], "whole"),
        weights=np.array([*(others * (1 - share) / others.sum()), share], np.float32),
        vectors=np.vstack([features.vectors[:-1], thing]),
    )


def thing_share(features: Features) -> float:
    """How much a picture is asked for as the one thing that it shows."""
    return float(features.weights[-1]) if features.kinds[-1] == "whole" else 0.0


def one_region(features: Features, region: int) -> Features:
    """A region of a picture alone, which is scored as a box is."""
    columns = ("boxes", "centroids", "colors", "textures", "vectors")
    kept = {name: getattr(features, name)[[region]] for name in columns}
    return replace(features, kinds=(features.kinds[region],), weights=np.ones(1, np.float32), **kept)


def _near_and_far(encoder: Encoder, patches: int, pixels: Array, corners: Array) -> tuple[Array, Array]:
    """The neural and the colour vector of what lies within (1, 4) corners."""
    close, far = encode(encoder, pixels, patches), encode(encoder, pixels, _GLANCE_PATCHES)
    pooling = box_weights(close.patches, close.attention, corners)
    colors = color_vectors(patch_canvas(pixels, close.attention.shape), pooling, "region")
    return pool(pooling, close) + _GLANCE_WEIGHT * _pool_box(far, corners), colors


def _pool_box(tokens: Tokens, corners: Array) -> Array:
    return pool(box_weights(tokens.patches, tokens.attention, corners), tokens)


def _on_white(pixels: Array) -> tuple[Array, Array]:
    """The pixels with a white margin, and their corners in it."""
    height, width = pixels.shape[:2]
    top, left = round(height * _CONTEXT_MARGIN), round(width * _CONTEXT_MARGIN)
    padded = cv2.copyMakeBorder(pixels, top, top, left, left, cv2.BORDER_CONSTANT, value=_WHITE)
    return padded, to_corners([(left, top, width, height)], padded.shape[1::-1])


def tightness(attention: Array, size: tuple[int, int]) -> float:
    """From 0 for a scene, whose subject keeps clear of the edges, to 1 for a cut that runs along a thing.

    `attention` is (rows, columns), above 0, and sums to 1.
    """
    pull = np.log(attention * attention.size)
    rim = np.ones(pull.shape, bool)
    rim[1:-1, 1:-1] = False
    if np.isclose(max(size) / min(size), _CAMERA_SHAPES, rtol=_SHAPE_TOLERANCE).any():
        # A cut seldom has these proportions, so it takes more than a cluttered background.
        return float(np.interp(pull[rim].mean(), _CAMERA_RIM_PULL, (0, 1)))
    # Even a tight cut leaves background in its corners, so they say what a dull patch gets.
    corners = pull[[0, 0, -1, -1], [0, -1, 0, -1]]
    return float(np.interp(pull[rim].mean() - _CORNER_SHARE * corners.mean(), _OTHER_RIM_PULL, (0, 1)))


def within_margin(pixels: Array) -> Array | None:
    """(left, top, right, bottom) in [0, 1] of what a margin of one colour surrounds, if there is one."""
    small = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    margin = np.ones((_SIDE, _SIDE), bool)
    margin[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = False
    color = np.median(small[margin], axis=0)
    content = ~cv2.inRange(small, color - _TOLERANCE, color + _TOLERANCE).astype(bool)
    if content[margin].mean() > _STRAYS or not content[~margin].any():
        return None
    return mask_corners(content & ~margin)
