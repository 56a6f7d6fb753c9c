"""Copy an index to another store without extracting again."""

from dataclasses import replace

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import Engine
from roi_qdrant.errors import InputError, ProfileError
from roi_qdrant.host.attach import check_same_host
from roi_qdrant.ingest.report import Failure, IngestReport
from roi_qdrant.progress import Progress
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.store import Store


def copy(source: Store, engine: Engine, progress: Progress, prune: bool) -> IngestReport:
    """A second run copies only what differs. Images that only the target has stay, unless pruned."""
    if engine is source.engine:
        raise InputError("the copy needs another store or another collection name")
    blank = replace(source.manifest, indexes={}, bulky_fields=[])
    target = Store.open(engine, source.profile) or Store.create(engine, source.profile, blank)
    if target.manifest.signature != source.manifest.signature:
        raise ProfileError(
            f"the index in {engine.location} has another profile: choose another collection name"
        )
    report, total, done = IngestReport(), source.engine.count("images"), 0
    with target.writing("a copy"):
        check_same_host(target, source.manifest.host)
        if prune and not total and engine.count("images"):
            raise InputError(
                "this index is empty, so pruning would empty its copy: to do that, drop the copy"
            )
        target.choose_text_fields(source.manifest.text_fields)
        target.save_manifest(host=source.manifest.host or target.manifest.host)
        for records in batched(source.scan(), 128):
            there = target.get([record.key for record in records])
            clashing = {one.key for one in records if one.key in there and there[one.key].host != one.host}
            reason = "its id is that of an attached point in one index, and of another image in the other"
            report.failed += [Failure(str(one.id), reason) for one in records if one.key in clashing]
            differing = [one for one in records if one.key not in clashing and there.get(one.key) != one]
            if differing:
                target.put(
                    [
                        (
                            replace(record, regions=there[record.key].regions if record.key in there else 0),
                            extraction,
                        )
                        for record, extraction in source.export(differing)
                    ]
                )
            updated = sum(record.key in there for record in differing)
            report.added += len(differing) - updated
            report.updated += updated
            report.unchanged += len(records) - len(differing) - len(clashing)
            engine.optimize(midway=True)
            done += len(records)
            progress("Copying", done, total)
        if prune:
            report.pruned = _prune(target, source)
        engine.optimize()
    return report


def _prune(target: Store, source: Store) -> int:
    surplus: list[StoredImage] = []
    for records in batched(target.scan(), 1000):
        kept = source.get([record.key for record in records])
        surplus += [record for record in records if record.key not in kept]
    target.delete(surplus)
    return len(surplus)
