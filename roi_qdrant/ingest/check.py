"""Find what is wrong with an index, and rebuild what its image points allow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pybase64

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import Engine, Nearest
from roi_qdrant.errors import ProfileError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.ids import region_keys
from roi_qdrant.profiles import BUILT_IN, Profile, resolve_profile
from roi_qdrant.progress import Progress
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.records import Extraction, StoredImage
from roi_qdrant.store.store import Store

if TYPE_CHECKING:
    from roi_qdrant.engines.edge.salvage import Salvage

_BATCH = 256
_WITH_PAYLOAD = {"must_not": [{"is_empty": {"key": "id"}}]}


@dataclass
class CheckReport:
    images: int = 0  # records that could be read, missing ones included
    faults: list[str] = field(default_factory=list)  # as found, before any repair
    repairs: list[str] = field(default_factory=list)  # what was done about them, and what is left to do

    @property
    def sound(self) -> bool:
        """Whether the index can now be relied on."""
        return not self.faults or bool(self.repairs)


def check(engine: Engine, profile: str | Profile | None, repair: bool, progress: Progress) -> CheckReport:
    report = CheckReport()
    try:
        store = Store.open(engine, profile)
        incomplete = _incomplete(store, report, progress) if store else []
    except (StoreBusyError, StoreUnreachableError):
        raise
    except StoreError as error:
        if not engine.in_process or "upgrade roi-qdrant" in str(error):
            raise
        report = CheckReport(faults=[str(error)])
        if repair:
            _rebuild(engine, profile, report, progress)
        return report
    if store is None:
        raise StoreError(f"there is no index in {engine.location}")
    if repair:
        with store.writing("a repair"):
            for keys in batched((record.key for record in incomplete), _BATCH):
                store.put(_readable(store, [*store.get(keys).values()]))
            store.sweep_regions()
            engine.optimize()
        if incomplete:
            report.repairs.append(
                "regions were written again from the image points; an image whose own features were "
                "unreadable is hidden until the next ingest or attach"
            )
    return report


def _incomplete(store: Store, report: CheckReport, progress: Progress) -> list[StoredImage]:
    """Reads every image point, and looks for each of its regions."""
    engine, total = store.engine, store.engine.count("images")
    engine.count("regions")
    featureless, regionless, sample = [], [], None
    for records in batched(store.scan(), _BATCH):
        wanted = [key for record in records if record.hash for key in region_keys(record.key, record.regions)]
        found = engine.retrieve("regions", wanted, ())
        for record, extraction in _readable(store, records):
            sample = sample or extraction
            if record.content and not record.missing and extraction is None:
                featureless.append(record)
            elif extraction and not all(key in found for key in region_keys(record.key, record.regions)):
                regionless.append(record)
        report.images += len(records)
        progress("Checking", report.images, total)
    for records, fault in ((featureless, "cannot be read"), (regionless, "lack some of their regions")):
        if records:
            example = records[0].path or f"id {records[0].id}"
            report.faults.append(f"{len(records):,} images {fault}, such as {example}")
    if sample and not report.faults:
        vector, vectors = store.profile.index_vectors(sample.features)
        probes = [Nearest("images", vector.tolist(), 1), Nearest("regions", vectors[0].tolist(), 1)]
        if not all(engine.nearest(probes)):
            raise StoreError(f"the index in {engine.location} has lost its vectors")
    return featureless + regionless


def _readable(store: Store, records: Sequence[StoredImage]) -> list[tuple[StoredImage, Extraction | None]]:
    """As `Store.export`, but one whose features are unreadable comes without them."""
    try:
        return store.export(records)
    except (StoreError, ValueError, KeyError) as error:
        if isinstance(error, StoreBusyError | StoreUnreachableError):
            raise
        if len(records) == 1:
            return [(replace(records[0], last_hash=records[0].content, absence="unreadable"), None)]
        return [entry for record in records for entry in _readable(store, [record])]


def _rebuild(engine: Engine, profile: str | Profile | None, report: CheckReport, progress: Progress) -> None:
    from roi_qdrant.engines.edge.engine import EdgeEngine
    from roi_qdrant.engines.edge.salvage import salvaging

    assert isinstance(engine, EdgeEngine)
    with salvaging(engine) as salvage:
        manifest = replace(_manifest(salvage, profile), indexes={}, bulky_fields=[])
        remains, total = Store(salvage.remains, manifest, profile), salvage.remains.count("images")
        rebuilt = Store.create(salvage.rebuilt, remains.profile, manifest)
        with rebuilt.writing("a repair"):
            for records in batched(remains.scan(_WITH_PAYLOAD), _BATCH):
                rebuilt.put(_readable(remains, records))
                rebuilt.save_manifest(host=manifest.host or records[0].host or rebuilt.manifest.host)
                rebuilt.engine.optimize(midway=True)
                report.images += len(records)
                progress("Repairing", report.images, total)
            rebuilt.engine.optimize()
        owners = {str(one["image"]) for _, one in salvage.remains.scroll("regions", ["image"]) if one}
        lost = len(owners - {str(record.id) for record in rebuilt.scan()})
        aside = salvage.install()
    report.repairs.append(f"the index was rebuilt from {report.images:,} image points")
    if lost:
        report.repairs.append(f"at least {lost:,} images were lost: ingest them again, with their metadata")
    if salvage.manifest is None:
        report.repairs.append("any choice of text fields was lost: give it again to the next ingest")
    report.repairs.append(f"the damaged files are kept in {aside}: delete that folder once all is well")


def _manifest(salvage: Salvage, profile: str | Profile | None) -> Manifest:
    """If it is lost, the features still say which profile made them."""
    if salvage.manifest:
        return Manifest.parse(salvage.manifest, salvage.remains.location)
    packed = (one["packed"] for _, one in salvage.remains.scroll("images", ["packed"]) if "packed" in one)
    signature = int.from_bytes(pybase64.b64decode(next(packed, ""))[:4], "little")
    for manifest in _manifests([profile] if profile else BUILT_IN):
        if signature in (0, manifest.signature):
            return manifest
    raise ProfileError("the index's record of its profile is lost: give the profile, with its parameters")


def _manifests(profiles: Sequence[str | Profile]) -> Iterator[Manifest]:
    for profile in map(resolve_profile, profiles):
        with suppress(ProfileError):  # its extra or its model is not here
            yield Manifest.new(profile)
