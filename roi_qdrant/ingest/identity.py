"""The rule of identity: which stored record each file continues. `docs/libraries.md` gives it in words."""

# Paths stay strings here: pathlib would cost more than all the rest.
# ruff: noqa: PTH119, PTH120, PTH122, PTH206

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from roi_qdrant.ids import Key, key_of, short_hash
from roi_qdrant.ingest.wanted import Wanted
from roi_qdrant.store.records import StoredImage

Presence = Literal["present", "gone", "unreachable"]

_VERSION_WORDS = re.compile(r"(?<![a-z])(bak|backup|orig|original|old|copy|edit|edited)(?![a-z])|~")


class Surroundings(Protocol):
    """What the rule may ask about the disk, and about records that the files themselves do not point to."""

    def is_scanned(self, path: str) -> bool:
        """Whether it lies in a folder that is being ingested."""

    def presence(self, record: StoredImage) -> Presence: ...

    def root_of(self, record: StoredImage, copy: Wanted) -> str:
        """The folder that the record was ingested with."""

    def came_along(self, old_root: str, new_root: str) -> bool:
        """Whether the index itself was copied with the folder."""

    def records_under(self, folder: str) -> list[StoredImage]: ...

    def size_at(self, path: str) -> int | None: ...

    def real_path(self, path: str) -> str: ...

    def looks_like(self, path: str, other: str) -> bool: ...


@dataclass
class Identities:
    records: dict[Wanted, list[StoredImage]] = field(default_factory=dict)  # a file that is absent is new
    homes: dict[Key, tuple[int, ...]] = field(default_factory=dict)  # where these records would go back to
    bereft: list[str] = field(default_factory=list)  # other files, whose record has gone back home
    superseded: list[StoredImage] = field(default_factory=list)  # bare records of copies that inherit one
    displaced: list[StoredImage] = field(default_factory=list)  # their path now holds another picture
    left_behind: list[StoredImage] = field(default_factory=list)  # their root has moved without them
    refused: list[tuple[Wanted, StoredImage]] = field(default_factory=list)  # a table gave another's id


@dataclass(eq=False, slots=True)
class _Photo:
    """The records of one file: more than one if it was given several ids."""

    records: list[StoredImage]
    path: str  # where it is expected, which is under the new root if its root has moved
    owner: Wanted | None = None

    @property
    def record(self) -> StoredImage:
        return self.records[0]

    @property
    def is_bare(self) -> bool:
        return all(one.auto_id and not one.metadata and not one.boxes for one in self.records)

    def shows(self, file: Wanted) -> bool:
        record = self.record
        if not record.content:
            return record.path == file.path and record.bytes == file.bytes
        return record.content == file.hash or (record.stamp == file.stamp and record.path == file.path)


def identify(
    files: Sequence[Wanted], records: Iterable[StoredImage], around: Surroundings, prune: bool = False
) -> Identities:
    """Changes nothing, and learns of the world only through `around`.

    `records` holds at least those with these files' ids, paths or sizes, and a file that may be one of
    them has its hash. A record that a file names by id is that file's, and is left out of the answer.
    """
    rule = _Rule(files, records, around)
    rule.follow_moved_roots()
    rule.honour_ids()
    rule.keep_unchanged()
    rule.follow_content()
    rule.keep_edited()
    if prune:
        rule.pass_to_copies()
    return rule.result()


class _Rule:
    def __init__(self, files: Sequence[Wanted], records: Iterable[StoredImage], around: Surroundings) -> None:
        self._files, self._around, self._found = files, around, Identities()
        self._file_at = {file.path: file for file in files}
        self._records = {record.key: record for record in records}
        self._new_roots: dict[Key, str] = {}  # each such record's path under its new root
        self._photos: list[_Photo] = []
        self._photo_of: dict[Wanted, _Photo] = {}
        self._open: list[Wanted] = []  # the files that may yet get a record from another path

    def follow_moved_roots(self) -> None:
        """A root has moved if it is out of reach, and most of its files are at the same paths in another."""
        outside = _grouped(
            (one for one in self._records.values() if one.path and not self._in_scope(one.path)),
            lambda one: (one.content, os.path.basename(one.path or "")),
        )
        votes: Counter[tuple[str, str]] = Counter()
        known = {(one.path, one.content) for one in self._records.values()} if outside else set()
        for file in self._files if outside else ():
            path = file.path or ""
            if not file.hash or ((path, file.hash) in known and not file.row):
                continue
            for record in outside.get((file.hash, os.path.basename(path)), ()):
                old = self._around.root_of(record, file)
                new = path.removesuffix((record.path or "")[len(old) :])
                if new != path and (
                    (file.row and key_of(file.id) == record.key)
                    or self._around.presence(record) == "unreachable"
                    or self._around.came_along(old, new)
                ):
                    votes[old, new] += 1
        for (old, new), _ in votes.most_common():
            members = [
                (one, new + (one.path or "")[len(old) :])
                for one in self._around.records_under(old)
                if one.key not in self._new_roots and not (one.missing and one.absence == "gone")
            ]
            if 2 * sum(self._reappears(*member) for member in members) > len(members):
                for record, path in members:
                    if self._in_scope(path):
                        self._records[record.key], self._new_roots[record.key] = record, path

    def honour_ids(self) -> None:
        named = {key_of(file.id): file for file in self._files if file.id is not None}
        settled = set()
        for key in named.keys() & self._records.keys():
            record, file = self._records.pop(key), named[key]
            settled.add(file)
            if key in self._new_roots:
                self._lend(record, record.content)
            elif file.row and record.path and not self._in_scope(record.path) and not self._is_gone(record):
                self._found.refused.append((file, record))
        self._open = [file for file in self._files if file not in settled]
        alike = _grouped(
            (one for one in self._records.values() if one.path),
            lambda one: (one.path, one.content, one.missing),
        )
        self._photos = [
            _Photo(same, self._new_roots.get(same[0].key) or path) for (path, *_), same in alike.items()
        ]
        self._photos.sort(key=lambda photo: (photo.record.missing, photo.path != photo.record.path))

    def keep_unchanged(self) -> None:
        """A file keeps the record of its path and content, or gets back one that left while it was away."""
        for photo in self._photos:
            if (file := self._file_at.get(photo.path)) and file not in self._photo_of and photo.shows(file):
                self._give(photo, file)
        lent = {home: photo for photo in self._photos for home in photo.record.homes}
        for file in self._waiting() if lent else ():
            for home in (_home(file.path, file.stamp), _home(file.path, file.hash)):
                if home in lent and (photo := lent.pop(home)).shows(file):
                    if photo.owner:
                        del self._photo_of[photo.owner]
                    elif not self._in_scope(photo.path) and self._around.presence(photo.record) == "present":
                        self._found.bereft.append(photo.path)
                    self._give(photo, file)
                    homes = photo.record.homes
                    self._found.homes |= {one.key: homes[: homes.index(home)] for one in photo.records}
                    break

    def follow_content(self) -> None:
        """A record goes with its picture, if that has left the record's path and turned up at another."""
        photos = _grouped((one for one in self._photos if not one.owner), lambda one: one.record.content)
        pairs = []
        for digest, files in _grouped(self._waiting(), lambda file: file.hash).items():
            alike = photos.get(digest, []) if digest else []
            free = [photo for photo in alike if self._has_left(photo, files)]
            spellings = {self._around.real_path(one.path): one for one in alike if one not in free}
            for file in files if spellings else ():
                if same := spellings.pop(self._around.real_path(file.path or ""), None):
                    self._give(same, file)
            pairs += _pair_by_name([file for file in files if file not in self._photo_of], free)
        moving, arriving = {photo for _, photo in pairs}, {file for file, _ in pairs}
        staying = {
            one.path: one for one in self._photos if not (one.owner or one.record.missing or one in moving)
        }
        for file, photo in pairs:
            successor, holder = self._file_at.get(photo.path), staying.get(file.path or "")
            is_backup = (
                successor is not None
                and successor not in self._photo_of
                and successor not in arriving
                and not photo.record.missing
                and (
                    _is_version(file.path, photo.path) or self._around.looks_like(photo.path, file.path or "")
                )
            )
            is_put_back = holder and photo.is_bare and _is_version(photo.path, holder.path)
            if not (is_backup or is_put_back):
                if successor is None and self._around.presence(photo.record) == "unreachable":
                    for record in photo.records:
                        self._lend(record, record.stamp)
                self._give(photo, file)

    def keep_edited(self) -> None:
        """New content at a record's path is an edit, unless an ingest has seen that path empty meanwhile."""
        returned = {os.path.dirname(one.path) for one in self._photos if one.owner and _was_away(one.record)}
        for photo in self._photos:
            record, file = photo.record, self._file_at.get(photo.path)
            came_back = _was_away(record) and os.path.dirname(photo.path) in returned
            holds_path = not record.missing or record.absence == "unreadable" or came_back
            if file and holds_path and not photo.owner and file not in self._photo_of:
                self._give(photo, file)

    def pass_to_copies(self) -> None:
        """Before a record is pruned, a copy of its picture that has no id or metadata of its own takes it."""
        bare = _grouped(
            (
                file
                for file, photo in self._photo_of.items()
                if file.id is None and photo.is_bare and photo.shows(file)
            ),
            lambda file: self._photo_of[file].record.content,
        )
        lost = (one for one in self._photos if not (one.owner or one.is_bare) and one.record.content in bare)
        for digest, photos in _grouped(lost, lambda one: one.record.content).items():
            doomed = [one for one in photos if self._in_scope(one.path) and self._has_left(one, [])]
            for file, photo in _pair_by_name(bare[digest] if digest else [], doomed):
                self._found.superseded += self._photo_of[file].records
                self._give(photo, file)

    def result(self) -> Identities:
        self._found.records = {file: photo.records for file, photo in self._photo_of.items()}
        for photo in self._photos:
            if photo.path != photo.record.path and not photo.owner:
                self._found.left_behind += photo.records
            elif photo.path != photo.record.path and photo.record.key not in self._found.homes:
                for record in photo.records:
                    self._lend(record, record.content)
            elif not photo.owner and (file := self._file_at.get(photo.path)) and not photo.shows(file):
                self._found.displaced += photo.records
        return self._found

    def _give(self, photo: _Photo, file: Wanted) -> None:
        photo.owner, self._photo_of[file] = file, photo

    def _lend(self, record: StoredImage, proof: str) -> None:
        """The file that the record leaves may still exist. It is known again by its path and this proof."""
        self._found.homes[record.key] = (*record.homes, _home(record.path, proof))

    def _waiting(self) -> list[Wanted]:
        return [file for file in self._open if file not in self._photo_of]

    def _in_scope(self, path: str) -> bool:
        return path in self._file_at or self._around.is_scanned(path)

    def _is_gone(self, record: StoredImage) -> bool:
        presence = self._around.presence(record)
        return presence == "gone" or (presence != "present" and record.missing and record.absence == "gone")

    def _has_left(self, photo: _Photo, arrivals: Collection[Wanted]) -> bool:
        record = photo.record
        if file := self._file_at.get(photo.path):
            return not photo.shows(file)
        if photo.path != record.path or self._is_gone(record):
            return True
        # An emptied folder looks like an unmounted disk, but a move keeps the file's time, as few copies do.
        return (
            self._in_scope(photo.path)
            and self._around.presence(record) == "unreachable"
            and any(_modified(one.stamp) == _modified(record.stamp) for one in arrivals)
        )

    def _reappears(self, record: StoredImage, path: str) -> bool:
        file = self._file_at.get(path)
        return file.hash == record.content if file else self._around.size_at(path) == record.bytes


def _grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> dict:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _home(path: str | None, proof: str) -> int:
    return short_hash(os.fsencode(f"{path}\0{proof}")) >> 11


def _modified(stamp: str) -> str:
    return stamp.rpartition(":")[0]


def _was_away(record: StoredImage) -> bool:
    return record.missing and record.absence == "unreachable"


def _is_version(path: str | None, of: str) -> bool:
    """Whether the name is the other's with a word such as `backup` added, in the same folder."""
    folder, name = os.path.split((path or "").lower())
    stem = os.path.splitext(os.path.basename(of))[0].lower()
    rest, found = re.subn(rf"(?<![^\W_]){re.escape(stem)}(?![^\W_])", " ", name, count=1)
    return folder == os.path.dirname(of).lower() and bool(found and _VERSION_WORDS.search(rest))


def _pair_by_name(files: list[Wanted], photos: list[_Photo]) -> list[tuple[Wanted, _Photo]]:
    """Among identical files, pair those whose paths end alike, so that each keeps its own metadata."""
    pairs: list[tuple[Wanted, _Photo]] = []
    longest = max((photo.path.count(os.sep) for photo in photos), default=0)
    for length in range(longest, -1, -1) if len(files) + len(photos) > 2 else [0]:
        waiting = defaultdict(list)
        for photo in sorted(photos, key=lambda one: (not one.is_bare, not one.record.missing)):
            waiting[_ending(photo.path, length)].append(photo)
        unpaired = []
        for file in files:
            if alike := waiting.get(_ending(file.path, length)):
                pairs.append((file, alike.pop()))
            else:
                unpaired.append(file)
        files, photos = unpaired, [photo for alike in waiting.values() for photo in alike]
    return pairs


def _ending(path: str | None, length: int) -> tuple[str, ...]:
    return tuple((path or "").split(os.sep)[::-1][:length])
