"""Compare wanted images with stored records: what is unchanged, what has moved, what must be extracted."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count

from roi_qdrant.batching import batched
from roi_qdrant.errors import ImageError
from roi_qdrant.images.decode import read_file
from roi_qdrant.ingest.extraction import content_hash
from roi_qdrant.ingest.wanted import Wanted, is_gone
from roi_qdrant.progress import Progress
from roi_qdrant.store.ids import Key, key_of, short_hash
from roi_qdrant.store.layout import Store
from roi_qdrant.store.records import StoredImage


@dataclass(slots=True, eq=False)
class Step:
    """Bring one record, or none yet, into line with one wanted image."""

    wanted: Wanted
    old: StoredImage | None = None
    replaces: list[StoredImage] = field(default_factory=list)  # the same file under ids that now go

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
        return not (self.old and self.has_content and self.wanted.boxes in (None, self.old.boxes))

    def record(self) -> StoredImage:
        wanted, old = self.wanted, self.old
        assert wanted.id is not None or old is not None
        before = old or next(iter(self.replaces), StoredImage(""))
        return StoredImage(
            id=before.id if wanted.id is None else wanted.id,
            path=wanted.path,
            metadata=before.metadata if wanted.metadata is None else wanted.metadata,
            hash=old.hash if old else "",
            bytes=wanted.bytes,
            stamp=wanted.stamp,
            regions=old.regions if old else 0,
            # Boxes drawn on other pixels would mislead.
            boxes=wanted.boxes if wanted.boxes is not None else before.boxes if self._shows(before) else (),
            host=wanted.host,
            auto_id=before.auto_id if wanted.id is None else wanted.auto_id,
        )


class Planner:
    """Remembers, over the rounds of one run, which records have been spoken for."""

    def __init__(self, store: Store, progress: Progress) -> None:
        self._store, self._progress = store, progress
        self.claimed: set[Key] = set()
        self.displaced: list[StoredImage] = []  # their path now holds another record's file

    def plan(self, images: Sequence[Wanted], at_paths: Iterable[StoredImage]) -> list[Step]:
        """`at_paths` holds at least the records at these images' paths."""
        by_path: defaultdict[str | None, list[StoredImage]] = defaultdict(list)
        for record in at_paths:
            if record.host is None:
                by_path[record.path].append(record)
        steps = self._by_id([wanted for wanted in images if wanted.id is not None], by_path)
        unnamed = self._by_path([wanted for wanted in images if wanted.id is None], by_path)

        changed = [step for step in unnamed if not step.has_content]
        newly_named = [
            step for step in steps if not (step.old or step.replaces or step.wanted.host) and step.wanted.path
        ]
        same_size = self._store.having("bytes", (step.wanted.bytes for step in changed + newly_named))
        sizes = {record.bytes for record in same_size}
        doubtful = [step for step in steps if step.old and step.old.bytes == step.wanted.bytes]
        doubtful += [step for step in changed + newly_named if step.wanted.bytes in sizes]
        self._hash([step.wanted for step in doubtful if not step.has_content and not step.wanted.hash])

        self.claimed.update(step.old.key for step in unnamed if step.old and step.has_content)
        self._follow_moves([step for step in changed if not step.has_content], same_size)
        self._replace_moved(newly_named, same_size)
        self._name([step.wanted for step in unnamed if step.old is None])
        return steps + unnamed

    def _by_id(self, images: list[Wanted], by_path: dict[str | None, list[StoredImage]]) -> list[Step]:
        keys = [key_of(wanted.id) for wanted in images]
        stored = self._store.get(keys) if keys else {}
        self.claimed.update(keys)
        steps = [Step(wanted, stored.get(key)) for wanted, key in zip(images, keys, strict=True)]
        for step in steps:
            for record in by_path.get(step.wanted.path, ()):
                if (record.auto_id or step.wanted.sole) and record.key not in self.claimed:
                    self.claimed.add(record.key)
                    step.replaces.append(record)
        return steps

    def _by_path(self, images: list[Wanted], by_path: dict[str | None, list[StoredImage]]) -> list[Step]:
        steps: list[Step] = []
        for wanted in images:
            free = [record for record in by_path.get(wanted.path, ()) if record.key not in self.claimed]
            holders = [record for record in free if not record.missing] or free[:1]
            self.displaced += [record for record in free if record not in holders]
            steps += [Step(wanted, record) for record in holders] or [Step(wanted)]
        return steps

    def _hash(self, images: list[Wanted]) -> None:
        def read(wanted: Wanted) -> None:
            try:
                wanted.hash = content_hash(read_file(wanted.path or ""))
            except ImageError:
                wanted.hash = ""  # extraction will say why

        with ThreadPoolExecutor(4) as threads:
            for number, some in enumerate(batched(images, 32)):
                [*threads.map(read, some)]
                self._progress("Comparing", 32 * number + len(some), len(images))

    def _follow_moves(self, steps: list[Step], records: list[StoredImage]) -> None:
        """A record goes with its content, if that has left the record's path and turned up at another."""
        vacated = {step.old.key: step.old for step in steps if step.old}
        donors, takers = self._donors(records), _by_hash(steps)
        for digest in takers.keys() & donors.keys():
            free = [
                one for one in donors[digest] if one.key in vacated or one.missing or is_gone(one.path or "")
            ]
            for step, record in _pair_by_name(takers[digest], free):
                step.old = record
                self.claimed.add(record.key)
            spellings = {os.path.realpath(one.path or ""): one for one in donors[digest] if one not in free}
            for step in takers[digest] if spellings else ():
                if step.old is None and (
                    same := spellings.pop(os.path.realpath(step.wanted.path or ""), None)
                ):
                    step.old, step.wanted = same, replace(step.wanted, source=same.path or "")
                    self.claimed.add(same.key)
        for step in steps:
            if step.old and not step.has_content:
                if step.old.key in self.claimed:
                    step.old = None
                else:
                    self.claimed.add(step.old.key)
        self.displaced += [record for key, record in vacated.items() if key not in self.claimed]

    def _replace_moved(self, steps: list[Step], records: list[StoredImage]) -> None:
        """A file that has both moved and been given an id takes the place of its old record."""
        takers = _by_hash(steps)
        for digest, donors in self._donors(records).items():
            gone = (
                [one for one in donors if one.auto_id and is_gone(one.path or "")] if digest in takers else []
            )
            for step, record in _pair_by_name(takers.get(digest, []), gone):
                step.replaces.append(record)
                self.claimed.add(record.key)

    def _donors(self, records: list[StoredImage]) -> dict[str, list[StoredImage]]:
        """The unclaimed records of ingested files, by content."""
        donors: defaultdict[str, list[StoredImage]] = defaultdict(list)
        for record in records:
            if record.hash and record.path and record.host is None and record.key not in self.claimed:
                donors[record.hash].append(record)
        return donors

    def _name(self, images: list[Wanted]) -> None:
        """An id follows from the first path, so that a run that was cut short ends like a clean one."""
        for salt in count():
            if not images:
                return
            # 53 bits, so that JavaScript reads it exactly.
            keys = [short_hash(os.fsencode(f"{one.path}\0{salt}")) >> 10 for one in images]
            taken = self._store.engine.retrieve("images", keys, ())
            for wanted, key in zip(images, keys, strict=True):
                if key not in taken and key not in self.claimed:
                    wanted.id, wanted.auto_id = key, True
                    self.claimed.add(key)
            images = [wanted for wanted in images if wanted.id is None]


def _by_hash(steps: list[Step]) -> dict[str, list[Step]]:
    grouped: defaultdict[str, list[Step]] = defaultdict(list)
    for step in steps:
        grouped[step.wanted.hash].append(step)
    return grouped


def _pair_by_name(steps: list[Step], records: list[StoredImage]) -> list[tuple[Step, StoredImage]]:
    """Among identical files, pair those whose paths end alike, so that each keeps its own metadata."""
    pairs: list[tuple[Step, StoredImage]] = []
    longest = max(((record.path or "").count(os.sep) for record in records), default=0)
    for length in range(longest, -1, -1) if len(steps) + len(records) > 2 else [0]:
        waiting: defaultdict[tuple[str, ...], list[StoredImage]] = defaultdict(list)
        for record in records:
            waiting[_ending(record.path, length)].append(record)
        unpaired = []
        for step in steps:
            if alike := waiting.get(_ending(step.wanted.path, length)):
                pairs.append((step, alike.pop()))
            else:
                unpaired.append(step)
        steps, records = unpaired, [record for alike in waiting.values() for record in alike]
    return pairs


def _ending(path: str | None, length: int) -> tuple[str, ...]:
    return tuple((path or "").split(os.sep)[::-1][:length])  # noqa: PTH206 - many times quicker
