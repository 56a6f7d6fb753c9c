"""The images that one search will score exactly, gathered from Qdrant."""

import math
from collections.abc import Iterable
from itertools import islice

import numpy as np

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import Json, Nearest, Sparse, all_of, with_keys
from roi_qdrant.filters.qdrant import for_regions
from roi_qdrant.ids import Key, key_of, owner_of
from roi_qdrant.profiles import Probe
from roi_qdrant.search.examples import Intent
from roi_qdrant.search.options import SearchOptions
from roi_qdrant.search.ranked import Ranked
from roi_qdrant.store.records import HIT_FIELDS
from roi_qdrant.store.store import PRESENT, Loaded, Store

FEW = 400  # a filter that keeps no more than this many images has them all scored
_BLIND_DEPTH = 4  # how much deeper to look among regions when Qdrant cannot apply every condition there
_SCAN_PAGE = 1000


class Candidates:
    def __init__(self, store: Store, options: SearchOptions) -> None:
        self._store, self._engine, self._options = store, store.engine, options
        self._payloads: dict[Key, Json] = {}
        self._asked: set[Key] = set()
        self._sent: list[Nearest] = []
        self._filled: list[Nearest] = []
        self._loaded: Loaded | None = None
        self._complete = options.among is not None
        if options.among is not None:
            self._fetch(options.among)
        elif options.filter:
            passing = self._engine.scroll("images", (), self._filter(), FEW + 1)
            keys = [key for key, _ in islice(passing, FEW + 1)]
            self._complete = len(keys) <= FEW
            if self._complete:
                self._fetch(keys)

    def load(self) -> Loaded | None:
        """Each round's are in key order, so that ties fall the same way on every engine."""
        if keys := sorted(self._payloads.keys() - (self._loaded.keys if self._loaded else ()), key=int):
            new = self._store.load({key: self._payloads[key] for key in keys})
            self._loaded = self._loaded + new if self._loaded else new
        return self._loaded

    def add_similar(self, intent: Intent, depth: int, least: int = 1) -> bool:
        """Add at least `least` images, if so many exist. Returns whether a deeper look could find more."""
        if self._complete:
            return False
        if self._options.exact:
            return self._scan(intent, max(depth, least))
        had_missing = self._store.has_missing
        requests = self._requests(intent, depth, least)
        # Expansion may leave some of a query's vectors as they were.
        new = [request for request in requests if request not in self._sent]
        self._sent += new
        images: list[Key] = []
        regions: list[Key] = []
        for request, keys in zip(new, self._engine.nearest(new), strict=True):
            (images if request.part == "images" else regions).extend(keys)
            if len(keys) >= request.limit:
                self._filled.append(request)
        self._fetch(images + self._owners(regions))
        if self._store.has_missing and not had_missing:
            return self.add_similar(intent, depth, least)
        return any(request in self._filled for request in requests)

    def add_matching(self, text: Sparse, depth: int) -> tuple[dict[Key, float], bool]:
        """Add the best matches of the text. Returns every candidate's BM25, and whether more would match."""
        corpus = all_of(self._options.filter, PRESENT)  # so that no other tenant's words weigh on these
        scores = self._engine.match_text(text, depth, corpus, corpus)
        more = len(scores) >= depth
        self._fetch(scores)
        if more:
            for keys in batched(self._payloads.keys() - scores.keys(), 1000):
                scores |= self._engine.match_text(text, len(keys), with_keys(keys), corpus)
        return scores, more

    def _filter(self) -> Json | None:
        # Most indexes hold no missing image, and any filter slows a graph search.
        return all_of(self._options.filter, PRESENT if self._store.has_missing else None)

    def _requests(self, intent: Intent, depth: int, least: int) -> list[Nearest]:
        region_filter, whole = for_regions(self._options.filter or {}, self._store.manifest.bulky_fields)
        region_filter = all_of(region_filter, PRESENT if self._store.has_missing else None)
        region_depth = depth if whole and not self._options.regions else depth * _BLIND_DEPTH

        def request(probe: Probe) -> Nearest:
            if probe.collection == "images":
                limit, filter = max(math.ceil(probe.depth * depth), least), self._filter()
            else:
                limit, filter = math.ceil(probe.depth * region_depth), region_filter
            return Nearest(probe.collection, probe.vector.tolist(), limit, filter, probe.effort)

        return [request(probe) for query in intent.positive for probe in self._store.profile.probes(query)]

    def _owners(self, regions: list[Key]) -> list[Key]:
        owners = [*map(owner_of, regions)]
        unknown = [region for region, owner in zip(regions, owners, strict=True) if owner is None]
        named = self._engine.retrieve("regions", unknown, ["image"]).values() if unknown else ()
        return [
            *(one for one in owners if one is not None),
            *(key_of(one["image"]) for one in named),
        ]

    def _fetch(self, keys: Iterable[Key]) -> None:
        """The filter is applied again here: only the image point is sure to be current and whole."""
        if new := set(keys) - self._asked:
            self._asked |= new
            for key, payload in self._engine.retrieve(
                "images", [*new], HIT_FIELDS, self._options.filter
            ).items():
                if payload["missing"]:
                    self._store.has_missing = True
                else:
                    self._payloads[key] = payload

    def _scan(self, intent: Intent, depth: int) -> bool:
        best: list[tuple[float, int, Key, Json]] = []
        stored = self._engine.scroll("images", HIT_FIELDS, all_of(self._options.filter, PRESENT), _SCAN_PAGE)
        for page in batched(stored, _SCAN_PAGE):
            loaded = self._store.load(dict(page))
            scores = Ranked(self._store.profile, intent, loaded, self._options.regions).scores
            best += [
                (-scores[n], int(page[n][0]), page[n][0], page[n][1])
                for n in np.argsort(-scores, kind="stable")[:depth]
            ]
            best = sorted(best, key=lambda entry: entry[:2])[:depth]
        self._payloads.update((key, payload) for _, _, key, payload in best)
        return len(best) >= depth
