"""The default profile: colour and texture histograms over a detected object and overlapping tiles."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from roi_qdrant.features.cells import Codes, cell_histograms, coverage
from roi_qdrant.features.color_codes import hsv_codes
from roi_qdrant.features.readable import color_moments, to_hsv
from roi_qdrant.models import Array, Box, Features, FeatureStack, Kind, Picture, Query
from roi_qdrant.profiles.base import Profile, Space

_TILES = [
    (x / n, y / n, (x + 2) / n, (y + 2) / n) for n in (3, 4) for y in range(n - 1) for x in range(n - 1)
]
_CORNERS = np.array([(0.15, 0.1, 0.85, 0.9), (0, 0, 1, 1), *_TILES])
_KINDS: tuple[Kind, ...] = ("roi", "whole") + ("tile",) * len(_TILES)


@cache
def _fitted() -> dict[str, Array]:
    with np.load(Path(__file__).parent / "data" / "visual.npz") as file:
        return {name: file[name].astype(np.float32) for name in file.files}


def _patterns(grey: Array) -> Codes:
    padded, codes = np.pad(grey, 1, mode="edge"), np.zeros_like(grey)
    for y, x in ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)):
        codes += codes + (padded[y : y + len(grey), x : x + grey.shape[1]] > grey)
    return Codes(codes, 256)


def histograms(pixels: Array, corners: Array) -> Array:
    rows, columns = pixels.shape[:2]
    scale = (192 * 128 / (rows * columns)) ** 0.5
    size = (max(round(columns * scale), 32), max(round(rows * scale), 32))
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    half = cv2.pyrDown(grey)
    layers = [hsv_codes(to_hsv(pixels)), _patterns(grey), _patterns(half), _patterns(cv2.pyrDown(half))]
    counts = (coverage(corners, (12, 12)) @ cell_histograms(layers, (12, 12))).reshape(-1, 4, 256)
    roots = np.sqrt(counts / counts.sum(axis=2, keepdims=True))
    roots[:, 0] **= 0.5
    return roots.reshape(len(corners), -1)


class VisualProfile(Profile):
    """Same look: colour, texture, layout, crops and copies."""

    name = "visual"
    rerank_share = 0.15

    @property
    def side(self) -> int:
        return 128

    @property
    def global_space(self) -> Space:
        return Space(128)

    @property
    def region_space(self) -> Space:
        return Space(128)

    def extract(self, picture: Picture, boxes: Sequence[Box] = ()) -> Features:
        given = np.array([(x, y, x + w, y + h) for x, y, w, h in boxes]).reshape(-1, 4) / (picture.size * 2)
        kinds = _KINDS + ("box",) * len(boxes)
        return _describe(picture.pixels, picture.size, np.concatenate([_CORNERS, given]), kinds)

    def extract_box(self, picture: Picture, box: Box) -> Features:
        found = _describe(picture.crop(box), picture.size, _CORNERS[1:2], ("box",))
        found.boxes[0] = box
        found.centroids[0] = (np.array(box[:2]) + np.array(box[2:]) / 2) / picture.size
        return found

    def similarities(self, query: Query, stored: FeatureStack) -> Array:
        color, texture, position = query.weights.shares(1, 1, 0)
        cosines = (
            query.features.vectors * np.repeat(np.float32([2 * color, 2 * texture]), 64) @ stored.vectors.T
        )
        if position:
            distances = np.square(query.features.centroids[:, None] - stored.centroids).sum(axis=2)
            cosines += position * np.exp(-2 * distances)
        return cosines.clip(0, 1)


def _boxes(corners: Array, size: tuple[int, int]) -> Array:
    starts = np.floor(corners[:, :2] * size + 1e-6)
    return np.hstack([starts, np.ceil(corners[:, 2:] * size - 1e-6) - starts]).astype(int)


def _describe(pixels: Array, size: tuple[int, int], corners: Array, kinds: tuple[Kind, ...]) -> Features:
    fitted = _fitted()
    halves = ((histograms(pixels, corners) - fitted["mean"]) @ fitted["projection"]).reshape(-1, 2, 64)
    vectors = (halves / np.linalg.norm(halves, axis=2, keepdims=True) * 0.5**0.5).reshape(-1, 128)
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1)
    weights = (areas / areas.sum()).astype(np.float32)
    vector = weights @ vectors
    colors = color_moments(to_hsv(pixels), _boxes(corners, pixels.shape[1::-1]))
    return Features(
        size=size,
        vector=vector / np.linalg.norm(vector),
        kinds=kinds,
        boxes=_boxes(corners, size),
        weights=weights,
        centroids=((corners[:, :2] + corners[:, 2:]) / 2).astype(np.float32),
        colors=colors,
        textures=colors[:, 5:],
        vectors=vectors,
    )
