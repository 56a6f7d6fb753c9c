"""Rebuild an index under another profile, beside the old one, and then swap the two."""

from collections.abc import Iterator
from dataclasses import replace

from roi_qdrant.batching import batched, batched_by_weight
from roi_qdrant.errors import ImageError, StoreError
from roi_qdrant.ingest.attach import Loader, load_with
from roi_qdrant.ingest.pool import Workers
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sources import ROUND_BYTES
from roi_qdrant.ingest.sync import Round, Sync
from roi_qdrant.ingest.wanted import Wanted
from roi_qdrant.profiles import Profile
from roi_qdrant.progress import Progress
from roi_qdrant.store.host import HostPoint
from roi_qdrant.store.ids import Key
from roi_qdrant.store.layout import Store
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.records import StoredImage

Records = dict[Key, StoredImage]

_CATCH_UPS = 5


def reindex(
    old: Store,
    profile: Profile,
    workers: Workers,
    progress: Progress,
    loader: Loader | None,
    skip_unreadable: bool,
) -> IngestReport:
    """The caller holds the old index's write lock."""
    manifest = replace(Manifest.new(profile), text_fields=old.manifest.text_fields, host=old.manifest.host)
    engine = old.engine.successor()
    try:
        if (unfinished := Store.open(engine, None)) and unfinished.manifest.signature != manifest.signature:
            engine.drop()
        new = Store.create(engine, profile, manifest)
        with new.writing("a reindex"):
            new.save_manifest(parameters=manifest.parameters, host=manifest.host)
            new.choose_text_fields(manifest.text_fields)
            records = _records(old)
            # A server has no lock, so other processes may have written to the old index meanwhile.
            for _ in range(_CATCH_UPS):
                report = _fill(Sync(new, workers, progress), records, loader, skip_unreadable)
                before, records = records, _records(old)
                if records == before:
                    break
            else:
                raise StoreError("the index keeps changing: pause its other writers, and run reindex again")
        old.engine.adopt(engine)
    finally:
        engine.release()
    return report


def _records(old: Store) -> Records:
    records = {record.key: record for record in old.scan()}
    old.engine.release()
    return records


def _fill(sync: Sync, records: Records, loader: Loader | None, skip_unreadable: bool) -> IngestReport:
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
