"""How the `semantic` profile turns an encoder's tokens into regions and their vectors."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.encoders import Encoder, Tokens
from roi_qdrant.features.boxes import coverage, to_boxes, to_corners
from roi_qdrant.features.codes import hsv_codes
from roi_qdrant.features.color_moments import color_moments, to_hsv
from roi_qdrant.features.hot_spots import mask_corners
from roi_qdrant.features.vectors import Projection, load_arrays, unit
from roi_qdrant.features.wavelet import wavelet_energy
from roi_qdrant.models import Array, Box, Features, Kind, Picture
from roi_qdrant.profiles.semantic.objects import box_weights, foreground, hot_spot
from roi_qdrant.profiles.semantic.segments import segment

PARTS = 15
SKETCH_SIZE = 768
REGION_COLORS, GLOBAL_COLORS = 32, 64
COLOR_SHARE = 0.25
"""The colour part's share of a vector's squared length, which is 1."""

_OBJECT_LEVEL, _OBJECT_COMPANY = 0.6, 0.4
_OBJECT_WEIGHT = 0.3
COLOR_FILE = Path(__file__).with_name("colors.npz")
_PATCH_SIDE = 8  # in pixels of the colour canvas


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


def find_layout(tokens: Tokens, count: int = PARTS) -> Layout:
    directions = unit(tokens.patches)
    labels = segment(directions, np.sqrt(tokens.attention), count)
    parts = np.arange(labels.max() + 1)[:, None, None] == labels
    heat = foreground(directions, tokens.attention)
    corners = hot_spot(heat, _OBJECT_LEVEL, _OBJECT_COMPANY)
    inside = np.where(coverage(corners[None], heat.shape[::-1])[0] > 0, heat.ravel(), 0)
    masks = np.vstack([inside >= _OBJECT_LEVEL * inside.max(), parts.reshape(len(parts), -1)])
    return Layout(labels, masks, np.array([corners, *map(mask_corners, parts)]))


def describe_picture(
    tokens: Tokens, picture: Picture, boxes: Sequence[Box] = (), parts: int = PARTS
) -> Features:
    labels, masks, corners = find_layout(tokens, parts)
    kinds: list[Kind] = ["part" if region else "roi" for region in range(len(masks))]
    extents, pooling = _shares(masks), _shares(masks * tokens.attention.ravel())
    full_boxes = to_boxes(corners, picture.size, nearest=True)
    if len(boxes):
        given = to_corners(boxes, picture.size)
        in_boxes = box_weights(tokens.patches, tokens.attention, given)
        kinds += ["box"] * len(boxes)
        extents, pooling = np.vstack([extents, in_boxes]), np.vstack([pooling, in_boxes])
        corners, full_boxes = np.vstack([corners, given]), np.vstack([full_boxes, boxes])

    prominence = np.sqrt((masks[1:] @ tokens.attention.ravel()) * masks[1:].mean(axis=1))
    weights = np.r_[_OBJECT_WEIGHT, (1 - _OBJECT_WEIGHT) * _shares(prominence), [1 / PARTS] * len(boxes)]
    canvas = patch_canvas(picture.pixels, labels.shape)
    on_canvas = to_boxes(corners, canvas.shape[1::-1], nearest=True)
    value = np.ascontiguousarray(canvas[..., 2])
    return Features(
        size=picture.size,
        vector=global_vector(tokens, canvas),
        kinds=tuple(kinds),
        boxes=full_boxes,
        weights=_shares(weights),
        centroids=extents @ _patch_centres(*labels.shape),
        colors=color_moments(canvas, on_canvas),
        textures=np.array([wavelet_energy(value[y : y + h, x : x + w]) for x, y, w, h in on_canvas.tolist()]),
        vectors=join(pool(pooling, tokens), color_vectors(canvas, extents, "region")),
        sketch=_pack_labels(labels),
    )


def join(neural: Array, colors: Array) -> Array:
    """Both parts in one vector of length 1."""
    return np.concatenate([unit(neural) * (1 - COLOR_SHARE) ** 0.5, unit(colors) * COLOR_SHARE**0.5], axis=-1)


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


def _shares(amounts: Array) -> Array:
    return (amounts / amounts.sum(axis=-1, keepdims=True)).astype(np.float32)


def _patch_centres(rows: int, columns: int) -> Array:
    return ((np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5) / (columns, rows)).astype(np.float32)


def pool(weights: Array, tokens: Tokens) -> Array:
    return unit(weights @ tokens.patches.reshape(weights.shape[1], -1))


def global_vector(tokens: Tokens, canvas: Array) -> Array:
    everywhere = _shares(np.ones((1, tokens.attention.size)))
    return join(tokens.summary, color_vectors(canvas, everywhere, "global")[0])


def patch_canvas(pixels: Array, grid: tuple[int, int]) -> Array:
    """The picture in HSV, with a fixed square of pixels for each patch of a (rows, columns) grid."""
    rows, columns = grid
    return to_hsv(
        cv2.resize(pixels, (columns * _PATCH_SIDE, rows * _PATCH_SIDE), interpolation=cv2.INTER_AREA)
    )


def root_histograms(canvas: Array, weights: Array) -> Array:
    """(R, 256): an HSV histogram for each row of (R, patches) weights that sum to 1.

    The cube root keeps one large plain area from drowning the other colours.
    """
    plane, bins = hsv_codes(canvas)
    patches = weights.shape[1]
    codes = (
        plane.reshape(len(plane) // _PATCH_SIDE, _PATCH_SIDE, -1, _PATCH_SIDE)
        .swapaxes(1, 2)
        .reshape(patches, -1)
    )
    counts = np.bincount((codes + bins * np.arange(patches)[:, None]).ravel(), minlength=patches * bins)
    return np.cbrt(weights @ counts.reshape(patches, bins).astype(np.float32) / _PATCH_SIDE**2)


def color_vectors(canvas: Array, weights: Array, space: str) -> Array:
    return _color_projection(space).project(root_histograms(canvas, weights))


@cache
def _color_projection(space: str) -> Projection:
    arrays = load_arrays(COLOR_FILE)
    return Projection(arrays[f"{space}_mean"], arrays[f"{space}_axes"])
