"""Where is "a red bicycle"? Regions in the space of a text encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from roi_qdrant.encoders import owlvit, runtime, siglip
from roi_qdrant.encoders.model import Source
from roi_qdrant.encoders.runtime import Device
from roi_qdrant.errors import InputError
from roi_qdrant.models import Array, Box, Features, FeatureStack, Picture, Query
from roi_qdrant.profiles.base import Profile, Space
from roi_qdrant.profiles.words import regions

_PATCHES = 196
_GLOBAL_SHARE = 0.5


class WordsProfile(Profile):
    name = "words"
    scoring_parameters = frozenset({"model", "detector", "device"})
    rerank_share = 0.8

    model: Source = siglip.DEFAULT_MODEL
    """A Hugging Face id, or a folder that holds `model.safetensors`, `config.json` and `tokenizer.model`."""
    detector: Source = owlvit.DEFAULT_MODEL
    """The same for the model that proposes boxes, which needs no tokenizer."""
    device: Device = "auto"

    @property
    def _siglip(self) -> siglip.Siglip:
        return siglip.Siglip(self.model, self.device)

    @property
    def _owlvit(self) -> owlvit.OwlVit:
        return owlvit.OwlVit(self.detector, self.device)

    @property
    def side(self) -> int:
        return round(owlvit.PATCH_SIDE * _PATCHES**0.5)

    @property
    def global_space(self) -> Space:
        return Space(siglip.WIDTH)

    @property
    def region_space(self) -> Space:
        return Space(siglip.WIDTH)

    def prepare(self) -> dict[str, Any]:
        models = self._siglip.files, self._owlvit.files
        return {one.family: runtime.prepare(one, self.device)["sha256"] for one in models}

    def extract(self, picture: Picture, boxes: Sequence[Box] = ()) -> Features:
        return regions.describe(self._siglip, self._owlvit.propose(picture.pixels, _PATCHES), picture, boxes)

    def extract_box(self, picture: Picture, box: Box) -> Features:
        features = self.extract(picture, [box])
        return regions.one_region(features.vectors[-1], features.vectors[-1], picture.size, box)

    def describe_words(self, text: str) -> Query:
        if not text.strip():
            raise InputError("give some words to search for")
        vector = self._siglip.read(" ".join(text.split()))
        return Query(regions.one_region(vector, vector, (1, 1), (0, 0, 1, 1)), (0, 0, 1, 1))

    def similarities(self, query: Query, stored: FeatureStack) -> Array:
        return np.clip((1 + query.features.vectors @ stored.vectors.T) / 2, 0, 1)

    def region_share(self, query: Query) -> float:
        return 1 - _GLOBAL_SHARE

    def image_scores(self, query: Query, stored: FeatureStack, best_match: Array) -> Array:
        overall = (1 + stored.global_vectors @ query.features.vector) / 2
        return best_match + _GLOBAL_SHARE * (overall - best_match)
