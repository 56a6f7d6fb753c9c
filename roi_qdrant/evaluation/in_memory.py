"""Images that are all at hand, as the candidates of every search, with no store."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from roi_qdrant.ids import Key
from roi_qdrant.models import Array, FeatureStack, Query
from roi_qdrant.profiles import Lookup, Part
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.search.pool import Pool, Source
from roi_qdrant.store.records import Found
from roi_qdrant.store.schema import Encoded


class InMemory(Source):
    """An image's key is its position."""

    def __init__(self, parts: Parts, images: Sequence[Encoded]) -> None:
        self._parts, self._images = parts, images
        stacks = {
            name: FeatureStack.of([one.regions[scorer.space].features for one in images])
            for name, scorer in parts.scorers.items()
        }
        found = [Found(key, {}) for key in range(len(images))]
        self._pool = Pool(
            found, stacks, np.empty(0), lambda keys, _: {key: images[int(key)].blobs for key in keys}
        )
        self._postings = cache(self._invert)

    def pool(self) -> Pool:
        return self._pool

    def query(self, image: int) -> Query:
        return self._parts.stored_query(self._images[image].features, self._images[image].blobs)

    def add_looked_up(self, part: Part, lookup: Lookup) -> Mapping[Key, float]:
        """The scores that Qdrant would give."""
        name, space = part.qualified(lookup.space), part.vector_spaces()[lookup.space]
        if space is None:
            scores = self._sparse_scores(name, *map(np.asarray, lookup.vector))
            best = np.argsort(-scores, kind="stable")[: lookup.limit].tolist()
            return {image: float(scores[image]) for image in best if scores[image] > 0}
        vectors = np.array([one.vectors[name] for one in self._images])
        distances = (
            -vectors @ lookup.vector
            if space.distance == "dot"
            else np.square(vectors - lookup.vector).sum(axis=1)
        )
        return {
            image: 1 / rank for rank, image in enumerate(np.argsort(distances)[: lookup.limit].tolist(), 1)
        }

    def _sparse_scores(self, name: str, terms: Array, weights: Array) -> Array:
        stored, values, owners = self._postings(name)
        starts = np.searchsorted(stored, terms)
        counts = np.searchsorted(stored, terms, side="right") - starts
        rarity = np.log((len(self._images) - counts + 0.5) / (counts + 0.5) + 1)
        rows = np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
        return np.bincount(owners[rows], values[rows] * (weights * rarity).repeat(counts), len(self._images))

    def _invert(self, name: str) -> tuple[Array, Array, Array]:
        """Every term of a sparse space in order, with its weight and its image."""
        vectors = [one.vectors.get(name, ([], [])) for one in self._images]
        terms, values = (np.concatenate([vector[column] for vector in vectors]) for column in (0, 1))
        order = np.argsort(terms, kind="stable")
        return (
            terms[order],
            values[order],
            np.arange(len(vectors)).repeat([len(one[0]) for one in vectors])[order],
        )
