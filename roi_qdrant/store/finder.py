"""Asking Qdrant for the images near some vectors, under one filter."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import Json, Level, Nearest, Sparse, wire_id, with_keys
from roi_qdrant.filters.qdrant import for_regions
from roi_qdrant.filters.tree import Filter, PointTest, as_wire, both
from roi_qdrant.ids import Key, owner_of
from roi_qdrant.models import Array
from roi_qdrant.store.metadata import query_vector
from roi_qdrant.store.reader import PRESENT
from roi_qdrant.store.records import owner_in
from roi_qdrant.store.schema import MAIN_SPACE, TEXT_SPACE
from roi_qdrant.store.store import Store


class Request(NamedTuple):
    collection: Level
    vector: Array
    limit: int
    effort: float = 1.0
    space: str = MAIN_SPACE


class Finder:
    """For one search. A region may outlive its image or its metadata, so it finds only candidates."""

    def __init__(
        self, store: Store, filter: Filter | None = None, among: Sequence[Key] | None = None
    ) -> None:
        self._store, self._engine = store, store._engine
        if store.scope:  # the engine holds to it anyway, but a search is planned by its filter
            filter = both(filter, store.scope.filter)
        self._filter = both(
            filter, None if among is None else Filter((PointTest("has_id", [*map(wire_id, among)]),))
        )
        if filter:
            store.catch_up()
        self._region_filter, self.filters_regions = for_regions(self._filter, store.manifest.bulky_fields)
        self._answers: list[tuple[Nearest, bool]] = []

    def few(self, most: int) -> list[Key] | None:
        """The images that pass, if there is a filter and they are no more than this."""
        if not self._filter:
            return None
        passing = self._engine.scroll("images", (), self._narrowed(self._filter), most + 1)
        keys = [key for key, _ in islice(passing, most + 1)]
        return keys if len(keys) <= most else None

    def near(self, requests: Sequence[Request]) -> tuple[list[Key], bool]:
        """The images that these find, and whether any reached its limit. None is sent twice."""
        filters = {"images": self._narrowed(self._filter), "regions": self._narrowed(self._region_filter)}
        asked = [
            Nearest(
                one.collection, one.vector.tolist(), one.limit, filters[one.collection], one.effort, one.space
            )
            for one in requests
        ]
        sent = [request for request, _ in self._answers]
        new = [request for request in asked if request not in sent]
        found: dict[Level, list[Key]] = {"images": [], "regions": []}
        for request, keys in zip(new, self._engine.nearest(new), strict=True):
            found[request.level] += keys
            self._answers.append((request, len(keys) >= request.limit))
        filled = any(full and request in asked for request, full in self._answers)
        return found["images"] + self._owners(found["regions"]), filled

    @property
    def skips_missing(self) -> bool:
        """Whether `near` leaves out missing images, as it does once the store has fetched one."""
        return self._store._met_missing

    def matching(self, space: str, vector: Sparse, limit: int) -> dict[Key, float]:
        return self._engine.match_sparse(space, vector, limit, self._narrowed(self._filter), None)

    def with_words(self, text: str, limit: int) -> dict[Key, float]:
        return self._bm25(text, limit, as_wire(both(self._filter, PRESENT)))

    def word_scores(self, text: str, keys: Sequence[Key]) -> dict[Key, float]:
        scores = (self._bm25(text, len(some), with_keys(some)) for some in batched(keys, 1000))
        return {key: score for some in scores for key, score in some.items()}

    def _bm25(self, text: str, limit: int, filter: Json | None) -> dict[Key, float]:
        """A word's rarity is counted among the filtered images, so no other tenant's words weigh on it."""
        vector, corpus = query_vector(text), as_wire(both(self._filter, PRESENT))
        return self._engine.match_sparse(TEXT_SPACE, vector, limit, filter, corpus) if vector else {}

    def _narrowed(self, filter: Filter | None) -> Json | None:
        return as_wire(both(filter, PRESENT if self.skips_missing else None))

    def _owners(self, regions: list[Key]) -> list[Key]:
        owners = [*map(owner_of, regions)]
        unknown = [region for region, owner in zip(regions, owners, strict=True) if owner is None]
        named = self._engine.retrieve("regions", unknown, ["image"]) if unknown else {}
        return [*(one for one in owners if one is not None), *(owner_in(*one) for one in named.items())]
