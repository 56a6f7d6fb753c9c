"""Index the images of someone else's collection, under its point ids."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from roi_qdrant.batching import batched, batched_by_weight
from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.filters.qdrant import key_steps
from roi_qdrant.host.collection import Host
from roi_qdrant.host.image_key import value_at
from roi_qdrant.ids import key_of
from roi_qdrant.ingest.extraction import content_hash
from roi_qdrant.ingest.loader import HostPoint, Loader, load_with
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sources import ROUND_BYTES
from roi_qdrant.ingest.sync import Round, Sync
from roi_qdrant.ingest.wanted import Wanted, is_gone
from roi_qdrant.store.metadata import clean_metadata
from roi_qdrant.store.records import StoredImage

_PAGE = 512


def attach(
    sync: Sync,
    host: Host,
    path_key: str | None,
    root: str | os.PathLike[str] | None,
    loader: Loader | None,
) -> IngestReport:
    if loader is None and (path_key is None or root is None):
        raise InputError("attach needs a path_key and a root folder, or a loader function")
    store, finder = sync.store, _Finder(sync, host, path_key, root, loader)
    store.check_same_host(host.collection)
    sync.expected, points = host.points()
    sync.run(
        Round(images) for images in batched_by_weight(finder.wanted(points), _weight, ROUND_BYTES, _PAGE)
    )
    if not finder.found and (sync.report.failed or store.count()):
        cause = "{}: {}".format(*sync.report.failed[0]) if sync.report.failed else "it has no points"
        raise InputError(f"no image of {host.collection!r} was found ({cause}); nothing was changed")
    store.save_manifest(host=host.collection)
    attached = store.attached_from(host.collection)
    return sync.finish([record for record in attached if not sync.is_claimed(record)])


class _Finder:
    def __init__(
        self,
        sync: Sync,
        host: Host,
        key: str | None,
        root: str | os.PathLike[str] | None,
        loader: Loader | None,
    ) -> None:
        self._sync, self._host, self._key, self._loader = sync, host, key, loader
        self.found = 0
        if key is not None and any("[]" in brackets for _, brackets in key_steps(key)):
            first = key.replace("[]", "[0]")
            raise InputError(f"a point has one image, and {key!r} names several: choose one, as in {first!r}")
        self._root = None if root is None else Path(root).expanduser().resolve()
        if self._root and not (self._root.is_dir() and any(self._root.iterdir())):
            raise InputError(f"the root {root} is absent or empty; nothing was changed")

    def wanted(self, points: Iterator[HostPoint]) -> Iterator[Wanted]:
        for page in batched(points, _PAGE):
            stored = self._sync.store.get([key_of(point.id) for point in page])
            for point in page:
                old = stored.get(key_of(point.id))
                try:
                    if old and old.host is None:
                        raise InputError("an image that was ingested already has this id")
                    if len(shard_keys := self._host.shard_keys.get(point.id, ())) > 1:
                        raise InputError("points under several shard keys have this id: give each its own")
                    metadata = clean_metadata(point.payload)
                    found = self._find(point, old)
                    if not self.found:  # no sooner, so that a wrong key or root binds nothing
                        self._sync.store.save_manifest(host=self._host.collection)
                        self._sync.store.adopt_indexes(self._host.indexes())
                    found.host, found.path_key = self._host.collection, self._key or ""
                    found.shard_key = next(iter(shard_keys), None)
                    yield replace(found, id=point.id, metadata=metadata)
                    self.found += 1
                except InputError as error:
                    path = getattr(error, "path", None)
                    self._sync.fail(path or f"point {point.id}", getattr(error, "reason", str(error)))
                    # A loader's failure may pass, and so may a file that is there but cannot be reached.
                    may_pass = isinstance(error, ImageError) and (self._loader or not is_gone(path or ""))
                    if old and old.host and may_pass:
                        self._sync.keep(old, hidden=old.metadata != point.payload)

    def _find(self, point: HostPoint, old: StoredImage | None) -> Wanted:
        value = self._value(point.payload)
        if self._loader is None:
            return Wanted.at(self._confined(value))
        stamp = content_hash(json.dumps(value, sort_keys=True, default=str).encode())
        if old and old.path is None and old.hash and old.stamp == stamp:
            return Wanted(b"", old.bytes, stamp, old.hash)  # the same image, so it is never extracted
        found = load_with(self._loader, point, self._sync.library.parts.side)
        return found if found.path else replace(found, stamp=stamp)

    def _value(self, payload: Any) -> Any:
        value = payload if self._key is None else value_at(payload, self._key)
        if value is None:
            raise InputError(f"its payload has no {self._key!r}, only {', '.join(payload) or 'nothing'}")
        return value

    def _confined(self, value: Any) -> str:
        assert self._root is not None
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        if not isinstance(value, str) or not value or "\0" in value:
            raise InputError(f"{self._key!r} must hold one path, not {value!r:.60}")
        if value.startswith("file://"):
            value = unquote(urlsplit(value).path)
        elif "://" in value:
            raise InputError(f"{value!r:.80} is a URL: pass a loader that fetches it")
        path = os.path.realpath(self._root / value)
        if not path.startswith(str(self._root).rstrip(os.sep) + os.sep):
            raise InputError(f"{value!r:.80} lies outside the root {self._root}")
        return path


def _weight(wanted: Wanted) -> int:
    return wanted.weight
