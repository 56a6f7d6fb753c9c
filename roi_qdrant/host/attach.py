"""Index the images of someone else's collection, under its point ids."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from roi_qdrant.batching import batched, batched_by_weight
from roi_qdrant.engines.base import Json
from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.host.collection import Host
from roi_qdrant.host.point_images import PointImages
from roi_qdrant.ids import Key, image_id_of, key_of
from roi_qdrant.ingest.loader import HostPoint
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sources import ROUND_BYTES
from roi_qdrant.ingest.sync import Round, Sync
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
    sync.run(map(Round, batched_by_weight(reader.wanted(points), lambda one: one.weight, ROUND_BYTES, _PAGE)))
    if not (reader.is_bound or is_routine) and (sync.report.failed or store.count()):
        cause = "{}: {}".format(*sync.report.failed[0]) if sync.report.failed else "no point was read"
        raise InputError(f"no image of {host.collection!r} was found ({cause}); nothing was changed")
    store.save_manifest(host=host.collection)
    if keys is None:
        return sync.finish(one for one in store.attached_from(host.collection) if not sync.is_claimed(one))
    records = [one for some in store.of_points(keys).values() for one in some.values() if one.host]
    failed = [one for one in records if one.key in reader.failed]
    return sync.finish(failed, deleted=[one for one in records if one.key not in reader.failed])


class _Reader:
    def __init__(self, sync: Sync, host: Host, images: PointImages, shard_keys: dict[Key, list[str]]) -> None:
        self._sync, self._store, self._host = sync, sync.store, host
        self._images, self._shard_keys = images, shard_keys
        self.is_bound = False
        self.failed: set[Key] = set()  # stored images that their points may still have

    def wanted(self, points: Iterator[HostPoint]) -> Iterator[Wanted]:
        for wanted in self._named(points):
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
        metadata, shard_keys = point.payload, self._shard_keys.get(key_of(point.id), [])
        try:
            if 1 in old and old[1].host is None:
                raise InputError("an image that was ingested already has this id")
            if len(shard_keys) > 1:
                raise InputError("points under several shard keys have this id: give each its own")
            metadata = clean_metadata(point.payload)
            images = self._images.of(point, old, self._sync.library.parts.side)
        except InputError as error:
            self._fail(f"point {point.id}", error, old.values(), metadata)
            return
        for number, image in enumerate(images, 1):
            if isinstance(image, InputError):
                self._fail(f"point {point.id}", image, [old[number]] if number in old else [], metadata)
                continue
            image.host, image.path_key = self._host.collection, self._images.key or ""
            image.shard_key = next(iter(shard_keys), None)
            if len(images) > 1:
                image.image_number, image.image_count = number, len(images)
            yield replace(image, id=image_id_of(point.id, number), metadata=metadata)

    def _fail(self, name: str, error: InputError, records: Iterable[StoredImage], metadata: Json) -> None:
        self._sync.fail(getattr(error, "path", None) or name, getattr(error, "reason", str(error)))
        for old in (one for one in records if one.host):
            self.failed.add(old.key)
            if isinstance(error, ImageError) and self._images.may_pass(error):
                self._sync.keep(old, hidden=old.metadata != metadata)
