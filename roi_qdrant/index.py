"""`ImageIndex`, the one facade."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

from roi_qdrant.engines.base import Json, ServerOptions
from roi_qdrant.errors import StoreError
from roi_qdrant.filters.where import Where
from roi_qdrant.host.collection import HostConnection, HostQuery
from roi_qdrant.host.hybrid import hybrid
from roi_qdrant.host.rerank import rerank
from roi_qdrant.host.results import read_results
from roi_qdrant.ids import key_of
from roi_qdrant.models import Box, ImageId, Query, Weights
from roi_qdrant.profiles import Profile, Wanted, resolve_parts
from roi_qdrant.profiles.library import Library
from roi_qdrant.progress import Progress, progress_bar
from roi_qdrant.search.candidates import Indexed
from roi_qdrant.search.examples import Example, Examples, as_queries, intent_of, query_of
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.options import Options, check_count, declared, with_options
from roi_qdrant.search.pipeline import Search
from roi_qdrant.search.scoring import RegionFilter
from roi_qdrant.store.conditions import user_filter
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.site import Site
from roi_qdrant.store.store import RebuiltError, Store
from roi_qdrant.store.summary import IndexInfo, summarise

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

    from roi_qdrant.ingest.check import CheckReport
    from roi_qdrant.ingest.loader import Loader
    from roi_qdrant.ingest.pool import Workers
    from roi_qdrant.ingest.report import IngestReport
    from roi_qdrant.ingest.sources import Source
    from roi_qdrant.ingest.sync import Sync
    from roi_qdrant.ingest.table import MetadataTable

T = TypeVar("T")
FilePath = str | os.PathLike[str]


class ImageIndex:
    """A collection of images in Qdrant. Threads may share one; its writers take turns."""

    def __init__(self, library: Library, server: ServerOptions, wait: float) -> None:
        self._opened: Library | None = library
        self._server, self._wait = server, wait
        self._host = HostConnection(library.site.remote, server)
        self._pool: tuple[object, Workers] | None = None

    @classmethod
    def open(
        cls,
        store: FilePath | QdrantClient,
        collection: str = "images",
        profile: Wanted | None = None,
        *,
        create: bool = True,
        server: ServerOptions | None = None,
        wait: float = 10,
    ) -> Self:
        """`store` is a folder, a URL, or a client that stays yours to close.

        `wait` is how many seconds to wait for another process that is using the same folder.
        """
        server = server or ServerOptions()
        site = Site.at(store, collection, server, wait)
        try:
            opened = Library.open(site, profile)
            if opened is None and not create:
                hint = "run ingest first, or attach for a collection of your own"
                raise StoreError(f"there is no index {collection!r} in {site.location}: {hint}")
            opened = opened or Library.create(site, profile)
            if profile is not None:
                opened.parts  # noqa: B018 - a conflict is reported now
        except BaseException:
            site.close()
            raise
        return cls(opened, server, wait)

    @staticmethod
    def check(
        store: FilePath | QdrantClient,
        collection: str = "images",
        profile: Wanted | None = None,
        *,
        repair: bool = False,
        server: ServerOptions | None = None,
        wait: float = 10,
        progress: bool | Progress = False,
    ) -> CheckReport:
        """Read a whole index, even one that cannot be opened. Only `repair` changes anything."""
        from roi_qdrant.ingest.check import check

        with (
            closing(Site.at(store, collection, server or ServerOptions(), wait)) as site,
            progress_bar(progress) as tell,
        ):
            return check(site, profile, repair, tell)

    @property
    def profile(self) -> Profile:
        """The first part, which ranks."""
        return self._library.parts.first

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

        def run(library: Library) -> list[Hit]:
            search = Search(library.parts, intent_of(library, image, box, negative, weights), chosen, regions)
            with library.turn(library.store.is_folder and not chosen.exact):
                return search.hits(Indexed(library, wanted, regions, chosen.exact), limit)

        return self._read(run)

    def search_many(self, queries: Iterable[Examples], **options: Any) -> list[list[Hit]]:
        """One `search` for each query, with the same options."""
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
            return [*threads.map(lambda query: self.search(query, **options), as_queries(queries))]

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
                library, intent_of(library, image, box, negative, weights), results, limit, chosen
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
            intent = intent_of(library, image, box, negative, weights)
            return hybrid(library, intent, host, theirs, limit, candidates, chosen)

        return self._read(run)

    def get(self, image_id: ImageId) -> StoredImage | None:
        return next(iter(self._store.get([key_of(image_id)]).values()), None)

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

    def ingest(
        self,
        sources: Source | Iterable[Source],
        *,
        metadata: FilePath | MetadataTable | None = None,
        text_fields: Sequence[str] | None = None,
        prune: bool = False,
        workers: int | None = None,
        ray: bool | str = False,
        progress: bool | Progress = False,
    ) -> IngestReport:
        """Bring the index into step with folders, files, images in memory or `ImageRecord`s."""
        from roi_qdrant.ingest.sources import ingest
        from roi_qdrant.ingest.table import MetadataTable

        table = metadata if isinstance(metadata, MetadataTable | None) else MetadataTable(metadata)
        run = partial(ingest, sources=sources, table=table, text_fields=text_fields)
        tries = 1 if isinstance(sources, Iterator) else 2
        return self._sync("an ingest", run, workers, ray, progress, prune, tries)

    def attach(
        self,
        collection: str,
        path_key: str | None = None,
        root: FilePath | None = None,
        *,
        loader: Loader | None = None,
        client: str | QdrantClient | None = None,
        prune: bool = False,
        workers: int | None = None,
        ray: bool | str = False,
        progress: bool | Progress = False,
    ) -> IngestReport:
        """Index the images of an existing collection under its point ids. It is only read."""
        from roi_qdrant.host.attach import attach

        host = self._host.reach(collection, client)
        run = partial(attach, host=host, path_key=path_key, root=root, loader=loader)
        return self._sync("an attach", run, workers, ray, progress, prune)

    def remove(
        self, targets: Any = None, *, filter: Any = None, where: Where = None, dry_run: bool = False
    ) -> int:
        """Forget images by id, file or folder, and say how many. A filter narrows those, or stands alone."""
        from roi_qdrant.ingest.removal import remove

        with self._writing("a removal") as library:
            return remove(library.store, targets, self._filter(filter, where), dry_run)

    def reindex(
        self,
        profile: Wanted | None = None,
        *,
        loader: Loader | None = None,
        skip_unreadable: bool = False,
        workers: int | None = None,
        ray: bool | str = False,
        progress: bool | Progress = False,
    ) -> IngestReport:
        """Rebuild under another profile, extracting only its new parts. The old index answers meanwhile."""
        from roi_qdrant.ingest.reindex import reindex

        with self._writing("a reindex") as old, progress_bar(progress) as tell:
            parts = old.latest_parts() if profile is None else resolve_parts(profile)
            report = reindex(old, parts, self._workers(workers, ray), tell, loader, skip_unreadable)
            self._opened = Library.open(old.site, parts.all)
        return report

    def copy(
        self,
        store: FilePath | QdrantClient,
        collection: str = "images",
        *,
        prune: bool = False,
        server: ServerOptions | None = None,
        progress: bool | Progress = False,
    ) -> IngestReport:
        """Copy this index to another store, or to another name, without extracting again."""
        from roi_qdrant.ingest.copy import copy

        with (
            self._writing("a copy") as source,
            closing(Site.at(store, collection, server or self._server, self._wait)) as target,
            progress_bar(progress) as tell,
        ):
            return copy(source, target, tell, prune)

    def drop(self) -> None:
        """Delete the whole index, and close it. No image file is touched, nor an attached collection."""
        self._library.site.destroy()
        self.close()

    def close(self) -> None:
        library, self._opened = self._opened, None
        if library:
            if self._pool:
                self._pool[1].close()
            self._host.close()
            library.site.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def _store(self) -> Store:
        return self._library.store

    @property
    def _library(self) -> Library:
        if self._opened is None:
            raise StoreError("the index is closed")
        return self._opened

    def _filter(self, filter: Any, where: Where) -> Json | None:
        return user_filter(self._store, filter, where)

    def _read(self, action: Callable[[Library], T]) -> T:
        """A reindex may finish at any moment: the action is then tried again, on the new index."""
        library = self._library
        try:
            return action(library)
        except StoreError as error:
            if (rebuilt := library.rebuilt(error)) is None:
                raise
        self._opened = self._opened and rebuilt
        return action(rebuilt)

    @contextmanager
    def _writing(self, activity: str) -> Iterator[Library]:
        with ExitStack() as held:
            self._read(lambda library: held.enter_context(library.store.writing(activity)))
            yield self._library

    def _workers(self, count: int | None, ray: bool | str) -> Workers:
        """Kept between calls, since starting them costs as much as a hundred small images."""
        from roi_qdrant.ingest.pool import choose_workers

        if self._pool and self._pool[0] != (count, ray):
            self._pool[1].close()
            self._pool = None
        self._pool = self._pool or ((count, ray), choose_workers(count, ray))
        return self._pool[1]

    def _sync(
        self,
        activity: str,
        run: Callable[[Sync], IngestReport],
        workers: int | None,
        ray: bool | str,
        progress: bool | Progress,
        prune: bool,
        tries: int = 2,
    ) -> IngestReport:
        """It starts again if a reindex under another profile overtakes it."""
        from roi_qdrant.ingest.sync import Sync

        try:
            with self._writing(activity) as library, progress_bar(progress) as tell:
                library.parts  # noqa: B018 - an index of an older profile version is refused before any change
                return run(Sync(library, self._workers(workers, ray), tell, prune))
        except RebuiltError:
            if tries == 1:
                raise
        return self._sync(activity, run, workers, ray, progress, prune, tries - 1)
