"""Copy images from one index to another without extracting again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from roi_qdrant.batching import batched
from roi_qdrant.errors import InputError, ProfileError
from roi_qdrant.ingest.report import Failure, IngestReport
from roi_qdrant.profiles.library import Library
from roi_qdrant.progress import Progress
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.site import Site
from roi_qdrant.store.store import Image


def copy(source: Library, site: Site, progress: Progress, prune: bool) -> IngestReport:
    """A second run copies only what differs. Images that only the target has stay, unless pruned."""
    if site == source.site:
        raise InputError("the copy needs another store or another collection name")
    manifest, parts = source.store.manifest, source.parts.all
    store = site.open() or site.create(replace(manifest, indexes={}, bulky_fields=[]), source.parts.schema())
    if store.manifest.signature != manifest.signature:
        raise ProfileError(
            f"the index in {site.location} has another profile: choose another collection name"
        )
    total = source.store.count()
    with store.writing("a copy"):
        store.check_same_host(manifest.host)
        if prune and not total and store.count():
            raise InputError(
                "this index is empty, so pruning would empty its copy: to do that, drop the copy"
            )
        store.choose_text_fields(manifest.text_fields)
        if manifest.host:
            store.save_manifest(host=manifest.host, host_indexes=manifest.host_indexes)
        if manifest.urls:
            store.allow_urls(source.store.url_access())
        report = transfer(source, Library(site, store, parts), source.store.scan(), total, progress)
        if prune:
            surplus: list[StoredImage] = []
            for records in batched(store.scan(), 1000):
                kept = {*source.store.existing([record.key for record in records])}
                surplus += [record for record in records if record.key not in kept]
            store.delete(surplus)
            report.pruned = len(surplus)
        store.optimize()
    return report


def transfer(
    source: Library, target: Library, images: Iterable[StoredImage], total: int, progress: Progress
) -> IngestReport:
    """The source must have every part of the target."""
    report, done = IngestReport(), 0
    for records in batched(images, 128):
        there = target.store.get([record.key for record in records])
        clashing = {one.key for one in records if one.key in there and there[one.key].host != one.host}
        reason = "its id is that of an attached point in one index, and of another image in the other"
        report.failed += [Failure(str(one.id), reason) for one in records if one.key in clashing]
        if differing := [one for one in records if one.key not in clashing and there.get(one.key) != one]:
            target.store.put(
                [
                    (
                        replace(record, regions=there[record.key].regions if record.key in there else 0),
                        encoded,
                    )
                    for record, encoded in exported(source, target, differing)
                ]
            )
        updated = sum(record.key in there for record in differing)
        report.added += len(differing) - updated
        report.updated += updated
        report.unchanged += len(records) - len(differing) - len(clashing)
        target.store.optimize(midway=True)
        done += len(records)
        progress("Copying", done, total)
    return report


def exported(source: Library, target: Library, records: Sequence[StoredImage]) -> list[Image]:
    """Records of the source with their features, as the target's `put` takes them."""
    known = source.known(records, target.parts.all)
    return [
        (one, target.parts.encode(None, (), known[one.key]) if one.key in known else None) for one in records
    ]
