"""An open index: its life, and following a reindex by someone else."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from roi_qdrant.engines.base import ServerOptions
from roi_qdrant.errors import StoreError
from roi_qdrant.filters.tree import Filter
from roi_qdrant.filters.where import Where
from roi_qdrant.host.collection import HostConnection
from roi_qdrant.profiles import Profile, Wanted
from roi_qdrant.profiles.library import Library
from roi_qdrant.store.conditions import user_filter
from roi_qdrant.store.site import Site
from roi_qdrant.store.store import Store

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

    from roi_qdrant.ingest.pool import Workers

FilePath = str | os.PathLike[str]


class Handle:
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

    @property
    def profile(self) -> Profile:
        """The first part, which ranks."""
        return self._library.parts.first

    @property
    def reads_words(self) -> bool:
        """Whether `Words` can be an example."""
        return self._library.parts.reader_of_words is not None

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

    def _filter(self, filter: Any, where: Where) -> Filter | None:
        return user_filter(self._store, filter, where)

    def _read[T](self, action: Callable[[Library], T]) -> T:
        """A reindex may finish at any moment: the action is then tried again, on the new index."""
        library = self._library
        try:
            return action(library)
        except StoreError as error:
            if (rebuilt := library.rebuilt(error)) is None:
                raise
        self._opened = self._opened and rebuilt
        return action(rebuilt)
