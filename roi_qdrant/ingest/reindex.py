"""Rebuild an index under another profile, beside the old one, and then swap the two."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from roi_qdrant.errors import StoreError
from roi_qdrant.ingest.loader import Loader
from roi_qdrant.ingest.pool import Workers
from roi_qdrant.ingest.refill import Records, refill
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sync import Sync
from roi_qdrant.profiles.library import Library
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.progress import Progress
from roi_qdrant.store.manifest import Manifest

_CATCH_UPS = 4
_FEW = 64  # changed images, for which other writers can wait


def reindex(
    old: Library,
    parts: Parts,
    workers: Workers,
    progress: Progress,
    loader: Loader | None,
    skip_unreadable: bool,
) -> IngestReport:
    """The caller is within the old index's `writing`."""
    kept = {
        name: getattr(old.store.manifest, name) for name in ("text_fields", "host", "host_indexes", "urls")
    }
    manifest = replace(parts.manifest(), **kept)
    site = old.site.successor(old.store.manifest)
    try:
        if (unfinished := site.open()) and unfinished.manifest.signature != manifest.signature:
            unfinished.in_turn(lambda _: site.abandon())
        new = Library(site, site.create(manifest, parts.schema()), parts.all)
        with new.store.writing("a reindex"):
            new.store.save_manifest(parameters=manifest.parameters, further_parts=manifest.further_parts)
            rebuild = _Rebuild(old, new, lambda: Sync(new, workers, progress), loader, skip_unreadable)
            # One turn for all of it, which keeps a second reindex out.
            return new.store.in_turn(lambda _: rebuild.run())
    finally:
        site.release()


@dataclass
class _Rebuild:
    """On a server, others write to the old index meanwhile. They wait only for the last few changes."""

    old: Library
    new: Library
    start_sync: Callable[[], Sync]
    loader: Loader | None
    skip_unreadable: bool
    filled: Records | None = None
    report: IngestReport = field(default_factory=IngestReport)

    def run(self) -> IngestReport:
        self._carry_settings(self.old.store.manifest)
        records: Records | None = self._records()
        for tries_left in reversed(range(_CATCH_UPS)):
            if records is not None:
                self._fill_unless_overtaken(records)
                records = self.old.store.in_turn(partial(self._finish, _FEW if tries_left else None))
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
        self.old.site.adopt(self.new.site)
        return None

    def _fill(self, sync: Sync, records: Records) -> None:
        added, self.filled = self.report.added, None
        self.report, self.filled = refill(self.old, sync, records, self.loader, self.skip_unreadable), records
        self.report.added += added
        self.report.unchanged = max(self.report.unchanged - added, 0)

    def _carry_settings(self, manifest: Manifest) -> None:
        self.new.store.save_manifest(
            host=manifest.host, host_indexes=manifest.host_indexes, urls=manifest.urls
        )
        self.new.store.choose_text_fields(manifest.text_fields)

    def _records(self) -> Records:
        records = {record.key: record for record in self.old.store.scan()}
        self.old.site.release()
        return records
