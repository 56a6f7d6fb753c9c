"""Rebuild an index under another profile, beside the old one, and then swap the two."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from roi_qdrant.errors import StoreError
from roi_qdrant.host.attach import Loader
from roi_qdrant.ingest.pool import Workers
from roi_qdrant.ingest.refill import Records, refill
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sync import Sync
from roi_qdrant.profiles import Profile
from roi_qdrant.progress import Progress
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.store import Store

_CATCH_UPS = 4
_FEW = 64  # changed images, for which other writers can wait


def reindex(
    old: Store,
    profile: Profile,
    workers: Workers,
    progress: Progress,
    loader: Loader | None,
    skip_unreadable: bool,
) -> IngestReport:
    """The caller is within the old index's `writing`."""
    kept = {name: getattr(old.manifest, name) for name in ("text_fields", "host", "host_indexes")}
    manifest = replace(Manifest.new(profile), **kept)
    engine = old.engine.successor()
    try:
        if (unfinished := Store.open(engine, None)) and unfinished.manifest.signature != manifest.signature:
            unfinished.in_turn(lambda _: engine.drop())
        new = Store.create(engine, profile, manifest)
        with new.writing("a reindex"):
            new.save_manifest(parameters=manifest.parameters)
            rebuild = _Rebuild(old, new, lambda: Sync(new, workers, progress), loader, skip_unreadable)
            # One turn for all of it, which keeps a second reindex out.
            return new.in_turn(lambda _: rebuild.run())
    finally:
        engine.release()


@dataclass
class _Rebuild:
    """On a server, others write to the old index meanwhile. They wait only for the last few changes."""

    old: Store
    new: Store
    start_sync: Callable[[], Sync]
    loader: Loader | None
    skip_unreadable: bool
    filled: Records | None = None
    report: IngestReport = field(default_factory=IngestReport)

    def run(self) -> IngestReport:
        self._carry_settings(self.old.manifest)
        records: Records | None = self._records()
        for tries_left in reversed(range(_CATCH_UPS)):
            if records is not None:
                self._fill_unless_overtaken(records)
                records = self.old.in_turn(partial(self._finish, _FEW if tries_left else None))
        return self.report

    def _fill_unless_overtaken(self, records: Records) -> None:
        sync = self.start_sync()
        try:
            self._fill(sync, records)
        except StoreError:
            # An image that could not be read may have been removed since, with its file.
            if not sync.report.failed or self._records() == records:
                raise

    def _finish(self, most_changes: int | None, manifest: Manifest) -> Records | None:
        """Swap, or else return the records, if too many have changed to keep other writers waiting."""
        records, filled = self._records(), self.filled
        if records != filled:
            changes = sum(record != (filled or {}).get(key) for key, record in records.items())
            if most_changes is not None and changes > most_changes:
                return records
            self._fill(self.start_sync(), records)
        self._carry_settings(manifest)
        self.old.engine.adopt(self.new.engine)
        return None

    def _fill(self, sync: Sync, records: Records) -> None:
        added, self.filled = self.report.added, None
        self.report, self.filled = refill(sync, records, self.loader, self.skip_unreadable), records
        self.report.added += added
        self.report.unchanged = max(self.report.unchanged - added, 0)

    def _carry_settings(self, manifest: Manifest) -> None:
        self.new.save_manifest(host=manifest.host, host_indexes=manifest.host_indexes)
        self.new.choose_text_fields(manifest.text_fields)

    def _records(self) -> Records:
        records = {record.key: record for record in self.old.scan()}
        self.old.engine.release()
        return records
