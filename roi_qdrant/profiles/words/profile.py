"""Where is "a red bicycle"? Regions in the space of a text encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from roi_qdrant.encoders import owlvit, runtime, siglip
from roi_qdrant.encoders.model import Source
from roi_qdrant.encoders.runtime import Device
from roi_qdrant.errors import InputError
from roi_qdrant.features.boxes import to_boxes
from roi_qdrant.models import Array, Box, Features, FeatureStack, Picture, Query
from roi_qdrant.profiles.base import Familiarity, Probe, Profile, Space
from roi_qdrant.profiles.words import matching, names, pictures, regions
from roi_qdrant.profiles.words.matching import GLOBAL_SHARE, NAME_WEIGHT, Phrase

_NO_NAME = np.zeros(names.WIDTH, np.float32)
_PLAUSIBLE = 0.3  # under this score, boxes that fit as well as the first are boxes of nothing
_SCENE = 0.8  # a box over this share of its picture is no object in it


class WordsProfile(Profile):
    name = "words"
    version = 2
    scoring_parameters = frozenset({"model", "detector", "device"})
    rerank_share = 0.8

    patches: int = Field(256, ge=64, le=1024)
    """The resolution at which things are boxed, in patches of 32 by 32 pixels."""
    model: Source = siglip.DEFAULT_MODEL
    """A Hugging Face id, or a folder that holds `model.safetensors`, `config.json` and `tokenizer.model`."""
    detector: Source = owlvit.DEFAULT_MODEL
    """The same for the model that proposes boxes, whose tokenizer is `merges.txt`."""
    device: Device = "auto"

    @property
    def _siglip(self) -> siglip.Siglip:
        return siglip.Siglip(self.model, self.device)

    @property
    def _owlvit(self) -> owlvit.OwlVit:
        return owlvit.OwlVit(self.detector, self.device)

    @property
    def side(self) -> int:
        return round(owlvit.PATCH_SIDE * self.patches**0.5)

    @property
    def global_space(self) -> Space:
        return Space(siglip.WIDTH)

    @property
    def region_space(self) -> Space:
        return Space(siglip.WIDTH + names.WIDTH)

    def prepare(self) -> dict[str, Any]:
        models = self._siglip.files, self._owlvit.files
        return {one.family: runtime.prepare(one, self.device)["sha256"] for one in models}

    def extract(self, picture: Picture, boxes: Sequence[Box] = ()) -> Features:
        proposals = self._owlvit.propose(picture.pixels, self.patches)
        return regions.describe(self._siglip, proposals, picture, boxes)

    def extract_box(self, picture: Picture, box: Box) -> Features:
        return regions.one_region(self._siglip.look(picture.crop(box)), _NO_NAME, picture.size, box)

    def describe_words(self, text: str) -> Query:
        if not (text := " ".join(text.split())):
            raise InputError("give some words to search for")
        if text.encode(errors="ignore").decode() != text:  # such as a command's argument in another encoding
            raise InputError("these words are not valid Unicode")
        view = self._siglip.read(text)  # first, since it refuses a text that is too long
        name = names.of_phrase(text, self._owlvit.read(names.caption(text)), view)
        return Phrase(regions.one_region(view, name, (1, 1), (0, 0, 1, 1)), (0, 0, 1, 1))

    def similarities(self, query: Query, stored: FeatureStack) -> Array:
        if isinstance(query, Phrase):
            return matching.similarities(query, stored)[None]
        return pictures.likeness(_views(query.features.vectors) @ _views(stored.vectors).T)

    def region_share(self, query: Query) -> float:
        return 1.0 if isinstance(query, Phrase) else 1 - GLOBAL_SHARE

    def image_scores(self, query: Query, stored: FeatureStack, best_match: Array) -> Array:
        overall = pictures.likeness(stored.global_vectors @ query.features.vector)
        return best_match + (1 - self.region_share(query)) * (overall - best_match)

    def locate(self, query: Query, stored: FeatureStack, similarities: Array, images: Array) -> Array:
        fitness = 1 if isinstance(query, Phrase) else pictures.fitness_as_box(stored)
        return super().locate(query, stored, similarities * fitness, images)

    def further_boxes(
        self, query: Query, stored: FeatureStack, similarities: Array, images: Array
    ) -> list[list[Box]]:
        return [
            matching.further_boxes(query, stored, image)
            if isinstance(query, Phrase) and similarities[0, stored.rows(image)].max() > _PLAUSIBLE
            else []
            for image in images
        ]

    def find_objects(self, picture: Picture, familiarity: Familiarity) -> list[Box]:
        corners, _ = regions.things(self._owlvit.propose(picture.pixels, self.patches))
        corners = corners[(corners[:, 2:] - corners[:, :2]).prod(axis=1) < _SCENE]
        return [*map(tuple, to_boxes(corners, picture.size, nearest=True).tolist())]

    def index_vectors(self, features: Features) -> tuple[Array, Array]:
        """With its picture's share mixed in, a region's product with a phrase is about the evidence."""
        vectors = features.vectors.copy()
        _views(vectors)[:] += GLOBAL_SHARE * (features.vector - _views(vectors))
        return features.vector, vectors

    def probes(self, query: Query) -> list[Probe]:
        view = query.features.vector
        name = query.features.vectors[0, siglip.WIDTH :] if isinstance(query, Phrase) else _NO_NAME
        region = np.concatenate([view, name * NAME_WEIGHT / siglip.LOGIT_SCALE])
        # A text's vector lies far from every picture's, so a graph must be explored widely for it.
        return [Probe("images", view, 0.6, effort=3), Probe("regions", region, 1.5, effort=8)]


def _views(vectors: Array) -> Array:
    return vectors[:, : siglip.WIDTH]
