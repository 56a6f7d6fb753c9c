"""The images that one search will score exactly, gathered from Qdrant."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from roi_qdrant.batching import batched
from roi_qdrant.filters.tree import Filter, both
from roi_qdrant.ids import Key
from roi_qdrant.models import FIRST
from roi_qdrant.profiles.base import Lookup, Part, Probe
from roi_qdrant.profiles.library import Library
from roi_qdrant.search.pool import Pool, Source, ranking_blobs
from roi_qdrant.search.scoring import Intent, Likeness, RegionFilter
from roi_qdrant.store.conditions import with_other_value
from roi_qdrant.store.finder import Finder, Request
from roi_qdrant.store.records import Found

FEW = 400  # a filter that keeps no more than this many images has them all scored
_BLIND_DEPTH = 4  # how much deeper to look among regions when Qdrant cannot apply every condition there
_SCAN_PAGE = 1000


class Given(Source):
    """Only these images, in this order."""

    def __init__(self, library: Library, images: Sequence[Found], parts: Sequence[str] = (FIRST,)) -> None:
        self._pool = Pool.of(library, [*images], parts) if images else None
        self._library, self._keys = library, [image.key for image in images]

    def pool(self) -> Pool | None:
        return self._pool

    def add_looked_up(self, part: Part, lookup: Lookup) -> Mapping[Key, float]:
        return _look_up(Finder(self._library.store, among=self._keys), part, lookup) if self._keys else {}


class Indexed(Source):
    """Any image that passes the filter. With `exact`, every one is scored."""

    def __init__(
        self,
        library: Library,
        parts: Sequence[str],
        filter: Filter | None = None,
        regions: RegionFilter | None = None,
        exact: bool = False,
    ) -> None:
        self._library, self._filter, self._regions, self._exact = library, filter, regions, exact
        self._parts, self._blobs = parts, ranking_blobs(library, parts)
        self._finder = Finder(library.store, filter)
        self._similar, self._similar_filter = self._finder, filter
        self._new: dict[Key, Found] = {}
        self._asked: set[Key] = set()
        self._pool: Pool | None = None
        few = self._finder.few(FEW)
        self._complete = few is not None
        self._fetch(few or ())

    def pool(self) -> Pool | None:
        """Each round's are in key order, so that ties fall the same way on every engine."""
        if self._new:
            new = Pool.of(self._library, [self._new[key] for key in sorted(self._new, key=int)], self._parts)
            self._pool, self._new = self._pool + new if self._pool else new, {}
        return self._pool

    def add_similar(self, intent: Intent, depth: int, least: int) -> bool:
        if self._complete:
            return False
        if self._exact:
            return self._scan(intent, max(depth, least))
        region_depth = depth if self._similar.filters_regions and not self._regions else depth * _BLIND_DEPTH

        def request(probe: Probe, space: str) -> Request:
            of_images = probe.collection == "images"
            limit = (
                max(math.ceil(probe.depth * depth), least)
                if of_images
                else math.ceil(probe.depth * region_depth)
            )
            return Request(probe.collection, probe.vector, limit, probe.effort, space)

        skipped_missing, scorers = self._finder.skips_missing, self._library.parts.scorers
        keys, more = self._similar.near(
            [
                request(probe, scorers[query.part].space)
                for query in intent.positive
                for probe in scorers[query.part].profile.probes(query)
            ]
        )
        self._fetch(keys)
        return (
            more if self._finder.skips_missing == skipped_missing else self.add_similar(intent, depth, least)
        )

    def avoid(self, key: str, values: Collection[Any]) -> bool:
        if others := with_other_value(self._library.store, key, values):
            self._similar_filter = both(self._filter, others)
            self._similar = Finder(self._library.store, self._similar_filter)
        return bool(others)

    def add_with_words(self, text: str, depth: int) -> tuple[Mapping[Key, float], bool]:
        scores = self._finder.with_words(text, depth)
        self._fetch(scores)
        if more := len(scores) >= depth:
            scores |= self._finder.word_scores(text, [*self._asked - scores.keys()])
        return scores, more

    def add_looked_up(self, part: Part, lookup: Lookup) -> Mapping[Key, float]:
        skipped_missing, scores = self._finder.skips_missing, _look_up(self._finder, part, lookup)
        self._fetch(scores)
        return scores if self._finder.skips_missing == skipped_missing else self.add_looked_up(part, lookup)

    def _fetch(self, keys: Iterable[Key]) -> None:
        """The filter is applied again here: only the image point is sure to be current and whole."""
        if new := set(keys) - self._asked:
            self._asked |= new
            self._new |= {
                one.key: one for one in self._library.store.fetch([*new], self._blobs, self._filter)
            }

    def _scan(self, intent: Intent, depth: int) -> bool:
        best: list[tuple[float, int, Found]] = []
        for page in batched(self._library.store.stream(self._blobs, self._similar_filter), _SCAN_PAGE):
            stacks = Pool.of(self._library, page, self._parts).stacks
            scores = Likeness(self._library.parts, intent, stacks, self._regions).scores
            best += [
                (-scores[n], int(page[n].key), page[n]) for n in np.argsort(-scores, kind="stable")[:depth]
            ]
            best = sorted(best, key=lambda entry: entry[:2])[:depth]
        self._new |= {image.key: image for *_, image in best if image.key not in self._asked}
        self._asked |= self._new.keys()
        return len(best) >= depth


def _look_up(finder: Finder, part: Part, lookup: Lookup) -> Mapping[Key, float]:
    space = part.qualified(lookup.space)
    if isinstance(lookup.vector, tuple):
        terms, weights = (np.asarray(column).tolist() for column in lookup.vector)
        return finder.matching(space, (terms, weights), lookup.limit) if terms else {}
    keys, _ = finder.near([Request("images", lookup.vector, lookup.limit, space=space)])
    return {key: 1 / rank for rank, key in enumerate(keys, 1)}
