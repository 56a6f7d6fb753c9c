"""The same kind of object, in clutter: the papers' best-match score over segments of neural patch tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import Field

from roi_qdrant.encoders import Encoder
from roi_qdrant.encoders.dinov2 import DEFAULT_MODEL, Dinov2Encoder
from roi_qdrant.encoders.model import Source
from roi_qdrant.encoders.runtime import Device
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array, Box, Features, FeatureStack, Picture, Query
from roi_qdrant.profiles.base import Familiarity, Probe, Profile, Space
from roi_qdrant.profiles.semantic import discovery, pseudo_feedback, regions
from roi_qdrant.profiles.semantic.objects import foreground
from roi_qdrant.profiles.semantic.placing import LEAST_SOURCE_FIT, part_fits, place, source_fit
from roi_qdrant.profiles.semantic.queries import describe_box, describe_unboxed, one_region, thing_share
from roi_qdrant.profiles.semantic.regions import COLOR_SHARE, GLOBAL_COLORS, REGION_COLORS

_WHOLE_BOX = 0.9  # a box over this share of its picture asks for the picture
_BOX_COLOR_SHARE, _CUT_OUT_COLOR_SHARE, _PICTURE_COLOR_SHARE = 0.05, 0.1, 0.3
_GLOBAL_SHARE = 0.4
_POSITION_DEVIATION = 0.25
_COPY_COSINES = (0.9, 0.98)
_COPY_LIFT = 0.75  # below 1, so that frames of one scene are still ordered by the box


@dataclass(frozen=True, eq=False)
class _Refined(Query):
    """A query after expansion, when the first round's candidates are still at hand."""

    source_fit: float = field(kw_only=True)  # how well its parts must fit an image for it to be cut from that


class SemanticProfile(Profile):
    """To use another network, subclass this with a `name` and an `encoder` of your own."""

    name = "semantic"
    scoring_parameters = frozenset({"model", "device", "expansion"})
    rerank_share = 0.8
    sketch_size = regions.SKETCH_SIZE

    model: Source = DEFAULT_MODEL
    """A Hugging Face id, or a folder that holds `model.safetensors` and `config.json`."""
    device: Device = "auto"
    patches: int = Field(288, ge=64, le=1369)
    """The resolution: how many patches a picture is cut into."""
    expansion: bool = True
    """Whether a search is repeated with what the cluster of its best matches has in common."""

    @property
    def encoder(self) -> Encoder:
        return Dinov2Encoder(self.model, self.device)

    @property
    def side(self) -> int:
        return round(self.encoder.patch_side * self.patches**0.5)

    @property
    def global_space(self) -> Space:
        return Space(self.encoder.summary_width + GLOBAL_COLORS)

    @property
    def region_space(self) -> Space:
        return Space(self.encoder.patch_width + REGION_COLORS)

    def prepare(self) -> dict[str, Any]:
        return self.encoder.prepare()

    def extract(self, picture: Picture, boxes: Sequence[Box] = ()) -> Features:
        tokens = regions.encode(self.encoder, picture.pixels, self.patches)
        return regions.describe_picture(tokens, picture, boxes)

    def extract_query(self, picture: Picture) -> Features:
        return describe_unboxed(self.encoder, self.patches, picture)

    def extract_box(self, picture: Picture, box: Box) -> Features:
        if box[2] * box[3] > _WHOLE_BOX * picture.size[0] * picture.size[1]:
            return self.extract_query(picture)
        return describe_box(self.encoder, self.patches, picture, box)

    def find_objects(self, picture: Picture, familiarity: Familiarity) -> list[Box]:
        return discovery.find_objects(self.encoder, self.patches, picture, familiarity)

    def saliency(self, picture: Picture) -> Array:
        tokens = regions.encode(self.encoder, picture.pixels, self.patches)
        return foreground(unit(tokens.patches), tokens.attention)

    def similarities(self, query: Query, stored: FeatureStack) -> Array:
        similarities = _similarities(query, stored)
        if thing_share(query.features):
            # The picture that it was cut from holds all of its parts, though no region there may be it.
            fits = part_fits(query.features, stored, similarities)
            least = query.source_fit if isinstance(query, _Refined) else LEAST_SOURCE_FIT
            lift = np.interp(fits, (least, (least + 1) / 2, 1), (0, _COPY_LIFT, 1))[stored.owners]
            alone = _similarities(_thing(query), stored)[0]
            similarities[-1] = alone + lift * (1 - alone)
        return similarities

    def region_share(self, query: Query) -> float:
        if _is_object(query):
            return 1.0
        return 1 - _GLOBAL_SHARE * (1 - _shares(query)[2]) * (1 - thing_share(query.features))

    def image_scores(self, query: Query, stored: FeatureStack, best_match: Array) -> Array:
        if _is_object(query):
            # A copy of the example holds what was boxed, however small it is there.
            lift = np.interp(stored.global_vectors @ query.features.vector, _COPY_COSINES, (0, _COPY_LIFT))
            return best_match + lift * (1 - best_match)
        overall = _to_score(stored.global_vectors @ _weigh(query, query.features.vector, GLOBAL_COLORS))
        return best_match + (1 - self.region_share(query)) * (overall - best_match)

    def expand(self, query: Query, stored: FeatureStack, similarities: Array, scores: Array) -> Query | None:
        if not self.expansion or not _shares(query)[1]:
            return None
        images = np.argsort(-scores, kind="stable")[: pseudo_feedback.DEPTH]
        images = images[scores[images] >= 0]  # a region filter rules the others out
        if len(images) < pseudo_feedback.FEWEST:
            return None
        features = query.features
        if _is_object(query) or thing_share(features):
            rows = [stored.starts[image] + similarities[-1, stored.rows(image)].argmax() for image in images]
            vector = _refine(_thing(query), features.vectors[-1], stored.vectors[rows], REGION_COLORS)
            features = replace(features, vectors=np.vstack([features.vectors[:-1], vector]))
        if not _is_object(query):
            vector = _refine(query, features.vector, stored.global_vectors[images], GLOBAL_COLORS)
            features = replace(features, vector=vector)
        least = source_fit(part_fits(features, stored, similarities)) if thing_share(features) else 1
        return _Refined(features, query.box, query.weights, source_fit=least)

    def probes(self, query: Query) -> list[Probe]:
        features = query.features
        overall = unit(_weigh(query, features.vector, GLOBAL_COLORS))
        # A first round must hold the images that expansion reads, though each has several like regions.
        first, share = not isinstance(query, _Refined), thing_share(features)
        if _is_object(query):
            return [Probe("images", overall, 0.1), _thing_probe(query, first)]
        own = features.weights[:-1] if share else features.weights
        heaviest = features.vectors[np.argsort(-own, kind="stable")[:3]]
        return [
            Probe("images", overall, 2.5 if first else 0.75, effort=0.4),
            *(Probe("regions", one, 0.5, effort=0.3) for one in unit(_weigh(query, heaviest, REGION_COLORS))),
            *([_thing_probe(query, first)] if share else []),
        ]

    def locate(self, query: Query, stored: FeatureStack, similarities: Array, images: Array) -> Array:
        return place(query.features, stored, similarities, images)


def _is_object(query: Query) -> bool:
    """Whether the query is one region, rather than a picture with its main object and parts."""
    return len(query.features.kinds) == 1


def _thing(query: Query) -> Query:
    """The query's last region alone: its box, or the thing that a cut-out shows."""
    return Query(one_region(query.features, -1), weights=query.weights)


def _thing_probe(query: Query, first: bool) -> Probe:
    vector = _weigh(_thing(query), query.features.vectors[-1], REGION_COLORS)
    return Probe("regions", unit(vector), 8.0 if first else 3.0)


def _similarities(query: Query, stored: FeatureStack) -> Array:
    similarities = _to_score(_weigh(query, query.features.vectors, REGION_COLORS) @ stored.vectors.T)
    if position := _shares(query)[2]:
        distances = np.square(query.features.centroids[:, None] - stored.centroids).sum(axis=2)
        similarities += position * (np.exp(-distances / (2 * _POSITION_DEVIATION**2)) - similarities)
    return similarities


def _shares(query: Query) -> tuple[float, float, float]:
    alone = _CUT_OUT_COLOR_SHARE if thing_share(query.features) else _BOX_COLOR_SHARE
    color = alone if _is_object(query) else _PICTURE_COLOR_SHARE
    return query.weights.shares(color, 1 - color, 0)


def _gains(query: Query, size: int, colors: int) -> Array:
    """Factors that make a vector's product with a stored one the query's blend of both parts' cosines."""
    color, texture, _ = _shares(query)
    color = color / (color + texture) if color + texture else COLOR_SHARE
    gains = np.array([(1 - color) / (1 - COLOR_SHARE), color / COLOR_SHARE], np.float32)
    return np.repeat(gains, [size - colors, colors])


def _weigh(query: Query, vectors: Array, colors: int) -> Array:
    return vectors * _gains(query, vectors.shape[-1], colors)


def _refine(query: Query, vector: Array, matches: Array, colors: int) -> Array:
    return pseudo_feedback.refine(vector, matches, _gains(query, len(vector), colors))


def _to_score(cosines: Array) -> Array:
    return np.clip((1 + cosines) / 2, 0, 1)
