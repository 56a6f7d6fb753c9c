"""The default profile: the papers' best-match score over histograms of a detected object and of tiles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from roi_qdrant.features.block_variance import block_variance
from roi_qdrant.features.object_saliency import main_object, object_saliency
from roi_qdrant.features.readable import color_moments
from roi_qdrant.features.sketches import SKETCH_SIZE, find_part, from_sketch, to_sketch
from roi_qdrant.features.tiles import tiling
from roi_qdrant.models import Array, Box, Features, FeatureStack, Kind, Picture, Query
from roi_qdrant.profiles.base import Probe, Profile, Space
from roi_qdrant.profiles.visual_descriptor import SIZE, WIDTHS, Canvas, balance, describe, to_canvas

_WHOLE = np.array([[0.0, 0, 1, 1]])


class VisualProfile(Profile):
    """Same look: colour, texture, layout, crops and copies."""

    name = "visual"
    scoring_parameters = frozenset({"expansion"})
    rerank_share = 0.15
    sketch_size = SKETCH_SIZE

    expansion: bool = True
    """Whether a whole-image search is repeated with what its best matches have in common."""

    @property
    def side(self) -> int:
        return 128

    @property
    def global_space(self) -> Space:
        return Space(SIZE)

    @property
    def region_space(self) -> Space:
        return Space(SIZE)

    def extract(self, picture: Picture, boxes: Sequence[Box] = ()) -> Features:
        tiles, grid, enlargement = tiling(picture.size)
        canvas = to_canvas(picture.pixels, enlargement)
        given = np.array([(x, y, x + w, y + h) for x, y, w, h in boxes]).reshape(-1, 4) / (picture.size * 2)
        corners = np.vstack([main_object(_saliency(canvas)), _WHOLE, tiles, given])
        kinds: tuple[Kind, ...] = ("roi", "whole") + ("tile",) * len(tiles) + ("box",) * len(boxes)
        return _features(picture.size, canvas, corners, describe(canvas, corners, grid), kinds)

    def extract_box(self, picture: Picture, box: Box) -> Features:
        canvas = to_canvas(picture.crop(box))
        found = _features(box[2:], canvas, _WHOLE, describe(canvas, _WHOLE, (1, 1)), ("box",))
        centroid = (np.array([box[:2]]) + np.array(box[2:]) / 2) / picture.size
        return replace(found, size=picture.size, boxes=np.array([box]), centroids=centroid.astype(np.float32))

    def saliency(self, picture: Picture) -> Array:
        return _saliency(to_canvas(picture.pixels, tiling(picture.size).enlargement))

    def similarities(self, query: Query, stored: FeatureStack) -> Array:
        similarities = _to_score(_weigh(query, query.features.vectors) @ stored.vectors.T)
        if position := _shares(query)[2]:
            distances = np.square(query.features.centroids[:, None] - stored.centroids).sum(axis=2)
            similarities += position * (np.exp(-2 * distances) - similarities)
        return similarities

    def image_scores(self, query: Query, stored: FeatureStack, best_match: Array) -> Array:
        if query.box is not None:
            return best_match
        overall = _to_score(stored.global_vectors @ _weigh(query, query.features.vector))
        return best_match + 0.7 * np.maximum(overall - best_match, 0)

    def expand(self, query: Query, stored: FeatureStack, similarities: Array, scores: Array) -> Query | None:
        if not self.expansion or query.box is not None or len(stored) < 100:
            return None
        ranked = stored.global_vectors[np.argsort(-scores, kind="stable")[:100]]
        vector = balance(
            query.features.vector + 3 * (ranked[:10].mean(axis=0) - 0.7 * ranked[50:].mean(axis=0))
        )
        return replace(query, features=replace(query.features, vector=vector))

    def probes(self, query: Query) -> list[Probe]:
        overall = _weigh(query, query.features.vector)
        if query.box is None:
            return [Probe("images", overall, 1.5)]
        return [Probe("images", overall, 0.5), Probe("regions", overall, 3)]

    def locate(self, query: Query, stored: FeatureStack, similarities: Array, images: Array) -> Array:
        boxes = super().locate(query, stored, similarities, images)
        if query.box is not None:
            part = from_sketch(query.features.sketch, query.box[2:])
            for hit, image in enumerate(images[:3]):
                size = tuple(stored.sizes[image].tolist())
                fit, corners = find_part(part, query.box[2:], from_sketch(stored.sketches[image], size), size)
                if fit > 0.8:
                    boxes[hit] = _to_boxes(corners[None], size)[0]
        return boxes


def _saliency(canvas: Canvas) -> Array:
    return object_saliency(canvas.opponent, block_variance(canvas.grey))


def _features(
    size: tuple[int, int], canvas: Canvas, corners: Array, vectors: Array, kinds: tuple[Kind, ...]
) -> Features:
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1)
    weights = (areas / areas.sum()).astype(np.float32)
    colors = color_moments(canvas.hsv, _to_boxes(corners, canvas.hsv.shape[1::-1]))
    return Features(
        size=size,
        vector=balance(weights @ vectors),
        kinds=kinds,
        boxes=_to_boxes(corners, size),
        weights=weights,
        centroids=((corners[:, :2] + corners[:, 2:]) / 2).astype(np.float32),
        colors=colors,
        textures=colors[:, 5:],
        vectors=vectors,
        sketch=to_sketch(canvas.opponent, size),
    )


def _to_boxes(corners: Array, size: tuple[int, ...]) -> Array:
    starts = np.floor(corners[:, :2] * size + 1e-6)
    return np.hstack([starts, np.ceil(corners[:, 2:] * size - 1e-6) - starts]).astype(int)


def _shares(query: Query) -> tuple[float, float, float]:
    return query.weights.shares(1, 1, 0)


def _weigh(query: Query, vectors: Array) -> Array:
    """Scale both parts, so that a product with a stored vector is the query's blend of their two cosines."""
    color, texture, _ = _shares(query)
    color = color / (color + texture) if color + texture else 0.5
    return vectors * np.repeat(np.array([2 * color, 2 - 2 * color], np.float32), list(WIDTHS.values()))


def _to_score(cosines: Array) -> Array:
    return np.clip((1 + cosines) / 2, 0, 1)
