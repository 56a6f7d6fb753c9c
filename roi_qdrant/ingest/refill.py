"""Fill a new index with the images of an old one, extracted again."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import repeat

from roi_qdrant.batching import batched, batched_by_weight
from roi_qdrant.errors import ImageError, StoreError
from roi_qdrant.ids import Key, key_of
from roi_qdrant.images.decode import ImageSource
from roi_qdrant.images.discover import discover
from roi_qdrant.ingest.copy import transfer
from roi_qdrant.ingest.disk import Disk, hash_files
from roi_qdrant.ingest.extraction import Earlier
from roi_qdrant.ingest.identity import identify
from roi_qdrant.ingest.loader import HostPoint, Loader, load_with
from roi_qdrant.ingest.pages import page_id, with_pages
from roi_qdrant.ingest.plan import is_own_file
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sources import ROUND_BYTES
from roi_qdrant.ingest.sync import Round, Sync
from roi_qdrant.ingest.wanted import Wanted, folder_above
from roi_qdrant.profiles import Part
from roi_qdrant.profiles.library import Library
from roi_qdrant.progress import Progress
from roi_qdrant.store.records import StoredImage

Records = dict[Key, StoredImage]

_OF_A_POINT = ("host", "path_key", "key_digest", "shard_key", "image_number", "image_count")
_KEPT = ("id", "metadata", "boxes", "auto_id", "homes", "added", *_OF_A_POINT)


def refill(
    old: Library, sync: Sync, records: Records, loader: Loader | None, skip_unreadable: bool
) -> IngestReport:
    removed = [one for one in sync.store.scan() if one.key not in records]
    sync.store.delete(with_pages(sync.store, (one for one in removed if not one.is_later_page)))
    shared = old.shared_with(sync.library.parts)
    if old.store.manifest.signature == sync.store.manifest.signature:
        shared = []  # to the same profile, a reindex is for reading the files again
    elif len(shared) == len(sync.library.parts.all):
        sync.store.delete([one for one in removed if one.is_later_page])
        report = transfer(old, sync.library, records.values(), len(records), sync.progress)
        sync.store.optimize()
        return report
    present = [record for record in records.values() if not (record.missing or record.is_later_page)]
    sync.expected = len(present)

    def rounds() -> Iterator[Round]:
        images = _wanted(sync, present, loader)
        if any(record.url for record in present):
            from roi_qdrant.ingest.download import downloaded

            images = downloaded(sync, old.store.url_access(), images)
        for some in batched_by_weight(images, lambda one: one.weight, ROUND_BYTES, 1000):
            if shared:
                _add_earlier(old, shared, records, some)
            yield Round(some)

    sync.run(rounds())
    if (failed := sync.report.failed) and not skip_unreadable:
        raise StoreError(
            f"{len(failed):,} of {len(present):,} images could not be read again, so the old index stays "
            f"({failed[0].path}: {failed[0].reason}). "
            "Mend that and run reindex again, or tell it to skip unreadable images"
        )
    _carry_unread(sync, records)
    return sync.finish()


def _wanted(sync: Sync, records: list[StoredImage], loader: Loader | None) -> Iterator[Wanted]:
    moved = _moved_since([*filter(is_own_file, records)], sync.progress)
    for record, load in _with_loaders(records, loader):
        try:
            path = moved.get(record.key, record.path)
            if record.url:
                found = Wanted.linked(record.url)
            elif path is not None:
                found = Wanted.at(path)
            elif record.path:
                raise ImageError("another indexed picture has taken its name: run ingest first")
            elif len(images := load()) != (record.image_count or 1):
                raise ImageError("the loader gave another number of images than is indexed: run attach first")
            else:
                found = Wanted.of(images[(record.image_number or 1) - 1], sync.library.parts.side)
                found = found if found.path else replace(found, stamp=record.stamp)
        except ImageError as error:
            sync.fail(record.path or record.id, error.reason)
            continue
        kept = {name: getattr(record, name) for name in _KEPT}
        depth = record.depth and record.depth + (path or "").count(os.sep) - (record.path or "").count(os.sep)
        yield replace(found, **kept, depth=depth)


def _with_loaders(
    records: list[StoredImage], loader: Loader | None
) -> Iterator[tuple[StoredImage, Callable[[], list[ImageSource]]]]:
    """The images of one point come together, and share one call of the loader."""

    def load(record: StoredImage) -> list[ImageSource]:
        if loader is None:
            raise ImageError("it has no file, so it needs a loader")
        return load_with(loader, HostPoint(record.point_id, record.metadata))

    by_point = defaultdict(list)
    for record in records:
        by_point[key_of(record.point_id)].append(record)
    for same in by_point.values():
        yield from zip(same, repeat(cache(partial(load, same[0]))))


def _add_earlier(old: Library, shared: list[Part], records: Records, images: list[Wanted]) -> None:
    files = {wanted: _pages_of(records[key_of(wanted.id)], records) for wanted in images}
    known = old.known([page for pages in files.values() for page in pages], shared)
    old.site.release()
    for wanted, pages in files.items():
        wanted.earlier = Earlier(
            pages[-1].hash, {one.page or 1: known[one.key] for one in pages if one.key in known}
        )


def _pages_of(first: StoredImage, records: Records) -> list[StoredImage]:
    """The first comes last."""
    later = (records.get(key_of(page_id(first, page))) for page in range(2, first.pages + 1))
    return [*filter(None, later), first]


def _moved_since(records: list[StoredImage], progress: Progress) -> dict[Key, str | None]:
    """Where the pictures are whose files have changed since the last ingest, by the rule that it follows."""
    stale = [record for record in records if _stamp_at(record.path or "") != record.stamp]
    disk = Disk(lambda folder: [], None)
    disk.scanned |= {folder_above(record.path or "", record.depth or 1) for record in stale}
    settled = {record.path for record in records} - {record.path for record in stale}
    listed = {file.path: file for root in disk.scanned for file in discover(root).files}
    files = [Wanted.found(file) for path, file in listed.items() if path not in settled]
    sizes = {record.bytes for record in stale}
    hash_files((file for file in files if file.bytes in sizes), progress)
    found = identify(files, stale, disk)
    paths = {record.key: file.path for file, own in found.records.items() for record in own}
    return paths | {record.key: None for record in found.displaced}


def _stamp_at(path: str) -> str | None:
    with suppress(ImageError):
        return Wanted.at(path).stamp
    return None


def _carry_unread(sync: Sync, records: Records) -> None:
    """An image that is missing keeps its id, its metadata and what it showed, for the day it comes back."""
    stored = {record.key: record for record in sync.store.scan()}
    firsts = [
        record
        for key, record in records.items()
        if not record.is_later_page
        and (key not in stored or stored[key].missing or not sync.is_claimed(record))
    ]
    unread = [
        replace(
            record,
            regions=stored[record.key].regions if record.key in stored else 0,
            last_hash=record.content,
            absence=record.absence if record.missing else "unreachable",
        )
        for first in firsts
        for record in _pages_of(first, records)
    ]
    for some in batched(unread, 256):
        sync.store.put([(record, None) for record in some])
    sync.report.missing = sum(record.missing for record in unread)
