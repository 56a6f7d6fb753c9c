"""Copy an index to another store without extracting again."""

from dataclasses import replace

from roi_qdrant.batching import batched
from roi_qdrant.errors import InputError, ProfileError
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.progress import Progress
from roi_qdrant.store.engine import Engine
from roi_qdrant.store.layout import Store


def copy(source: Store, engine: Engine, progress: Progress) -> IngestReport:
    """A second run copies only what differs. Images that only the target has are left there."""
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
        target.choose_text_fields(source.manifest.text_fields)
        target.save_manifest(host=source.manifest.host or target.manifest.host)
        for records in batched(source.scan(), 128):
            there = target.get([record.key for record in records])
            differing = [record for record in records if there.get(record.key) != record]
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
            report.unchanged += len(records) - len(differing)
            engine.optimize(midway=True)
            done += len(records)
            progress("Copying", done, total)
        engine.optimize()
    return report
