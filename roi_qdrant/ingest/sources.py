"""Ingest folders, files and records."""

# Paths stay strings here: pathlib would cost more than the system calls do.
# ruff: noqa: PTH112, PTH120, PTH208

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, cast

import numpy as np
from PIL import Image

from roi_qdrant.batching import batched_by_weight
from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.fetching.access import UrlAccess
from roi_qdrant.ids import plain_id
from roi_qdrant.images.decode import ImageSource, Page
from roi_qdrant.images.discover import discover
from roi_qdrant.images.formats import IMAGE_EXTENSIONS
from roi_qdrant.images.names import SKIP_MARKER
from roi_qdrant.ingest.plan import is_own_file
from roi_qdrant.ingest.repeats import Repeats
from roi_qdrant.ingest.report import IngestReport
from roi_qdrant.ingest.sync import Round, Sync
from roi_qdrant.ingest.table import MetadataTable
from roi_qdrant.ingest.wanted import ImageRecord, Wanted, canonical, clean_boxes, is_gone
from roi_qdrant.store.conditions import may_have_field
from roi_qdrant.store.metadata import clean_metadata
from roi_qdrant.store.records import StoredImage

Source = ImageSource | ImageRecord | Mapping[str, Any]
ROUND_BYTES = 32 << 20  # of images held in memory
FETCHED_ROUND = 64  # few, so that extraction starts with the first answers
NOTHING_TO_INGEST = "give images to ingest, or a metadata table of URLs and the prefixes that may be fetched"

_SINGLE = (str, os.PathLike, bytes, bytearray, Page, Image.Image, np.ndarray, ImageRecord, Mapping)
_STREAM_ROUND = 1000
_log = logging.getLogger("roi_qdrant")


def ingest(
    sync: Sync,
    sources: Any,
    table: MetadataTable | None,
    text_fields: Sequence[str] | None,
    access: UrlAccess | None,
) -> IngestReport:
    reader, fields = _Reader(sync, table), _field_names(text_fields)
    links = table.links(access) if table and access else []
    if not links and sources is None:
        raise InputError(NOTHING_TO_INGEST)
    rounds = reader.rounds(_entries([] if sources is None else sources))
    if links and access:
        from roi_qdrant.ingest.linked import linked_images

        sync.expected = len(links)
        rounds = chain(rounds, rounds_of(linked_images(sync, access, links, sources is None), FETCHED_ROUND))
    sync.run(rounds, lambda: sync.store.choose_text_fields(fields))
    for field in fields or ():
        if not may_have_field(sync.store, field):
            _log.warning("no image has the text field %r", field)
    unmet = [(sync.disk.presence(one), one) for one in reader.in_scope if not sync.is_claimed(one)]
    sync.report.unmatched = table.unmatched() if table else []
    return sync.finish(
        gone=(record for presence, record in unmet if presence == "gone"),
        unreachable=(record for presence, record in unmet if presence == "unreachable"),
    )


def rounds_of(images: Iterable[Wanted], size: int) -> Iterator[Round]:
    return map(Round, batched_by_weight(images, lambda one: one.weight, ROUND_BYTES, size))


def _entries(sources: Any) -> Iterable[Any]:
    if isinstance(sources, np.ndarray) and sources.dtype.kind in "OU":  # paths, not pixels
        return sources.ravel().tolist()
    if isinstance(sources, _SINGLE):
        return [sources]
    if not isinstance(sources, Iterable) or hasattr(sources, "columns"):
        raise InputError(
            f"ingest takes a folder, a file, an image or a list of them, not a {type(sources).__name__}"
        )
    return sources


def _field_names(fields: Any) -> list[str] | None:
    names = fields if isinstance(fields, list | tuple) else [fields]
    if fields is not None and not all(isinstance(name, str) for name in names):
        raise InputError(f"text_fields is a list of names, not {fields!r:.60}")
    return None if fields is None else [*names]


def check_roots(paths: Iterable[Any]) -> None:
    """Before anything changes. Among several, a lost file is only a failure of that file."""
    paths = [*paths]
    for path in paths:
        if isinstance(path, str | os.PathLike) and is_gone(full := canonical(path)):
            is_file = os.path.splitext(full)[1].lower() in IMAGE_EXTENSIONS  # noqa: PTH122
            if len(paths) == 1 or not is_file:
                raise InputError(f"{os.fspath(path)}: no such folder or file; nothing was changed")


class _Reader:
    def __init__(self, sync: Sync, table: MetadataTable | None) -> None:
        self._sync, self._store, self._table = sync, sync.store, table
        self._repeats = Repeats(sync.fail)
        self._listed: set[str] = set()
        self._roots: list[str] = []
        self.in_scope: list[StoredImage] = []

    def rounds(self, entries: Iterable[Any]) -> Iterator[Round]:
        # A list is looked at whole before anything is written; a generator may never end.
        whole = isinstance(entries, list | tuple | set) or self._table is not None
        if whole:
            entries = [*entries]
            check_roots(entries)
        groups = (group for entry in entries if (group := self._read(entry, check=not whole)))
        size = None if whole else _STREAM_ROUND
        for batch in batched_by_weight(groups, lambda group: _weight(group[0]), ROUND_BYTES, size):
            images = self._repeats.merged([wanted for group in batch for wanted in group])
            if self._table:
                self._table.apply(images, self._roots, {record.path or "" for record in self.in_scope})
            paths = {wanted.path for wanted in images if wanted.path}
            listed = [record for record in self.in_scope if not self._sync.is_claimed(record)]
            yield Round(images, listed + self._store.under(paths - self._listed))

    def _read(self, entry: Any, check: bool) -> list[Wanted]:
        if isinstance(entry, str | os.PathLike):
            if check:
                check_roots([entry, None])
            if os.path.isdir(path := canonical(entry)):
                return self._folder(path)
        record = _as_record(entry)
        name = os.fspath(record.image) if isinstance(record.image, str | os.PathLike) else record.id
        try:
            wanted = self._wanted(record)
        except ImageError as error:
            self._sync.fail(error.path or ("an image in memory" if name is None else name), error.reason)
            self._note_lost(error.path)
            return []
        except InputError as error:
            self._sync.fail("an image in memory" if name is None else name, str(error))
            return []
        return [wanted]

    def _wanted(self, record: ImageRecord) -> Wanted:
        wanted = Wanted.of(record.image, self._sync.library.parts.side)
        return replace(
            wanted,
            id=None if record.id is None else plain_id(record.id),
            metadata=None if record.metadata is None else clean_metadata(record.metadata),
            boxes=None if record.boxes is None else clean_boxes(record.boxes),
        )

    def _folder(self, root: str) -> list[Wanted]:
        if not is_gone(os.path.join(root, SKIP_MARKER)):  # noqa: PTH118
            raise InputError(f"{root} holds a file named {SKIP_MARKER}, so it is not searched for images")
        listing = discover(root)
        records = [*filter(is_own_file, self._store.under([root]))]
        held = sum(not record.missing for record in records)
        if unreadable := dict(listing.failed).get(root):
            raise InputError(f"{root}: {unreadable}")
        if held and not listing.files:
            raise InputError(
                f"{root} holds no images, but the index has {held:,} from it: if its disk is not mounted, "
                "mount it; if they are gone for good, remove the folder from the index"
            )
        self._roots.append(root)
        self.in_scope += records
        self._sync.report.skipped += listing.skipped
        for path, reason in listing.failed:
            self._sync.fail(path, reason)
        self._sync.disk.scanned.add(root)
        self._listed.update(file.path for file in listing.files)
        above = root.rstrip(os.sep).count(os.sep)
        return [Wanted.found(file, file.path.count(os.sep) - above) for file in listing.files]

    def _note_lost(self, path: str | None) -> None:
        """A named file is missing only if its folder is still there, with something in it."""
        if path and os.path.isdir(folder := os.path.dirname(path)) and is_gone(path) and os.listdir(folder):
            self.in_scope += filter(is_own_file, self._store.under([path]))


def _weight(wanted: Wanted) -> int:
    return 0 if wanted.path else wanted.weight


def _as_record(entry: Any) -> ImageRecord:
    if isinstance(entry, Mapping):
        fields = {"image" if name == "path" else name: value for name, value in entry.items()}
        if "image" not in fields or not fields.keys() <= {"image", "id", "metadata", "boxes"}:
            raise InputError(
                f"a record has `image`, and may have `id`, `metadata` and `boxes`: not {[*entry]}"
            )
        return ImageRecord(**fields)
    if not isinstance(entry, _SINGLE):
        raise InputError(f"cannot ingest {entry!r:.60}: give a path, bytes, an image or an ImageRecord")
    return entry if isinstance(entry, ImageRecord) else ImageRecord(cast(ImageSource, entry))
