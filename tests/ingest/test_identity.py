"""A photo keeps its own id and metadata, and gets no other's."""

import shutil
import subprocess

import cv2
import numpy as np
import pytest

from roi_qdrant import ImageIndex, ImageRecord, InputError
from tests.photos import save, scene
from tests.serving import encoded, serving

ACME = {"tenant": "acme"}
OWN = {"A/a.jpg": (1, ACME), "A/b.jpg": (2, ACME)}
BARE = ("auto", {})


class Library:
    def __init__(self, index, home):
        self.index, self.home = index, home

    def __truediv__(self, name):
        return self.home / name

    def ingest(self, *folders, **options):
        report = self.index.ingest([self / one for one in folders or "A"], workers=0, **options)
        assert not report.failed
        return report

    def move(self, old, new):
        (self / new).parent.mkdir(parents=True, exist_ok=True)
        (self / old).rename(self / new)

    def copy(self, old, new, how=shutil.copy2):
        (self / new).parent.mkdir(parents=True, exist_ok=True)
        how(self / old, self / new)

    def tag(self, name, seed, id):
        self.index.ingest(ImageRecord(save(scene(seed), self / name), id, ACME), workers=0)

    def shown(self):
        found = [
            (one.path.removeprefix(f"{self.home}/"), ("auto" if one.auto_id else one.id, one.metadata))
            for one in self.index.images()
        ]
        assert len(dict(found)) == len(found)
        return dict(found)


@pytest.fixture(params=["by a table", "named alone"])
def library(request, tmp_path):
    """The second has no record of its root, like an index of the first release."""
    home = tmp_path.resolve() / "project"
    with ImageIndex.open(home / "store") as index:
        library = Library(index, home)
        if request.param == "by a table":
            save(scene(1), home / "A/a.jpg"), save(scene(2), home / "A/b.jpg")
            (home / "a.csv").write_text("file,id,tenant\na.jpg,1,acme\nb.jpg,2,acme\n")
            library.ingest(metadata=home / "a.csv")
        else:
            library.tag("A/a.jpg", 1, 1), library.tag("A/b.jpg", 2, 2)
        yield library


@pytest.mark.parametrize("mount_point", [True, False])
def test_a_copy_takes_nothing_from_an_unmounted_root(library, mount_point):
    library.copy("A/a.jpg", "B/a.jpg")
    library.move("A", "disk")
    if mount_point:
        (library / "A").mkdir()
    (library / "b.csv").write_text("file,id,tenant\na.jpg,1,bolt\n")
    with pytest.raises(InputError, match=r"b.csv, line 2: the id 1 already belongs to .*A/a.jpg"):
        library.ingest("B", metadata=library / "b.csv")
    library.ingest("B", prune=True)
    assert library.shown() == OWN | {"B/a.jpg": BARE}
    library.move("disk", "A")
    assert library.ingest("A").unchanged == 2
    assert library.shown() == OWN | {"B/a.jpg": BARE}


def test_a_root_that_seemed_to_have_moved_gets_its_records_back(library):
    library.tag("A/sub/c.jpg", 3, 3)
    library.copy("A/a.jpg", "B/a.jpg"), library.copy("A/b.jpg", "B/b.jpg")
    library.move("A", "disk")
    assert library.ingest("B", prune=True).pruned == 0
    assert library.shown() == {"B/a.jpg": (1, ACME), "B/b.jpg": (2, ACME)}
    library.index.reindex(workers=0)
    library.move("disk", "A")
    library.ingest("A")
    assert library.shown() == OWN | {"A/sub/c.jpg": (3, ACME), "B/a.jpg": BARE, "B/b.jpg": BARE}


def test_a_moved_root_keeps_the_record_of_a_file_that_was_also_edited(library):
    library.tag("A/c.jpg", 3, 3)
    library.move("A", "B")
    save(scene(4), library / "B/c.jpg")
    library.ingest("B")
    assert library.shown() == {"B/a.jpg": (1, ACME), "B/b.jpg": (2, ACME), "B/c.jpg": (3, ACME)}


def test_a_new_card_at_the_old_mount_point_takes_nothing(library):
    library.move("A", "B")
    library.ingest("B")
    save(scene(9), library / "A/a.jpg")
    library.ingest("A")
    assert library.shown() == {"B/a.jpg": (1, ACME), "B/b.jpg": (2, ACME), "A/a.jpg": BARE}


def test_a_file_moved_out_of_a_living_folder_keeps_its_record(library):
    library.move("A/a.jpg", "B/x.jpg")
    library.ingest("B")
    assert library.shown() == {"B/x.jpg": (1, ACME), "A/b.jpg": (2, ACME)}


EDITS = {
    "brighter": lambda pixels: cv2.convertScaleAbs(pixels, alpha=1.1, beta=20),
    "turned": lambda pixels: np.rot90(pixels),
    "mirrored in grey": lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[:, ::-1],
    "cropped": lambda pixels: pixels[10:110, 20:170],
}


@pytest.mark.parametrize(
    ("backup", "edit"),
    [*(("A/kept/x.jpg", edit) for edit in EDITS), ("A/a.jpg~", None), ("A/a_backup.jpg", None)],
)
def test_an_edit_saved_after_a_backup_keeps_the_record(library, backup, edit):
    library.move("A/a.jpg", backup)
    save(EDITS[edit](scene(1)) if edit else scene(9), library / "A/a.jpg")
    library.ingest()
    assert library.shown() == OWN | {backup: BARE}


def test_a_backup_that_is_put_back_leaves_the_record_where_it_is(library):
    library.move("A/a.jpg", "A/a.orig.jpg")
    save(scene(9), library / "A/a.jpg")
    library.ingest()
    library.move("A/a.orig.jpg", "A/a.jpg")
    library.ingest(prune=True)
    assert library.shown() == OWN


@pytest.mark.parametrize("name", ["A/2024/a.jpg", "A/holiday.jpg", "A/a (1).jpg"])
def test_an_unrelated_photo_under_a_freed_name_is_new(library, name):
    library.move("A/a.jpg", name)
    save(scene(9), library / "A/a.jpg")
    library.ingest()
    assert library.shown() == {name: (1, ACME), "A/b.jpg": (2, ACME), "A/a.jpg": BARE}


def test_ids_follow_swapped_pictures_through_a_reindex(library):
    for old, new in (("A/a.jpg", "x"), ("A/b.jpg", "A/a.jpg"), ("x", "A/b.jpg")):
        library.move(old, new)
    for step in (lambda: library.index.reindex("paper", workers=0), library.ingest):
        step()
        assert library.shown() == {"A/b.jpg": (1, ACME), "A/a.jpg": (2, ACME)}
        assert library.index.search(scene(1))[0].id == 1


@pytest.mark.parametrize("stand_in", ["empty", "litter", "link"])
def test_pruning_spares_what_is_on_an_unmounted_disk(library, stand_in):
    library.tag("A/nas/c.jpg", 3, 3), library.tag("A/nas/deep/d.jpg", 4, 4), library.tag("A/nas/e.jpg", 5, 5)
    library.copy("A/nas/c.jpg", "A/c.jpg", shutil.copy)
    library.move("A/nas", "disk")
    if stand_in == "link":
        (library / "A/nas").symlink_to(library / "nowhere")
    else:
        (library / "A/nas").mkdir()
    if stand_in == "litter":
        (library / "A/nas/.DS_Store").touch()
    report = library.ingest(prune=True)
    assert (report.missing, report.pruned, library.shown()) == (3, 0, OWN | {"A/c.jpg": BARE})
    (library / "A/nas").unlink() if stand_in == "link" else shutil.rmtree(library / "A/nas")
    save(scene(6), library / "disk/e.jpg")
    library.move("disk", "A/nas")
    library.ingest()
    assert [library.shown()[f"A/nas/{name}.jpg"][0] for name in ("c", "deep/d", "e")] == [3, 4, 5]


def test_a_folder_that_was_emptied_is_cleared_by_remove_and_one_that_was_deleted_by_pruning(library):
    (
        library.tag("A/emptied/c.jpg", 3, 3),
        library.tag("A/deleted/d.jpg", 4, 4),
        library.tag("A/inbox/e.jpg", 5, 5),
    )
    (library / "A/emptied/c.jpg").unlink()
    shutil.rmtree(library / "A/deleted")
    library.move("A/inbox/e.jpg", "A/e.jpg")
    assert library.ingest(prune=True).pruned == 1
    save(scene(9), library / "A/emptied/c.jpg")
    library.copy("A/e.jpg", "A/inbox/e.jpg")
    library.ingest()
    assert library.shown() == OWN | {"A/e.jpg": (5, ACME), "A/emptied/c.jpg": BARE, "A/inbox/e.jpg": BARE}
    assert library.index.remove(library / "A/emptied") == 2


@pytest.mark.parametrize("reindexed", [False, True])
def test_a_deleted_photo_leaves_its_name_nothing(library, reindexed):
    library.move("A/a.jpg", "bin.jpg")
    library.ingest()
    if reindexed:
        library.index.reindex("paper", workers=0)
    save(scene(9), library / "A/a.jpg")
    assert library.ingest().added == 1
    library.move("bin.jpg", "A/found.jpg")
    library.ingest()
    assert library.shown() == {"A/a.jpg": BARE, "A/b.jpg": (2, ACME), "A/found.jpg": (1, ACME)}


def test_a_file_that_was_unreadable_for_a_while_keeps_its_record(library):
    (library / "A/a.jpg").write_bytes(b"half saved")
    assert library.index.ingest(library / "A", workers=0).failed
    save(scene(9), library / "A/a.jpg")
    library.ingest()
    assert library.shown() == OWN


def test_the_surviving_duplicate_gets_the_record(library):
    library.copy("A/a.jpg", "A/twin.jpg"), library.copy("A/b.jpg", "B/b.jpg")
    library.tag("A/c.jpg", 3, 3)
    library.ingest("A", "B")
    (library / "A/a.jpg").unlink(), (library / "A/b.jpg").unlink()
    library.ingest("A", prune=True)
    assert library.shown() == {"A/twin.jpg": (1, ACME), "A/c.jpg": (3, ACME), "B/b.jpg": BARE}
    assert library.index.info().missing == 0


def test_a_project_copied_with_its_store_has_each_photo_once(library):
    library.index.close()
    home = library.home.with_name("copy")
    subprocess.run(["cp", "-a", library.home, home], check=True)
    with ImageIndex.open(home / "store") as index:
        copy = Library(index, home)
        assert copy.ingest().added == 0
        assert copy.shown() == OWN


def test_a_second_folder_of_the_same_photos_is_not_a_move(library):
    shutil.copytree(library / "A", library / "B")
    library.ingest("B")
    assert library.shown() == OWN | {"B/a.jpg": BARE, "B/b.jpg": BARE}


@pytest.mark.parametrize("together", [True, False])
def test_the_same_bytes_with_other_metadata_are_another_record(index, together):
    records = [ImageRecord(encoded(scene(1)), metadata={"tenant": name}) for name in ("acme", "bolt", "acme")]
    for _ in range(2):
        for some in [records] if together else records:
            assert not index.ingest(some, workers=0).failed
        assert sorted(one.metadata["tenant"] for one in index.images()) == ["acme", "bolt"]


def test_two_tenants_upload_the_same_file(tmp_path):
    with ImageIndex.open(tmp_path / "store") as index, serving(index, uploads=tmp_path / "uploads") as client:
        ids = [
            client.post(
                "/images", files={"image": encoded(scene(1))}, data={"metadata": f'{{"t": {n}}}'}
            ).json()["id"]
            for n in (1, 2, 1, 2)
        ]
        assert ids[:2] == ids[2:] and [index.get(id).metadata for id in ids[:2]] == [{"t": 1}, {"t": 2}]
        client.delete("/image", params={"id": ids[0]})
        assert client.get("/thumbnail", params={"id": ids[1]}).status_code == 200


def test_remove_asks_whether_an_id_or_a_folder_is_meant(library, cli, monkeypatch):
    library.tag("2/c.jpg", 3, 3)
    monkeypatch.chdir(library.home)
    with pytest.raises(InputError, match=r"both an id and an indexed path.*project/2.*--id"):
        library.index.remove("2")
    assert library.index.remove("./2") == 1
    assert library.shown() == OWN
    library.index.close()
    assert cli("remove", "--id", 2, "--store", library / "store").stdout == "1 removed\n"


def test_floats_and_long_integers_come_back_to_the_last_digit(index):
    rng = np.random.default_rng(0)
    values = [*rng.random(150), *(10 ** rng.uniform(-30, 30, 50)), *rng.random(50).round(11)]
    records = [
        ImageRecord(scene(n, (48, 32)), n, {"x": float(x), "in": [{"hash": 2**64 - 1}] * (n % 9 == 0)})
        for n, x in enumerate(values)
    ]
    index.ingest(records, workers=0)
    assert [one.metadata for one in index.images()] == [one.metadata for one in records]
    assert all(hit.metadata == records[hit.id].metadata for hit in index.search(scene(0), limit=50))
    assert index.ingest(records, workers=0).unchanged == len(records)
    index.ingest(ImageRecord(records[1].image, 1, {"x": 0.5}), workers=0)
    assert index.get(1).metadata == {"x": 0.5}
