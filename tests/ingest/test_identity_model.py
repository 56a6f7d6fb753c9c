"""The rule of identity, held to a model of a library in which each photo is simply followed about."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from roi_qdrant import ImageIndex, ImageRecord
from tests.photos import save, scene

FOLDERS = ("A", "A/sub", "A/nas", "B")
DISKS = ("A/nas", "B")
picks, folders = st.integers(0, 99), st.sampled_from(FOLDERS)


@dataclass
class Photo:
    seed: int
    tag: int | None  # None for a copy
    id: int | None = None  # once it has been ingested


class Library(RuleBasedStateMachine):
    """Between two ingests each picture is touched once, so that what became of it is never in doubt."""

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp()).resolve()
        self.index = ImageIndex.open(self.home / "store")
        self.numbers, self.files, self.deleted = count(), {}, []
        self.touched, self.unmounted = set(), set()
        for folder in FOLDERS:
            (self.home / folder).mkdir(parents=True)
            (self.home / folder / "notes.txt").touch()
            for _ in range(3):
                self.add(folder)
        self.ingest(prune=False)

    def teardown(self):
        self.index.close()
        shutil.rmtree(self.home)

    def reachable(self, name):
        return not any(f"{name}/".startswith(f"{disk}/") for disk in self.unmounted)

    def take(self, pick):
        free = [
            name for name, one in self.files.items() if self.reachable(name) and one.seed not in self.touched
        ]
        if not free:
            return None
        self.touched.add(self.files[name := free[pick % len(free)]].seed)
        return name

    def new_name(self, folder):
        return f"{folder if self.reachable(folder) else 'A'}/{next(self.numbers)}.jpg"

    def draw(self, name, photo):
        self.files[name] = photo
        self.touched.add(photo.seed)
        save(scene(photo.seed, (60, 40)), self.home / name)

    def has_twin(self, name):
        seeds = [one.seed for one in (*self.files.values(), *(one for _, one in self.deleted))]
        return seeds.count(self.files[name].seed) > 1

    @rule(folder=folders)
    def add(self, folder):
        self.draw(self.new_name(folder), Photo(seed := next(self.numbers), seed))

    @rule(pick=picks)
    def edit(self, pick):
        if name := self.take(pick):
            self.draw(name, replace(self.files[name], seed=next(self.numbers)))

    @rule(pick=picks)
    def back_up_and_edit(self, pick):
        if (name := self.take(pick)) and not self.has_twin(name):
            backup = name.replace(".jpg", f" backup {next(self.numbers)}.jpg")
            (self.home / name).rename(self.home / backup)
            self.files[backup] = Photo(self.files[name].seed, None)
            self.draw(name, replace(self.files[name], seed=next(self.numbers)))

    @rule(pick=picks, folder=folders)
    def move(self, pick, folder):
        if (name := self.take(pick)) and not self.has_twin(name):
            (self.home / name).rename(self.home / (new := self.new_name(folder)))
            self.files[new] = self.files.pop(name)

    @rule(first=picks, second=picks)
    def swap(self, first, second):
        if (
            (one := self.take(first))
            and (other := self.take(second))
            and not (self.has_twin(one) or self.has_twin(other))
        ):
            for old, new in ((one, "x"), (other, one), ("x", other)):
                (self.home / old).rename(self.home / new)
            self.files[one], self.files[other] = self.files[other], self.files[one]

    @rule(pick=picks, folder=folders)
    def copy(self, pick, folder):
        if (name := self.take(pick)) and not self.has_twin(name):
            shutil.copy(self.home / name, self.home / (new := self.new_name(folder)))
            self.files[new] = Photo(self.files[name].seed, None)

    @rule(pick=picks)
    def delete(self, pick):
        if name := self.take(pick):
            (self.home / name).unlink()
            self.deleted.append((name, self.files.pop(name)))

    @precondition(lambda self: self.deleted)
    @rule(pick=picks, same_picture=st.booleans())
    def use_a_deleted_name_or_picture(self, pick, same_picture):
        name, photo = self.deleted[pick % len(self.deleted)]
        twins = sum(one.seed == photo.seed for _, one in self.deleted) > 1
        if photo.seed in self.touched or not self.reachable(name) or name in self.files or twins:
            return
        if same_picture:
            self.deleted.remove((name, photo))
            self.draw(self.new_name("A"), photo)
        else:
            self.draw(name, Photo(seed := next(self.numbers), seed))

    @rule(disk=st.sampled_from(DISKS))
    def mount_or_unmount(self, disk):
        self.ingest(prune=False)
        place, shelf = self.home / disk, self.home / disk.replace("/", "-").lower()
        if disk in self.unmounted:
            shelf.replace(place)
        else:
            place.rename(shelf)
            place.mkdir()
        self.unmounted ^= {disk}
        self.ingest(prune=False)

    @rule(prune=st.booleans())
    def ingest(self, prune):
        roots = [
            self.home / root
            for root in "AB"
            if self.reachable(root) and any((self.home / root).rglob("*.jpg"))
        ]
        assert not self.index.ingest(roots, prune=prune, workers=0).failed
        if prune:
            self.prune()
        self.touched.clear()
        self.compare()

    def prune(self):
        for name, lost in [*self.deleted]:
            if self.reachable(name):
                self.deleted.remove((name, lost))
                for path, copy in self.files.items():
                    if (
                        lost.tag is not None
                        and (copy.seed, copy.tag) == (lost.seed, None)
                        and self.reachable(path)
                    ):
                        self.files[path] = lost

    @rule(profile=st.sampled_from(["visual", "paper"]))
    def reindex(self, profile):
        self.index.reindex(profile, skip_unreadable=True, workers=0)

    def compare(self):
        records = {one.path.removeprefix(f"{self.home}/"): one for one in self.index.images()}
        present = {name: one for name, one in self.files.items() if self.reachable(name)}
        # An unmounted root is not ingested, so nothing hides its images.
        assert {name for name in records if self.reachable(name) or name[0] == "A"} == {*present}
        known = {one.id for one in (*self.files.values(), *(one for _, one in self.deleted))}
        for name, photo in present.items():
            record = records[name]
            if photo.id is None:
                assert record.id not in known and not record.metadata, name
                photo.id = record.id
                if photo.tag is not None:
                    self.index.ingest(ImageRecord(record.path, metadata={"tag": photo.tag}), workers=0)
            else:
                assert (record.id, record.metadata.get("tag")) == (photo.id, photo.tag), name
        for photo in (*self.files.values(), *(one for _, one in self.deleted)):
            assert self.index.get(photo.id).metadata.get("tag") == photo.tag


TestLibrary = Library.TestCase
TestLibrary.settings = settings(max_examples=8, stateful_step_count=30)
