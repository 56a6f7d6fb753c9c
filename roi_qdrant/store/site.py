"""The place of one index, in a folder or on a server, whether or not there is an index yet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from roi_qdrant.engines.base import Engine, ServerOptions
from roi_qdrant.engines.connect import connect
from roi_qdrant.store.codec import signature_in
from roi_qdrant.store.indexes import is_ours
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.schema import TEXT_SPACE, Schema
from roi_qdrant.store.scope import Scope, ScopedEngine
from roi_qdrant.store.store import Store

if TYPE_CHECKING:
    from roi_qdrant.engines.server.remote import Remote


class Site:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.location, self.is_folder = engine.location, engine.in_process
        self.remote: Remote | None = getattr(engine, "remote", None)

    @classmethod
    def at(cls, where: Any, name: str, options: ServerOptions, wait: float) -> Site:
        return cls(connect(where, name, options, wait))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Site) and other._engine is self._engine

    def within(self, scope: Scope) -> Site:
        return Site(cast(Engine, ScopedEngine(self._engine, scope)))

    def open(self) -> Store | None:
        content = self._engine.read_manifest()
        return Store(self._engine, Manifest.parse(content, self.location)) if content else None

    def create(self, manifest: Manifest, schema: Schema) -> Store:
        with self._engine.writing("its creation"):
            if existing := self.open():  # another process was quicker
                return existing
            spaces = {**schema.images, TEXT_SPACE: None}
            self._engine.create(manifest.as_json(), {"regions": schema.regions, "images": spaces})
            store = Store(self._engine, manifest)
            store.index_own_fields()
        return store

    def successor(self, manifest: Manifest) -> Site:
        """Where a replacement for the index of this manifest is built, with any unfinished one in it."""
        return Site(self._engine.successor(lambda field, index: is_ours(manifest, field, index)))

    def adopt(self, successor: Site) -> None:
        self._engine.adopt(successor._engine)

    def abandon(self) -> None:
        """Delete an unfinished successor."""
        self._engine.drop()

    def destroy(self) -> None:
        self._engine.destroy()

    def release(self) -> None:
        """Let other processes in until the next call."""
        self._engine.release()

    def close(self) -> None:
        self._engine.close()

    @contextmanager
    def salvaging(self, blob: str) -> Iterator[Wreck]:
        """For a damaged index in a folder. `blob` is one that every image has."""
        from roi_qdrant.engines.edge.salvage import salvaging

        with salvaging(self._engine) as salvage:
            texts = (one[blob] for _, one in salvage.remains.scroll("images", [blob]) if blob in one)
            yield Wreck(
                (salvage.manifest and Manifest.parse(salvage.manifest, self.location)) or None,
                signature_in(next(texts, "")),
                lambda manifest: Store(salvage.remains, manifest),
                Site(salvage.rebuilt),
                salvage.install,
            )


class Wreck(NamedTuple):
    manifest: Manifest | None  # unless it is lost
    signature: int  # of the profile that made the images; 0 if there are none
    remains: Callable[[Manifest], Store]  # what can still be read
    rebuilt: Site  # empty, for the caller to fill
    install: Callable[[], Path]  # puts that in place, and says where the damaged files now are
