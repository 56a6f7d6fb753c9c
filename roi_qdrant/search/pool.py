"""The images that a search scores, and where they come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from roi_qdrant.ids import Key
from roi_qdrant.models import Array, FeatureStack
from roi_qdrant.profiles.base import Lookup, Part
from roi_qdrant.profiles.library import Library
from roi_qdrant.profiles.parts import PACKED
from roi_qdrant.search.scoring import Intent
from roi_qdrant.store.records import Found
from roi_qdrant.store.schema import Blobs


@dataclass(frozen=True)
class Pool:
    images: list[Found]
    stack: FeatureStack
    thumbnails: Array
    blobs: Callable[[Sequence[Key], Sequence[str]], Mapping[Key, Blobs]]

    @classmethod
    def of(cls, library: Library, images: list[Found]) -> "Pool":
        stack, thumbnails = library.parts.packer.unpack(library.store.blobs_at_hand(images, PACKED))
        return cls(images, stack, thumbnails, library.store.blobs)

    def __add__(self, more: "Pool") -> "Pool":
        thumbnails = np.concatenate([self.thumbnails, more.thumbnails])
        return Pool(self.images + more.images, self.stack + more.stack, thumbnails, self.blobs)

    def spread(self, scores: Mapping[Key, float]) -> Array:
        """(N,) in the pool's order, with 0 for those that have none."""
        return np.array([scores.get(image.key, 0.0) for image in self.images])


class Source(Protocol):
    """Where candidates come from, which is all that `search`, `rerank`, `hybrid` and `evaluate` differ in."""

    def pool(self) -> Pool | None:
        """All that has been added so far."""

    def add_similar(self, intent: Intent, depth: int, least: int) -> bool:
        """Add at least `least` images, if so many exist. Returns whether a deeper look could find more."""
        return False

    def add_with_words(self, text: str, depth: int) -> tuple[Mapping[Key, float], bool]:
        """Add the best matches of the text. Returns every candidate's BM25, and whether more would match."""
        return {}, False

    def add_looked_up(self, part: Part, lookup: Lookup) -> Mapping[Key, float]:
        """Add what a part finds in a space of its own, and return the scores."""
        return {}
