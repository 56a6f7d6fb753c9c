"""Compare wanted images with stored records: what is unchanged, what has moved, what must be extracted."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.ids import Key, key_of, short_hash
from roi_qdrant.images.formats import PAGED_EXTENSIONS
from roi_qdrant.ingest.disk import Disk, hash_files
from roi_qdrant.ingest.extraction import content_hash
from roi_qdrant.ingest.identity import Identities, identify
from roi_qdrant.ingest.wanted import UNDATED, Wanted, folder_above
from roi_qdrant.models import ImageId
from roi_qdrant.progress import Progress
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.store import Store

_KEPT_HOMES = 8


@dataclass(slots=True, eq=False)
class Step:
    """Bring one record, or none yet, into line with one wanted image."""

    wanted: Wanted
    old: StoredImage | None = None
    replaces: list[StoredImage] = field(default_factory=list)  # the same file under ids that now go
    homes: tuple[int, ...] | None = None  # None: as they were

    @property
    def has_content(self) -> bool:
        """Whether the record's features are those of the wanted image."""
        return self.old is not None and self._shows(self.old)

    def _shows(self, record: StoredImage) -> bool:
        wanted = self.wanted
        same_file = record.stamp == wanted.stamp and record.path == wanted.path
        return bool(record.hash) and (record.hash == wanted.hash or same_file)

    @property
    def needs_extraction(self) -> bool:
        old, wanted = self.old, self.wanted
        if not (old and self.has_content and wanted.boxes in (None, old.boxes)):
            return True
        return not (old.pages or old.host) and (old.path or "").lower().endswith(PAGED_EXTENSIONS)

    def record(self) -> StoredImage:
        wanted, old = self.wanted, self.old
        assert wanted.id is not None or old is not None
        before = old or next(iter(self.replaces), StoredImage("", added=UNDATED))
        return StoredImage(
            id=before.id if wanted.id is None else wanted.id,
            path=wanted.shown_path,
            url=wanted.url,
            metadata=before.metadata if wanted.metadata is None else wanted.metadata,
            hash=old.hash if old else "",
            bytes=wanted.bytes,
            stamp=wanted.stamp,
            regions=old.regions if old else 0,
            # Boxes drawn on other pixels would mislead.
            boxes=wanted.boxes if wanted.boxes is not None else before.boxes if self._shows(before) else (),
            host=wanted.host,
            path_key=wanted.path_key,
            key_digest=wanted.key_digest,
            shard_key=wanted.shard_key,
            added=before.added if wanted.added == UNDATED else wanted.added,
            image_number=wanted.image_number,
            image_count=wanted.image_count,
            auto_id=before.auto_id if wanted.id is None else wanted.auto_id,
            depth=self._depth(before),
            homes=wanted.homes or (before.homes if self.homes is None else self.homes[-_KEPT_HOMES:]),
            page=old.page if old else None,
            pages=old.pages if old else 0,
        )

    def _depth(self, before: StoredImage) -> int:
        """A file stays of the root that it was first ingested with, for as long as it lies in it."""
        path = self.wanted.path
        if path is None or before.path is None:
            return self.wanted.depth
        if path == before.path:
            return before.depth
        root = folder_above(before.path, before.depth) + os.sep
        within = path[len(root) :].count(os.sep) + 1 if before.depth and path.startswith(root) else 0
        return max(within, self.wanted.depth)


class Planner:
    """Remembers, over the rounds of one run, which records have been spoken for."""

    def __init__(self, store: Store, progress: Progress, fail: Callable[[str | ImageId, str], None]) -> None:
        self._store, self._progress, self._fail = store, progress, fail
        folder = store.location if store.is_folder else None
        self.disk = Disk(lambda folder: [*filter(is_own_file, store.under([folder]))], folder)
        self.claimed: set[Key] = set()
        self.displaced: list[StoredImage] = []  # their path now holds another picture
        self.left_behind: list[StoredImage] = []  # their root has moved without them
        self._unnamed: dict[Key, StoredImage] = {}  # images from memory that this run has given an id

    def plan(
        self, images: Sequence[Wanted], nearby: Iterable[StoredImage], prune: bool
    ) -> tuple[list[Step], list[StoredImage]]:
        """The steps, and the records to delete before them. `nearby` holds those at these images' paths."""
        keys = [key_of(wanted.id) for wanted in images if wanted.id is not None]
        named = self._store.get(keys)
        steps = [Step(one, named.get(key_of(one.id))) for one in images if one.id is not None]
        steps = [step for step in steps if self._may_take(step)]
        resaved = [step for step in steps if step.old and step.old.bytes == step.wanted.bytes]
        hash_files((step.wanted for step in resaved if not step.has_content), self._progress)

        files = [step.wanted for step in steps if step.wanted.path and not step.wanted.host]
        files += [wanted for wanted in images if wanted.id is None]
        found = self._identify(files, [*named.values(), *nearby], prune) if files else Identities()
        for wanted, record in found.refused:
            raise InputError(
                f"{wanted.row}: the id {record.id!r} already belongs to {record.path}, which is not being "
                "ingested: use another id, or remove that image first"
            )
        for step in steps:
            step.homes = found.homes.get(key_of(step.wanted.id))
            records = found.records.get(step.wanted, ())
            step.replaces = [record for record in records if record.auto_id or step.wanted.row]
            step.replaces += step.wanted.replaces
        for wanted in (one for one in files if one.id is None):
            steps += [
                Step(self._spelt_as(record, wanted), record, homes=found.homes.get(record.key))
                for record in found.records.get(wanted, ())
            ] or [Step(wanted)]
        for path in found.bereft:
            with suppress(ImageError):
                steps.append(Step(Wanted.at(path)))
        self.claimed.update(keys, (record.key for record in found.superseded))
        self.claimed.update(record.key for step in steps for record in (step.old, *step.replaces) if record)
        self.displaced += found.displaced
        self.left_behind += found.left_behind
        self._name([step.wanted for step in steps if step.wanted.id is None and step.old is None])
        return steps, found.superseded

    def name_by_content(self, images: Sequence[Wanted]) -> list[Wanted]:
        """Give ids to the images from memory that have none. Those that can get none are left out."""
        unnamed = [one for one in images if one.id is None and one.path is None]
        keys = [key_of(id) for one in unnamed for id in _content_ids(one.hash, one.metadata)]
        stored = self._store.get(keys)
        for wanted in unnamed:
            try:
                wanted.id = content_id(
                    wanted.hash,
                    wanted.metadata,
                    lambda id: self._unnamed.get(key := key_of(id)) or stored.get(key),
                )
            except InputError as error:
                self._fail("an image in memory", str(error))
                continue
            wanted.auto_id, key = True, key_of(wanted.id)
            if key not in stored:
                self._unnamed.setdefault(
                    key, StoredImage(wanted.id, None, wanted.metadata or {}, wanted.hash)
                )
        return [one for one in images if one.id is not None or one.path]

    def _may_take(self, step: Step) -> bool:
        old, wanted = step.old, step.wanted
        if old and old.host and not wanted.host:
            reason = (
                f"the id {old.id!r} is that of a point of {old.host!r}: change the point, or use another id"
            )
        elif old and wanted.host and not old.host:
            reason = f"an image that was ingested already has the id {old.id!r}"
        elif old and old.url and wanted.row and not (wanted.url or old.missing):
            reason = (
                f"the id {old.id!r} already belongs to {old.path}: use another id, or remove that image first"
            )
        elif old and old.is_later_page:
            reason = f"the id {old.id!r} is that of a page, which changes with its file: use another id"
        else:
            return True
        self._fail(wanted.shown_path or old.id, reason)
        return False

    def _identify(self, files: list[Wanted], known: list[StoredImage], prune: bool) -> Identities:
        unchanged = {(one.path, one.stamp): one.content for one in known if one.content}
        changed = [file for file in files if (file.path, file.stamp) not in unchanged]
        for file in files:
            file.hash = unchanged.get((file.path, file.stamp), file.hash)
        same_size = self._store.of_sizes(file.bytes for file in changed)
        sizes = {record.bytes for record in same_size}
        hash_files((file for file in changed if file.bytes in sizes), self._progress)
        free = [one for one in (*known, *same_size) if is_own_file(one) and one.key not in self.claimed]
        return identify(files, free, self.disk, prune)

    def _spelt_as(self, record: StoredImage, wanted: Wanted) -> Wanted:
        """A file that links lead to keeps the path that it was first found by."""
        moved = record.path and wanted.path and record.path != wanted.path
        if moved and self.disk.real_path(record.path or "") == self.disk.real_path(wanted.path or ""):
            return replace(wanted, source=record.path or "")
        return wanted

    def _name(self, images: list[Wanted]) -> None:
        """An id follows from the first path, so that a run that was cut short ends like a clean one."""
        for salt in count():
            if not images:
                return
            # 53 bits, so that JavaScript reads it exactly.
            keys = [short_hash(os.fsencode(f"{one.path}\0{salt}")) >> 10 for one in images]
            taken = {*self._store.existing(keys)}
            for wanted, key in zip(images, keys, strict=True):
                if key not in taken and key not in self.claimed:
                    wanted.id, wanted.auto_id = key, True
                    self.claimed.add(key)
            images = [wanted for wanted in images if wanted.id is None]


def is_own_file(record: StoredImage) -> bool:
    """Whether the rule of identity decides for it: a point has its id, and a page follows its file."""
    return record.path is not None and not (record.url or record.host or record.is_later_page)


def content_id(digest: str, metadata: Json | None, lookup: Callable[[str], StoredImage | None]) -> str:
    """The id of an image that has no file and was given none. With other metadata it is another record."""
    records = {id: lookup(id) for id in _content_ids(digest, metadata)}
    same = (
        id
        for id, one in records.items()
        if one and one.content in ("", digest) and metadata in (None, one.metadata)
    )
    if id := next(same, None) or next((id for id, one in records.items() if one is None), None):
        return id
    raise InputError(f"the id {[*records][-1]!r}, made from its content, is in use: give the image an id")


def _content_ids(digest: str, metadata: Json | None) -> list[str]:
    return [digest[:16], content_hash(json.dumps([digest, metadata or {}], sort_keys=True).encode())[:16]]
