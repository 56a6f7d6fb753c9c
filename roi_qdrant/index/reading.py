"""What can be asked of an index."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from roi_qdrant.errors import ImageError
from roi_qdrant.filters.where import Where
from roi_qdrant.host.collection import HostQuery
from roi_qdrant.host.hybrid import hybrid
from roi_qdrant.host.rerank import rerank
from roi_qdrant.host.results import read_results
from roi_qdrant.ids import key_of
from roi_qdrant.images.decode import ImageSource, Page
from roi_qdrant.index.handle import Handle
from roi_qdrant.models import Box, ImageId, Query, Weights
from roi_qdrant.profiles.library import Library
from roi_qdrant.progress import Progress, progress_bar
from roi_qdrant.search.candidates import Indexed
from roi_qdrant.search.examples import (
    Example,
    Examples,
    Stored,
    as_queries,
    file_of,
    intent_of,
    query_of,
    stored_file,
)
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.objects import MAX_OBJECTS, ObjectHits, object_boxes, search_each
from roi_qdrant.search.options import Options, check_count, check_number, declared, with_options
from roi_qdrant.search.pipeline import Search
from roi_qdrant.search.scoring import RegionFilter
from roi_qdrant.store.conditions import field_key
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.summary import IndexInfo, summarise

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

    from roi_qdrant.duplicates import Duplicate
    from roi_qdrant.duplicates.stock import NewFile


class Reading(Handle):
    @with_options("search")
    def search(
        self,
        image: Examples | None = None,
        box: Box | None = None,
        limit: int = 10,
        filter: Any = None,
        *,
        where: Where = None,
        negative: Examples | None = None,
        weights: Weights | None = None,
        regions: RegionFilter | None = None,
        **options: Any,
    ) -> list[Hit]:
        """The images most like `image`, or like a list of examples taken together, best first."""
        check_count("limit", limit)
        chosen, wanted = Options.of("search", options), self._filter(filter, where)
        if chosen.group_by is not None:
            chosen = replace(chosen, group_by=field_key(self._store, chosen.group_by))

        def run(library: Library) -> list[Hit]:
            intent = intent_of(library, image, box, negative, weights, chosen.verifies)
            search = Search(library.parts, intent, chosen, regions)
            with library.turn(library.store.is_folder and not chosen.exact):
                return search.hits(Indexed(library, intent.parts, wanted, regions, chosen.exact), limit)

        return self._read(run)

    def search_many(self, queries: Iterable[Examples], **options: Any) -> list[list[Hit]]:
        """One `search` for each query, with the same options."""
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
            return [*threads.map(lambda query: self.search(query, **options), as_queries(queries))]

    def search_objects(
        self,
        image: ImageSource | Stored,
        limit: int = 10,
        filter: Any = None,
        *,
        where: Where = None,
        max_objects: int = 5,
        **options: Any,
    ) -> list[ObjectHits]:
        """A box and its hits for each thing in the image, the best answered first. Options are `search`'s."""
        check_number("max_objects", max_objects, 1, MAX_OBJECTS, whole=True)
        source, wanted = self._read(lambda library: file_of(library, image)), self._filter(filter, where)
        ask = partial(self.search, source, filter=filter, where=where)
        verifies = self._library.parts.keypoints and options.get("verify") != "off"
        verified = ask(limit=10 * max_objects, verify="only") if verifies else []
        boxes = self._read(lambda library: object_boxes(library, source, wanted, verified, max_objects))
        return search_each(boxes, lambda box: ask(box, limit, **options), max_objects)

    def describe(self, image: Example, box: Box | None = None) -> Query:
        """Extract once, for use as the example of any number of searches."""
        return self._read(lambda library: query_of(library, image, box))

    @with_options("rerank")
    def rerank(
        self,
        image: Examples,
        candidates: Any,
        box: Box | None = None,
        limit: int | None = 10,
        *,
        negative: Examples | None = None,
        weights: Weights | None = None,
        **options: Any,
    ) -> list[Hit]:
        """Another system's results, best first, re-ordered by a blend of its scores and ours."""
        if limit is not None:
            check_count("limit", limit)
        chosen, results = Options.of("rerank", options), read_results(candidates)
        return self._read(
            lambda library: rerank(
                library,
                intent_of(library, image, box, negative, weights, chosen.verifies),
                results,
                limit,
                chosen,
            )
        )

    @with_options("hybrid")
    def hybrid(
        self,
        image: Examples,
        box: Box | None = None,
        limit: int = 10,
        *,
        candidates: int = 200,
        negative: Examples | None = None,
        weights: Weights | None = None,
        client: str | QdrantClient | None = None,
        **query: Any,
    ) -> list[Hit]:
        """Run `query_points(**query)` on the attached collection, and fuse it with our own candidates."""
        check_count("limit", limit)
        check_count("candidates", candidates)
        chosen = Options(**{one.name: query.pop(one.name) for one in declared("hybrid") if one.name in query})
        theirs = HostQuery(query)

        def run(library: Library) -> list[Hit]:
            host = self._host.reach(library.store.attached_collection(), client)
            intent = intent_of(library, image, box, negative, weights, chosen.verifies)
            return hybrid(library, intent, host, theirs, limit, candidates, chosen)

        return self._read(run)

    def duplicates(
        self,
        files: NewFile | Sequence[NewFile] | None = None,
        filter: Any = None,
        *,
        where: Where = None,
        workers: int | None = None,
        progress: bool | Progress = False,
        unreadable: Callable[[ImageError], object] = ImageError.raised,
    ) -> list[list[Duplicate]]:
        """Groups of copies, each with the best first. With `files` or folders, the groups that hold those.

        Nothing is changed. `unreadable` is called for each file that cannot be read, in place of raising.
        """
        from roi_qdrant.duplicates import find_duplicates
        from roi_qdrant.ingest.pool import local_workers

        new = [files] if isinstance(files, str | bytes | os.PathLike) else files
        wanted = self._filter(filter, where)
        with closing(local_workers(workers)) as pool, progress_bar(progress) as tell:
            return self._read(lambda library: find_duplicates(library, new, wanted, pool, tell, unreadable))

    def get(self, image_id: ImageId) -> StoredImage | None:
        return next(iter(self._store.get([key_of(image_id)]).values()), None)

    def file(self, image_id: ImageId) -> Page:
        """A stored image's file. If that is at a URL, its content is fetched."""
        return stored_file(self._library, image_id)

    def images(
        self,
        limit: int | None = None,
        after: ImageId | None = None,
        filter: Any = None,
        *,
        where: Where = None,
    ) -> Iterator[StoredImage]:
        """The searchable images in a fixed order. To page, pass the last id seen as `after`."""
        if limit is not None:
            check_count("limit", limit)
        start, page = None if after is None else key_of(after), min(limit or 1000, 1000)
        return islice(self._store.present(self._filter(filter, where), page, start), limit)

    def info(self) -> IndexInfo:
        return summarise(self._library.site)
