"""Index the images of someone else's collection, under its point ids."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import Json
from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.host.collection import Host
from roi_qdrant.host.image_key import digest_of, value_at
from roi_qdrant.host.point_images import PointImages
from roi_qdrant.ids import Key, image_id_of, key_of
from roi_qdrant.ingest.loader import HostPoint
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sources import FETCHED_ROUND, rounds_of
from roi_qdrant.ingest.sync import Sync
from roi_qdrant.ingest.wanted import Wanted
from roi_qdrant.store.metadata import clean_metadata
from roi_qdrant.store.records import StoredImage

_PAGE = 512


def attach(sync: Sync, host: Host, images: PointImages, keys: Sequence[Key] | None) -> IngestReport:
    """With `keys`, only those points are read, and only their records can change."""
    store = sync.store
    store.check_same_host(host.collection)
    is_routine = keys is not None and store.manifest.host is not None
    sync.expected, points = host.points(keys)
    reader = _Reader(sync, host, images, host.shard_keys(keys))
    sync.run(rounds_of(reader.wanted(points), FETCHED_ROUND if images.access else _PAGE))
    if not (reader.is_bound or is_routine) and (sync.report.failed or store.count()):
        cause = "{}: {}".format(*sync.report.failed[0]) if sync.report.failed else "no point was read"
        raise InputError(f"no image of {host.collection!r} was found ({cause}); nothing was changed")
    store.save_manifest(host=host.collection)
    if keys is None:
        return sync.finish(one for one in store.attached_from(host.collection) if not sync.is_claimed(one))
    return sync.finish(
        deleted=[one for some in store.of_points(keys).values() for one in some.values() if one.host]
    )


class _Reader:
    def __init__(self, sync: Sync, host: Host, images: PointImages, shard_keys: dict[Key, list[str]]) -> None:
        self._sync, self._store, self._host = sync, sync.store, host
        self._images, self._shard_keys = images, shard_keys
        self.is_bound = False

    def wanted(self, points: Iterator[HostPoint]) -> Iterator[Wanted]:
        images = self._named(points)
        if self._images.access:
            from roi_qdrant.ingest.download import downloaded

            images = downloaded(self._sync, self._images.access, images)
        for wanted in images:
            if not self.is_bound:  # no sooner, so that a wrong key or root binds nothing
                self._store.save_manifest(host=self._host.collection)
                self._store.adopt_indexes(self._host.indexes())
                self.is_bound = True
            yield wanted

    def _named(self, points: Iterator[HostPoint]) -> Iterator[Wanted]:
        for page in batched(points, _PAGE):
            stored = self._store.of_points([key_of(point.id) for point in page])
            for point in page:
                yield from self._of_point(point, stored.get(key_of(point.id), {}))

    def _of_point(self, point: HostPoint, old: dict[int, StoredImage]) -> Iterator[Wanted]:
        access, key = self._images.access, self._images.key or ""
        metadata, shard_keys = point.payload, self._shard_keys.get(key_of(point.id), [])
        try:
            if 1 in old and old[1].host is None:
                raise InputError("an image that was ingested already has this id")
            if len(shard_keys) > 1:
                raise InputError("points under several shard keys have this id: give each its own")
            metadata = clean_metadata(access.without_secrets(point.payload) if access else point.payload)
            images = self._images.of(point, old, self._sync.library.parts.side)
        except InputError as error:
            self._fail(f"point {point.id}", error, old.values(), metadata)
            return
        for number, image in enumerate(images, 1):
            if isinstance(image, InputError):
                self._fail(f"point {point.id}", image, [old[number]] if number in old else [], metadata)
                continue
            image.host, image.path_key = self._host.collection, key
            image.key_digest = digest_of(value_at(point.payload, key)) if access else ""
            image.shard_key = next(iter(shard_keys), None)
            if len(images) > 1:
                image.image_number, image.image_count = number, len(images)
            yield replace(image, id=image_id_of(point.id, number), metadata=metadata)

    def _fail(self, name: str, error: InputError, records: Iterable[StoredImage], metadata: Json) -> None:
        self._sync.fail(getattr(error, "path", None) or name, getattr(error, "reason", str(error)))
        for old in (one for one in records if one.host):
            if isinstance(error, ImageError) and self._images.may_pass(error):
                self._sync.keep(old, hidden=old.metadata != metadata)
            else:
                self._sync.lose(old)
