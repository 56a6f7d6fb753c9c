"""What changes an index."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from roi_qdrant.engines.base import ServerOptions
from roi_qdrant.fetching.access import AllowedUrls, UrlAccess
from roi_qdrant.filters.where import Where
from roi_qdrant.ids import point_keys
from roi_qdrant.index.handle import FilePath, Handle
from roi_qdrant.models import ImageId
from roi_qdrant.profiles import Wanted, resolve_parts
from roi_qdrant.profiles.library import Library
from roi_qdrant.progress import Progress, progress_bar
from roi_qdrant.store.site import Site
from roi_qdrant.store.store import RebuiltError

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

    from roi_qdrant.ingest.check import CheckReport
    from roi_qdrant.ingest.loader import Loader
    from roi_qdrant.ingest.pool import Workers
    from roi_qdrant.ingest.report import IngestReport
    from roi_qdrant.ingest.sources import Source
    from roi_qdrant.ingest.sync import Sync
    from roi_qdrant.ingest.table import MetadataTable


class Writing(Handle):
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

    def ingest(
        self,
        sources: Source | Iterable[Source] | None = None,
        *,
        metadata: FilePath | MetadataTable | None = None,
        allow_urls: AllowedUrls = None,
        text_fields: Sequence[str] | None = None,
        prune: bool = False,
        workers: int | None = None,
        ray: bool | str = False,
        progress: bool | Progress = False,
    ) -> IngestReport:
        """Bring the index into step with folders, files, images in memory, `ImageRecord`s or URLs."""
        from roi_qdrant.ingest.sources import ingest
        from roi_qdrant.ingest.table import MetadataTable

        table = metadata if isinstance(metadata, MetadataTable | None) else MetadataTable(metadata)
        run = partial(
            ingest, sources=sources, table=table, text_fields=text_fields, access=UrlAccess.of(allow_urls)
        )
        tries = 1 if isinstance(sources, Iterator) else 2
        return self._sync("an ingest", run, workers, ray, progress, prune, tries)

    def attach(
        self,
        collection: str,
        path_key: str | None = None,
        root: FilePath | None = None,
        *,
        allow_urls: AllowedUrls = None,
        ids: ImageId | Iterable[ImageId] | None = None,
        loader: Loader | None = None,
        client: str | QdrantClient | None = None,
        prune: bool = False,
        workers: int | None = None,
        ray: bool | str = False,
        progress: bool | Progress = False,
    ) -> IngestReport:
        """Index the images of an existing collection, or of some `ids` in it. The collection is only read."""
        from roi_qdrant.host.attach import attach
        from roi_qdrant.host.point_images import PointImages

        host, keys = self._host.reach(collection, client), None if ids is None else point_keys(ids)
        images = PointImages(path_key, root, loader, UrlAccess.of(allow_urls))
        run = partial(attach, host=host, images=images, keys=keys)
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
