"""Rebuild an index under another profile, beside the old one, and then swap the two."""

from dataclasses import replace

from roi_qdrant.errors import StoreError
from roi_qdrant.ingest.attach import Loader
from roi_qdrant.ingest.pool import Workers
from roi_qdrant.ingest.refill import Records, refill
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sync import Sync
from roi_qdrant.profiles import Profile
from roi_qdrant.progress import Progress
from roi_qdrant.store.layout import Store
from roi_qdrant.store.manifest import Manifest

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
    kept = {name: getattr(old.manifest, name) for name in ("text_fields", "host", "host_indexes")}
    manifest = replace(Manifest.new(profile), **kept)
    engine = old.engine.successor()
    try:
        if (unfinished := Store.open(engine, None)) and unfinished.manifest.signature != manifest.signature:
            engine.drop()
        new = Store.create(engine, profile, manifest)
        with new.writing("a reindex"):
            new.save_manifest(parameters=manifest.parameters, host=manifest.host)
            new.adopt_indexes(manifest.host_indexes)
            new.choose_text_fields(manifest.text_fields)
            records = _records(old)
            # A server has no lock, so other processes may have written to the old index meanwhile.
            for _ in range(_CATCH_UPS):
                report = refill(Sync(new, workers, progress), records, loader, skip_unreadable)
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
