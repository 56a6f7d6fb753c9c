"""Fill a new index with the images of an old one, extracted again."""

from collections.abc import Iterator
from dataclasses import replace

from roi_qdrant.batching import batched, batched_by_weight
from roi_qdrant.errors import ImageError, StoreError
from roi_qdrant.ingest.attach import Loader, load_with
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sources import ROUND_BYTES
from roi_qdrant.ingest.sync import Round, Sync
from roi_qdrant.ingest.wanted import Wanted
from roi_qdrant.store.host import HostPoint
from roi_qdrant.store.ids import Key
from roi_qdrant.store.records import StoredImage

Records = dict[Key, StoredImage]


def refill(sync: Sync, records: Records, loader: Loader | None, skip_unreadable: bool) -> IngestReport:
    sync.store.delete([record for record in sync.store.scan() if record.key not in records])
    present = [record for record in records.values() if not record.missing]
    sync.expected = len(present)
    images = _wanted(sync, present, loader)
    sync.run(Round(some) for some in batched_by_weight(images, lambda one: one.weight, ROUND_BYTES, 1000))
    if (failed := sync.report.failed) and not skip_unreadable:
        raise StoreError(
            f"{len(failed):,} of {len(present):,} images could not be read again, so the old index stays "
            f"({failed[0].path}: {failed[0].reason}). "
            "Mend that and run reindex again, or tell it to skip unreadable images"
        )
    _carry_unread(sync, records)
    return sync.finish()


def _wanted(sync: Sync, records: list[StoredImage], loader: Loader | None) -> Iterator[Wanted]:
    for record in records:
        try:
            if record.path is not None:
                found = Wanted.at(record.path)
            elif loader is None:
                raise ImageError("it has no file, so it needs a loader")
            else:
                found = load_with(loader, HostPoint(record.id, record.metadata), sync.store.profile.side)
                found = found if found.path else replace(found, stamp=record.stamp)
        except ImageError as error:
            sync.fail(record.path or record.id, error.reason)
            continue
        kept = {name: getattr(record, name) for name in ("id", "metadata", "boxes", "host", "auto_id")}
        yield replace(found, **kept)


def _carry_unread(sync: Sync, records: Records) -> None:
    """An image that is missing keeps its id and metadata, for the day it comes back."""
    stored = {record.key: record for record in sync.store.scan()}
    unread = [
        replace(record, regions=stored[key].regions if key in stored else 0)
        for key, record in records.items()
        if key not in stored or stored[key].missing or not sync.is_claimed(record)
    ]
    for some in batched(unread, 256):
        sync.store.put([(record, None) for record in some])
    sync.report.missing = sum(record.missing for record in unread)
