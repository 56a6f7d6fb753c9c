"""How the `semantic` profile turns an encoder's tokens into regions and their vectors."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.encoders import Encoder, Tokens
from roi_qdrant.features.cells import coverage
from roi_qdrant.features.patch_colors import patch_canvas, root_histograms
from roi_qdrant.features.readable import color_moments
from roi_qdrant.features.token_objects import foreground, hot_spot, mask_corners
from roi_qdrant.features.token_pooling import box_weights, unit
from roi_qdrant.features.token_segments import segment
from roi_qdrant.features.wavelet_energy import wavelet_energy
from roi_qdrant.models import Array, Box, Features, Kind, Picture

PARTS = 15
SKETCH_SIZE = 768
REGION_COLORS, GLOBAL_COLORS = 32, 64
COLOR_SHARE = 0.25
"""The colour part's share of a vector's squared length, which is 1."""
COLOR_FILE = Path(__file__).parent / "data" / "semantic_colors.npz"

_OBJECT_LEVEL, _OBJECT_COMPANY = 0.6, 0.4
_OBJECT_WEIGHT = 0.3
_CONTEXT_MARGIN = 0.25
_GLANCE_PATCHES, _GLANCE_WEIGHT = 49, 0.3
_FEW_PATCHES, _IN_PLACE_WEIGHT = (4, 12), 0.5


class Layout(NamedTuple):
    """A picture's main object, then its parts."""

    labels: Array  # (rows, columns): the part that each patch is in
    masks: Array  # (R, rows * columns) boolean
    corners: Array  # (R, 4) left, top, right, bottom in [0, 1]


def encode(encoder: Encoder, pixels: Array, patches: int) -> Tokens:
    """One pass, with attention that is above 0 and sums to 1. A panorama gets up to 3 times the patches."""
    elongation = max(pixels.shape[:2]) / min(pixels.shape[:2])
    tokens = encoder.encode(pixels, round(patches * np.clip(elongation / 2, 1, 3)))
    attention = tokens.attention / max(tokens.attention.sum(), 1e-12) + 1e-9
    return tokens._replace(attention=(attention / attention.sum()).astype(np.float32))


def find_layout(tokens: Tokens) -> Layout:
    directions = unit(tokens.patches)
    labels = segment(directions, np.sqrt(tokens.attention), PARTS)
    parts = np.arange(labels.max() + 1)[:, None, None] == labels
    heat = foreground(directions, tokens.attention)
    corners = hot_spot(heat, _OBJECT_LEVEL, _OBJECT_COMPANY)
    inside = np.where(coverage(corners[None], heat.shape[::-1])[0] > 0, heat.ravel(), 0)
    masks = np.vstack([inside >= _OBJECT_LEVEL * inside.max(), parts.reshape(len(parts), -1)])
    return Layout(labels, masks, np.array([corners, *map(mask_corners, parts)]))


def describe_picture(encoder: Encoder, patches: int, picture: Picture, boxes: Sequence[Box]) -> Features:
    tokens = encode(encoder, picture.pixels, patches)
    labels, masks, corners = find_layout(tokens)
    kinds: list[Kind] = ["part" if region else "roi" for region in range(len(masks))]
    extents, pooling = _shares(masks), _shares(masks * tokens.attention.ravel())
    full_boxes = to_boxes(corners, picture.size)
    if len(boxes):
        given = _to_corners(boxes, picture.size)
        in_boxes = box_weights(tokens.patches, tokens.attention, given)
        kinds += ["box"] * len(boxes)
        extents, pooling = np.vstack([extents, in_boxes]), np.vstack([pooling, in_boxes])
        corners, full_boxes = np.vstack([corners, given]), np.vstack([full_boxes, boxes])

    prominence = np.sqrt((masks[1:] @ tokens.attention.ravel()) * masks[1:].mean(axis=1))
    weights = np.r_[_OBJECT_WEIGHT, (1 - _OBJECT_WEIGHT) * _shares(prominence), [1 / PARTS] * len(boxes)]
    canvas = patch_canvas(picture.pixels, labels.shape)
    on_canvas = to_boxes(corners, canvas.shape[1::-1])
    value = np.ascontiguousarray(canvas[..., 2])
    return Features(
        size=picture.size,
        vector=_global_vector(tokens, canvas),
        kinds=tuple(kinds),
        boxes=full_boxes,
        weights=_shares(weights),
        centroids=extents @ _patch_centres(*labels.shape),
        colors=color_moments(canvas, on_canvas),
        textures=np.array([wavelet_energy(value[y : y + h, x : x + w]) for x, y, w, h in on_canvas.tolist()]),
        vectors=join(_pool(pooling, tokens), _colors(canvas, extents, "region")),
        sketch=_pack_labels(labels),
    )


def describe_box(encoder: Encoder, patches: int, picture: Picture, box: Box) -> Features:
    """One region, from views of the box: close up, at a glance as if far away, and in its picture."""
    (x, y, width, height), size = box, np.array(picture.size)
    margin = np.array([width, height]) * _CONTEXT_MARGIN
    start = np.maximum([x, y] - margin, 0).astype(int)
    end = np.minimum(np.add([x + width, y + height], margin), size).astype(int)
    around = picture.crop((*start.tolist(), *(end - start).tolist()))
    within = _to_corners([(x - start[0], y - start[1], width, height)], end - start)
    corners = _to_corners([box], picture.size)

    close, far = encode(encoder, around, patches), encode(encoder, around, _GLANCE_PATCHES)
    pooling = box_weights(close.patches, close.attention, within)
    glance = _pool(box_weights(far.patches, far.attention, within), far)
    colors = _colors(patch_canvas(around, close.attention.shape), pooling, "region")
    whole = encode(encoder, picture.pixels, patches)
    in_place = _pool(box_weights(whole.patches, whole.attention, corners), whole)
    # A thing of a few patches is stored unlike its close-up, and would be missed even in its own picture.
    smallness = np.interp(width * height / size.prod() * patches, _FEW_PATCHES, (1, 0))
    neural = _pool(pooling, close) + _GLANCE_WEIGHT * glance + _IN_PLACE_WEIGHT * smallness * in_place
    return Features(
        size=picture.size,
        vector=_global_vector(whole, patch_canvas(picture.pixels, whole.attention.shape)),
        kinds=("box",),
        boxes=np.array([box]),
        weights=np.ones(1, np.float32),
        centroids=((corners[:, :2] + corners[:, 2:]) / 2).astype(np.float32),
        colors=np.empty((1, 0), np.float32),
        textures=np.empty((1, 0), np.float32),
        vectors=join(neural, colors),
    )


def join(neural: Array, colors: Array) -> Array:
    """Both parts in one vector of length 1."""
    return np.concatenate([unit(neural) * (1 - COLOR_SHARE) ** 0.5, unit(colors) * COLOR_SHARE**0.5], axis=-1)


def to_boxes(corners: Array, size: Sequence[int] | Array) -> Array:
    """Corners in [0, 1] as boxes of at least one pixel in an image of this (width, height)."""
    starts = np.minimum(np.rint(corners[..., :2] * size), np.subtract(size, 1))
    return np.concatenate([starts, np.maximum(np.rint(corners[..., 2:] * size) - starts, 1)], -1).astype(int)


def unpack_labels(sketch: Array) -> Array:
    rows, columns = sketch[:2].tolist()
    return sketch[2 : 2 + rows * columns].reshape(rows, columns)


def _pack_labels(labels: Array) -> Array:
    """The grid's shape, then its labels: thinned out if there are more than a sketch holds."""
    room = SKETCH_SIZE - 2
    rows = int(np.clip(len(labels) * min((room / labels.size) ** 0.5, 1), 1, 255))
    columns = min(labels.shape[1], room // rows, 255)
    fitted = cv2.resize(labels.astype(np.uint8), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.r_[rows, columns, fitted.ravel(), np.zeros(room - fitted.size)].astype(np.uint8)


def _to_corners(boxes: Sequence[Box], size: Sequence[int] | Array) -> Array:
    return np.array([(x, y, x + width, y + height) for x, y, width, height in boxes]) / np.tile(size, 2)


def _shares(amounts: Array) -> Array:
    return (amounts / amounts.sum(axis=-1, keepdims=True)).astype(np.float32)


def _patch_centres(rows: int, columns: int) -> Array:
    return ((np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5) / (columns, rows)).astype(np.float32)


def _pool(weights: Array, tokens: Tokens) -> Array:
    return unit(weights @ tokens.patches.reshape(weights.shape[1], -1))


def _global_vector(tokens: Tokens, canvas: Array) -> Array:
    everywhere = _shares(np.ones((1, tokens.attention.size)))
    return join(tokens.summary, _colors(canvas, everywhere, "global")[0])


def _colors(canvas: Array, weights: Array, space: str) -> Array:
    mean, axes = _color_projection(space)
    return (root_histograms(canvas, weights) - mean) @ axes


@cache
def _color_projection(space: str) -> tuple[Array, Array]:
    with np.load(COLOR_FILE) as file:
        return file[f"{space}_mean"].astype(np.float32), file[f"{space}_axes"].astype(np.float32)
