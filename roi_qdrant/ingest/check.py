"""Find what is wrong with an index, and rebuild what its image points allow."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from roi_qdrant.batching import batched
from roi_qdrant.errors import ProfileError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.ids import Key
from roi_qdrant.ingest.copy import exported
from roi_qdrant.profiles import BUILT_IN, Wanted, resolve_parts
from roi_qdrant.profiles.library import Library
from roi_qdrant.profiles.parts import PACKED
from roi_qdrant.progress import Progress
from roi_qdrant.store.finder import Finder, Request
from roi_qdrant.store.manifest import Manifest, NewerFormatError
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.site import Site
from roi_qdrant.store.store import Image

_BATCH = 256


@dataclass
class CheckReport:
    images: int = 0  # records that could be read, missing ones included
    faults: list[str] = field(default_factory=list)  # as found, before any repair
    repairs: list[str] = field(default_factory=list)  # what was done about them, and what is left to do

    @property
    def sound(self) -> bool:
        """Whether the index can now be relied on."""
        return not self.faults or bool(self.repairs)


def check(site: Site, profile: Wanted | None, repair: bool, progress: Progress) -> CheckReport:
    report = CheckReport()
    try:
        library = Library.open(site, profile)
        incomplete = _incomplete(library, report, progress) if library else []
    except StoreError as error:
        if not site.is_folder or isinstance(error, StoreBusyError | NewerFormatError):
            raise
        report = CheckReport(faults=[str(error)])
        if repair:
            _rebuild(site, profile, report, progress)
        return report
    if library is None:
        raise StoreError(f"there is no index in {site.location}")
    if repair:
        with (store := library.store).writing("a repair"):
            for keys in batched((record.key for record in incomplete), _BATCH):
                store.in_turn(partial(_write_again, library, keys))
            store.sweep_regions()
            store.optimize()
        if incomplete:
            report.repairs.append(
                "regions were written again from the image points; an image whose own features were "
                "unreadable is hidden until the next ingest or attach"
            )
    return report


def _write_again(library: Library, keys: Sequence[Key], _: Manifest) -> None:
    """Read and written in one turn, so that no other writer's change falls between."""
    library.store.put(_readable(library, [*library.store.get(keys).values()]))


def _incomplete(library: Library, report: CheckReport, progress: Progress) -> list[StoredImage]:
    """Reads every image point, and looks for each of its regions."""
    store, (present, _, missing) = library.store, library.store.counts()
    featureless, regionless, sample = [], [], None
    for records in batched(store.scan(), _BATCH):
        for record, encoded in _readable(library, records):
            sample = sample or (None if record.missing else encoded)
            if encoded is None and not record.missing:
                featureless.append(record)
        regionless += store.lacking_regions(records)
        report.images += len(records)
        progress("Checking", report.images, present + missing)
    for records, fault in ((featureless, "cannot be read"), (regionless, "lack some of their regions")):
        if records:
            example = records[0].path or f"id {records[0].id}"
            report.faults.append(f"{len(records):,} images {fault}, such as {example}")
    if report.images < present + missing and store.is_folder:
        raise StoreError(f"the index in {store.location} has points that have lost their payloads")
    if sample and not report.faults:
        vector, vectors = library.parts.first.index_vectors(sample.features)
        requests = Request("images", vector, 1), Request("regions", vectors[0], 1)
        if not all(Finder(store).near([request])[0] for request in requests):
            raise StoreError(f"the index in {store.location} has lost its vectors")
    return featureless + regionless


def _readable(library: Library, records: Sequence[StoredImage]) -> list[Image]:
    """With their features, unless those cannot be read."""
    try:
        return exported(library, library, records)
    except (StoreError, ValueError, KeyError) as error:
        if isinstance(error, StoreBusyError | StoreUnreachableError):
            raise
        if len(records) == 1:
            return [(replace(records[0], last_hash=records[0].content, absence="unreadable"), None)]
        return [entry for record in records for entry in _readable(library, [record])]


def _rebuild(site: Site, profile: Wanted | None, report: CheckReport, progress: Progress) -> None:
    with site.salvaging(PACKED) as wreck:
        manifest = replace(
            wreck.manifest or _manifest_of(wreck.signature, profile), indexes={}, bulky_fields=[]
        )
        remains = Library(site, wreck.remains(manifest), profile)
        rebuilt, total = wreck.rebuilt.create(manifest, remains.parts.schema()), remains.store.count()
        with rebuilt.writing("a repair"):
            for records in batched(remains.store.scan(), _BATCH):
                rebuilt.put(_readable(remains, records))
                rebuilt.save_manifest(host=rebuilt.manifest.host or records[0].host)
                rebuilt.optimize(midway=True)
                report.images += len(records)
                progress("Repairing", report.images, total)
            rebuilt.optimize()
        lost = len(
            {owner for _, owner in remains.store.region_owners()} - {one.key for one in rebuilt.scan()}
        )
        aside = wreck.install()
    report.repairs.append(f"the index was rebuilt from {report.images:,} image points")
    if lost:
        report.repairs.append(f"at least {lost:,} images were lost: ingest them again, with their metadata")
    if wreck.manifest is None:
        report.repairs.append("any choice of text fields was lost: give it again to the next ingest")
    report.repairs.append(f"the damaged files are kept in {aside}: delete that folder once all is well")


def _manifest_of(signature: int, profile: Wanted | None) -> Manifest:
    """If the manifest is lost, the features still say which profile made them."""
    for wanted in [profile] if profile else BUILT_IN:
        with suppress(ProfileError):  # its extra or its model is not here
            if signature in (0, (manifest := resolve_parts(wanted).manifest()).signature):
                return manifest
    raise ProfileError(
        "the index's record of its profile is lost: give the profile, with its parts and parameters"
    )
