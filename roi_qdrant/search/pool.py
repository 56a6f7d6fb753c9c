"""The images that a search scores, and where they come from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from roi_qdrant.ids import Key
from roi_qdrant.models import FIRST, Array
from roi_qdrant.profiles.base import Lookup, Part
from roi_qdrant.profiles.library import Library
from roi_qdrant.search.scoring import Intent, Stacks
from roi_qdrant.store.records import Found
from roi_qdrant.store.schema import Blobs


@dataclass(frozen=True)
class Pool:
    images: list[Found]
    stacks: Stacks
    thumbnails: Array
    blobs: Callable[[Sequence[Key], Sequence[str]], Mapping[Key, Blobs]]

    @classmethod
    def of(cls, library: Library, images: list[Found], parts: Sequence[str] = (FIRST,)) -> Pool:
        """The images must have been fetched with the `ranking_blobs` of these parts."""
        stacks = {}
        for name in parts:
            scorer = library.parts.scorers[name]
            stacks[name], thumbnails = scorer.packer.unpack(library.store.blobs_at_hand(images, scorer.blob))
        return cls(images, stacks, thumbnails, library.store.blobs)

    def __add__(self, more: Pool) -> Pool:
        stacks = {name: stack + more.stacks[name] for name, stack in self.stacks.items()}
        thumbnails = np.concatenate([self.thumbnails, more.thumbnails])
        return Pool(self.images + more.images, stacks, thumbnails, self.blobs)

    @property
    def sizes(self) -> Array:
        return next(iter(self.stacks.values())).sizes

    def spread(self, scores: Mapping[Key, float]) -> Array:
        """(N,) in the pool's order, with 0 for those that have none."""
        return np.array([scores.get(image.key, 0.0) for image in self.images])


def ranking_blobs(library: Library, parts: Sequence[str] = (FIRST,)) -> list[str]:
    return [library.parts.scorers[name].blob for name in parts]


class Source(Protocol):
    """Where candidates come from, which is all that `search`, `rerank`, `hybrid` and `evaluate` differ in."""

    def pool(self) -> Pool | None:
        """All that has been added so far."""

    def add_similar(self, intent: Intent, depth: int, least: int) -> bool:
        """Add at least `least` images, if so many exist. Returns whether a deeper look could find more."""
        return False

    def avoid(self, key: str, values: Collection[Any]) -> bool:
        """From now on, add as similar only images with another value of `key`. Returns whether it can."""
        return False

    def add_with_words(self, text: str, depth: int) -> tuple[Mapping[Key, float], bool]:
        """Add the best matches of the text. Returns every candidate's BM25, and whether more would match."""
        return {}, False

    def add_looked_up(self, part: Part, lookup: Lookup) -> Mapping[Key, float]:
        """Add what a part finds in a space of its own, and return the scores."""
        return {}
