"""`ImageIndex`, the one facade."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

from roi_qdrant.engines.base import Json, ServerOptions, all_of
from roi_qdrant.engines.connect import HostConnection, connect
from roi_qdrant.errors import StoreError
from roi_qdrant.filters.where import Where
from roi_qdrant.host.rerank import Blend, Fusion, rerank
from roi_qdrant.host.results import ScoreKind, read_results
from roi_qdrant.ids import key_of
from roi_qdrant.models import Box, ImageId, Query, Weights
from roi_qdrant.profiles import Profile, resolve_profile
from roi_qdrant.progress import Progress, progress_bar
from roi_qdrant.search.examples import Example, Examples, as_queries, intent_of, query_of
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.options import RegionFilter, SearchOptions, check_count
from roi_qdrant.search.searcher import search
from roi_qdrant.store.conditions import user_filter
from roi_qdrant.store.records import RECORD_FIELDS, StoredImage
from roi_qdrant.store.store import PRESENT, Store
from roi_qdrant.store.summary import IndexInfo, summarise

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

    from roi_qdrant.host.attach import Loader
    from roi_qdrant.ingest.check import CheckReport
    from roi_qdrant.ingest.pool import Workers
    from roi_qdrant.ingest.report import IngestReport
    from roi_qdrant.ingest.sources import Source
    from roi_qdrant.ingest.sync import Sync
    from roi_qdrant.ingest.table import MetadataTable

T = TypeVar("T")
FilePath = str | os.PathLike[str]


class ImageIndex:
    """A collection of images in Qdrant. Threads may share one; its writers take turns."""

    def __init__(self, store: Store, server: ServerOptions, wait: float) -> None:
        self._opened: Store | None = store
        self._server, self._wait = server, wait
        self._host = HostConnection(store.engine, server)
        self._pool: tuple[object, Workers] | None = None

    @classmethod
    def open(
        cls,
        store: FilePath | QdrantClient,
        collection: str = "images",
        profile: str | Profile | None = None,
        *,
        create: bool = True,
        server: ServerOptions | None = None,
        wait: float = 10,
    ) -> Self:
        """`store` is a folder, a URL, or a client that stays yours to close.

        `wait` is how many seconds to wait for another process that is using the same folder.
        """
        server = server or ServerOptions()
        engine = connect(store, collection, server, wait)
        try:
            opened = Store.open(engine, profile)
            if opened is None and not create:
                hint = "run ingest first, or attach for a collection of your own"
                raise StoreError(f"there is no index {collection!r} in {engine.location}: {hint}")
            opened = opened or Store.create(engine, profile)
            if profile is not None:
                opened.profile  # noqa: B018 - a conflict is reported now
        except BaseException:
            engine.close()
            raise
        return cls(opened, server, wait)

    @staticmethod
    def check(
        store: FilePath | QdrantClient,
        collection: str = "images",
        profile: str | Profile | None = None,
        *,
        repair: bool = False,
        server: ServerOptions | None = None,
        wait: float = 10,
        progress: bool | Progress = False,
    ) -> CheckReport:
        """Read a whole index, even one that cannot be opened. Only `repair` changes anything."""
        from roi_qdrant.ingest.check import check

        with (
            closing(connect(store, collection, server or ServerOptions(), wait)) as engine,
            progress_bar(progress) as tell,
        ):
            return check(engine, profile, repair, tell)

    @property
    def profile(self) -> Profile:
        return self._store.profile

    def search(
        self,
        image: Examples | None = None,
        box: Box | None = None,
        limit: int = 10,
        filter: Any = None,
        *,
        where: Where = None,
        negative: Examples | None = None,
        text: str | None = None,
        text_share: float = 0.5,
        weights: Weights | None = None,
        regions: RegionFilter | None = None,
        min_score: float = 0.0,
        fold_copies: bool = False,
        candidates: int | None = None,
        exact: bool = False,
    ) -> list[Hit]:
        """The images most like `image`, or like a list of examples taken together, best first."""
        options = SearchOptions(
            limit,
            self._filter(filter, where),
            regions,
            text,
            text_share,
            min_score,
            fold_copies,
            candidates,
            exact,
        )
        return self._read(
            lambda store: search(store, intent_of(store, image, box, negative, weights), options)
        )

    def search_many(self, queries: Iterable[Examples], **options: Any) -> list[list[Hit]]:
        """One `search` for each query, with the same options."""
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
            return [*threads.map(lambda query: self.search(query, **options), as_queries(queries))]

    def describe(self, image: Example, box: Box | None = None) -> Query:
        """Extract once, for use as the example of any number of searches."""
        return self._read(lambda store: query_of(store, image, box))

    def rerank(
        self,
        image: Examples,
        candidates: Any,
        box: Box | None = None,
        limit: int | None = 10,
        *,
        share: float | None = None,
        fusion: Fusion = "weighted",
        scores: ScoreKind = "auto",
        negative: Examples | None = None,
        weights: Weights | None = None,
    ) -> list[Hit]:
        """Another system's results, best first, re-ordered by a blend of its scores and ours."""
        blend, results = Blend(limit, share, fusion, scores), read_results(candidates)
        return self._read(
            lambda store: rerank(store, intent_of(store, image, box, negative, weights), results, blend)
        )

    def hybrid(
        self,
        image: Examples,
        box: Box | None = None,
        limit: int = 10,
        *,
        share: float | None = None,
        fusion: Fusion = "weighted",
        candidates: int = 200,
        negative: Examples | None = None,
        weights: Weights | None = None,
        client: str | QdrantClient | None = None,
        **query: Any,
    ) -> list[Hit]:
        """Run `query_points(**query)` on the attached collection, and fuse it with our own candidates."""
        from roi_qdrant.host.hybrid import hybrid

        check_count("candidates", candidates)
        blend = Blend(limit, share, fusion)

        def run(store: Store) -> list[Hit]:
            host = self._host.reach(store.attached_collection(), client)
            return hybrid(
                store, intent_of(store, image, box, negative, weights), host, query, blend, candidates
            )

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
        start, wanted = None if after is None else key_of(after), all_of(self._filter(filter, where), PRESENT)
        found = self._store.engine.scroll(
            "images", RECORD_FIELDS, wanted, min(limit or 1000, 1000) + 1, start
        )
        return islice((StoredImage.from_payload(payload) for key, payload in found if key != start), limit)

    def info(self) -> IndexInfo:
        return summarise(self._store.engine)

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
        with self._syncing("an ingest", workers, ray, progress, prune) as sync:
            return ingest(sync, sources, table, text_fields)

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
        with self._syncing("an attach", workers, ray, progress, prune) as sync:
            return attach(sync, host, path_key, root, loader)

    def remove(
        self, targets: Any = None, *, filter: Any = None, where: Where = None, dry_run: bool = False
    ) -> int:
        """Forget images by id, file or folder, and say how many. A filter narrows those, or stands alone."""
        from roi_qdrant.ingest.removal import remove

        with self._writing("a removal") as store:
            return remove(store, targets, self._filter(filter, where), dry_run)

    def reindex(
        self,
        profile: str | Profile | None = None,
        *,
        loader: Loader | None = None,
        skip_unreadable: bool = False,
        workers: int | None = None,
        ray: bool | str = False,
        progress: bool | Progress = False,
    ) -> IngestReport:
        """Rebuild under another profile, or this version of its own. The old index answers meanwhile."""
        from roi_qdrant.ingest.reindex import reindex

        with self._writing("a reindex") as old, progress_bar(progress) as tell:
            new_profile = old.manifest.latest_profile() if profile is None else resolve_profile(profile)
            report = reindex(old, new_profile, self._workers(workers, ray), tell, loader, skip_unreadable)
            self._opened = Store.open(old.engine, new_profile)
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
            closing(connect(store, collection, server or self._server, self._wait)) as target,
            progress_bar(progress) as tell,
        ):
            return copy(source, target, tell, prune)

    def drop(self) -> None:
        """Delete the whole index, and close it. No image file is touched, nor an attached collection."""
        self._store.engine.destroy()
        self.close()

    def close(self) -> None:
        store, self._opened = self._opened, None
        if store:
            if self._pool:
                self._pool[1].close()
            self._host.close()
            store.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def _store(self) -> Store:
        if self._opened is None:
            raise StoreError("the index is closed")
        return self._opened

    def _filter(self, filter: Any, where: Where) -> Json | None:
        return user_filter(self._store, filter, where)

    def _read(self, action: Callable[[Store], T]) -> T:
        """A reindex may finish at any moment: the action is then tried again, on the new index."""
        store = self._store
        try:
            return action(store)
        except StoreError as error:
            if (rebuilt := store.rebuilt(error)) is None:
                raise
        self._opened = self._opened and rebuilt
        return action(rebuilt)

    @contextmanager
    def _writing(self, activity: str) -> Iterator[Store]:
        with ExitStack() as held:
            self._read(lambda store: held.enter_context(store.writing(activity)))
            yield self._store

    def _workers(self, count: int | None, ray: bool | str) -> Workers:
        """Kept between calls, since starting them costs as much as a hundred small images."""
        from roi_qdrant.ingest.pool import choose_workers

        if self._pool and self._pool[0] != (count, ray):
            self._pool[1].close()
            self._pool = None
        self._pool = self._pool or ((count, ray), choose_workers(count, ray))
        return self._pool[1]

    @contextmanager
    def _syncing(
        self, activity: str, workers: int | None, ray: bool | str, progress: bool | Progress, prune: bool
    ) -> Iterator[Sync]:
        from roi_qdrant.ingest.sync import Sync

        with self._writing(activity) as store, progress_bar(progress) as tell:
            store.profile  # noqa: B018 - an index of an older profile version is refused before any change
            yield Sync(store, self._workers(workers, ray), tell, prune)
