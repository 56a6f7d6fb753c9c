"""The default profile: the papers' best-match score over histograms of a detected object and of tiles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from roi_qdrant.features.boxes import area_weights, to_boxes
from roi_qdrant.features.color_moments import color_moments
from roi_qdrant.features.wavelet import block_variance
from roi_qdrant.models import Array, Box, Features, FeatureStack, Kind, Picture, Query
from roi_qdrant.profiles.base import Probe, Profile, Space
from roi_qdrant.profiles.visual import matching, placing
from roi_qdrant.profiles.visual.descriptor import describe, shipped_projections, size_of
from roi_qdrant.profiles.visual.histograms import LAYOUT_GRID, Canvas, edge_shares, histograms, to_canvas
from roi_qdrant.profiles.visual.object_saliency import main_object, object_saliency
from roi_qdrant.profiles.visual.sketches import SKETCH_SIZE, to_sketch
from roi_qdrant.profiles.visual.tiles import WHOLE, tiling

BOX_SCALE = 0.25
"""The share of a picture's working area at which a box is described: that of a stored tile."""
_REGION_COLUMNS = ("boxes", "centroids", "colors", "textures", "vectors")


class VisualProfile(Profile):
    """Same look: colour, texture, layout, crops and copies."""

    name = "visual"
    scoring_parameters = frozenset({"expansion"})
    rerank_share = 0.15
    holds_gil = True
    sketch_size = SKETCH_SIZE

    expansion: bool = True
    """Whether a search is repeated with what its best matches have in common."""

    @property
    def side(self) -> int:
        return 128

    @property
    def global_space(self) -> Space:
        return Space(size_of("global"))

    @property
    def region_space(self) -> Space:
        return Space(size_of("region"))

    def extract(self, picture: Picture, boxes: Sequence[Box] = ()) -> Features:
        tiles, grid, enlargement = tiling(picture.size)
        canvas = to_canvas(picture.pixels, enlargement)
        corners = np.vstack([main_object(_saliency(canvas)), WHOLE, tiles])
        own = self._describe(canvas, picture.size, corners, grid, ("roi", "whole") + ("tile",) * len(tiles))
        if not len(boxes):
            return own
        parts = [own, *(self.extract_box(picture, box) for box in boxes)]
        columns: dict[str, Any] = {
            name: np.vstack([getattr(part, name) for part in parts]) for name in _REGION_COLUMNS
        }
        kinds = tuple(kind for part in parts for kind in part.kinds)
        return replace(own, kinds=kinds, weights=area_weights(columns["boxes"][:, 2:]), **columns)

    def extract_box(self, picture: Picture, box: Box) -> Features:
        canvas = to_canvas(picture.crop(box), BOX_SCALE)
        found = self._describe(canvas, box[2:], WHOLE, LAYOUT_GRID, ("box",))
        centroid = (np.array([box[:2]]) + np.array(box[2:]) / 2) / picture.size
        return replace(found, size=picture.size, boxes=np.array([box]), centroids=centroid.astype(np.float32))

    def saliency(self, picture: Picture) -> Array:
        return _saliency(to_canvas(picture.pixels, tiling(picture.size).enlargement))

    def similarities(self, query: Query, stored: FeatureStack) -> Array:
        return matching.region_similarities(query, stored)

    def region_share(self, query: Query) -> float:
        return matching.region_share(query)

    def image_scores(self, query: Query, stored: FeatureStack, best_match: Array) -> Array:
        return matching.image_scores(query, stored, best_match)

    def expand(self, query: Query, stored: FeatureStack, similarities: Array, scores: Array) -> Query | None:
        return matching.expand(query, stored, similarities, scores) if self.expansion else None

    def probes(self, query: Query) -> list[Probe]:
        return matching.probes(query)

    def locate(self, query: Query, stored: FeatureStack, similarities: Array, images: Array) -> Array:
        locate = placing.picture_boxes if query.box is None else placing.refined_boxes
        return locate(query, stored, similarities, images)

    def _describe(
        self,
        canvas: Canvas,
        size: tuple[int, int],
        corners: Array,
        grid: tuple[int, int],
        kinds: tuple[Kind, ...],
    ) -> Features:
        found = histograms(canvas, corners, grid)
        weights = area_weights(corners[:, 2:] - corners[:, :2])
        return Features(
            size=size,
            vector=describe("global", found, shipped_projections(), weights),
            kinds=kinds,
            boxes=to_boxes(corners, size),
            weights=weights,
            centroids=((corners[:, :2] + corners[:, 2:]) / 2).astype(np.float32),
            colors=color_moments(canvas.hsv, to_boxes(corners, canvas.hsv.shape[1::-1])),
            textures=edge_shares(found),
            vectors=describe("region", found, shipped_projections()),
            sketch=to_sketch(canvas.opponent, size),
        )


def _saliency(canvas: Canvas) -> Array:
    return object_saliency(canvas.opponent, block_variance(canvas.grey))
