"""Keeping an index in step with folders that change."""

import os
import shutil
from dataclasses import replace

import numpy as np
import psutil
import pytest

from roi_qdrant import ImageIndex, ImageRecord, InputError, StoreError, extract
from roi_qdrant.ingest import extraction
from roi_qdrant.profiles.visual import VisualProfile
from tests.photos import save, scene, write_photos


@pytest.fixture
def index(tmp_path):
    with ImageIndex.open(tmp_path / "store") as opened:
        yield opened


@pytest.fixture
def decoded(monkeypatch):
    """Grows by one for each image that is decoded for storing."""
    calls, decode = [], extraction.decode
    monkeypatch.setattr(extraction, "decode", lambda *arguments: calls.append(1) or decode(*arguments))
    return calls


def counts(index, sources, **options):
    report = index.ingest(sources, workers=0, **options)
    return report.added, report.updated, report.unchanged, report.missing, len(report.failed)


def tagged(index, folder):
    index.ingest([ImageRecord(path, metadata={"was": path.name}) for path in folder.iterdir()], workers=0)


def tags(index, root):
    return {os.path.relpath(image.path, root): image.metadata.get("was") for image in index.images()}


def test_only_an_edited_file_is_read_again(index, photos, decoded):
    tagged(index, photos)
    before = index.search(photos / "001.jpg")[0]
    times = (photos / "001.jpg").stat()
    save(scene(77), photos / "001.jpg")
    os.utime(photos / "001.jpg", ns=(times.st_atime_ns, times.st_mtime_ns))
    os.utime(photos / "002.jpg")
    decoded.clear()
    assert counts(index, photos) == (0, 1, 11, 0, 0)
    assert len(decoded) == 1
    after = index.search(scene(77))[0]
    assert (after.id, after.metadata) == (before.id, {"was": "001.jpg"})
    assert index.search(scene(1))[0].score < 0.98
    assert index.info().regions == sum(len(extract(path).regions) for path in photos.iterdir())


def test_renames_swaps_and_a_moved_root_extract_nothing(index, photos, decoded):
    tagged(index, photos)
    ids = {image.id for image in index.images()}
    decoded.clear()
    (photos / "sub").mkdir()
    (photos / "000.jpg").rename(photos / "sub" / "new.jpg")
    for old, new in [("001.jpg", "x"), ("002.jpg", "001.jpg"), ("x", "002.jpg")]:
        (photos / old).rename(photos / new)
    assert counts(index, photos) == (0, 3, 9, 0, 0)
    moved = photos.rename(photos.with_name("elsewhere"))
    assert counts(index, moved) == (0, 12, 0, 0, 0)
    found = tags(index, moved)
    assert (found["sub/new.jpg"], found["001.jpg"], found["002.jpg"]) == ("000.jpg", "002.jpg", "001.jpg")
    assert not decoded and {image.id for image in index.images()} == ids


def test_identical_files_keep_their_own_metadata(index, photos):
    shutil.copy(photos / "000.jpg", photos / "twin.jpg")
    tagged(index, photos)
    moved = photos.rename(photos.with_name("elsewhere"))
    shutil.copy(moved / "000.jpg", moved / "triplet.jpg")
    assert counts(index, moved) == (1, 13, 0, 0, 0)
    assert all(was == (None if name == "triplet.jpg" else name) for name, was in tags(index, moved).items())


def test_spellings_of_a_folder_are_one_folder(index, photos, monkeypatch):
    counts(index, photos)
    (photos.parent / "link").symlink_to(photos)
    monkeypatch.chdir(photos.parent)
    for spelling in (
        "photos",
        "./photos/",
        "photos/../photos",
        "link",
        ["photos", photos / "000.jpg", "link"],
    ):
        assert counts(index, spelling) == (0, 0, 12, 0, 0), spelling


def test_a_file_that_comes_back_has_its_metadata(index, photos, tmp_path, decoded):
    tagged(index, photos)
    (photos / "005.jpg").rename(tmp_path / "away.jpg")
    assert counts(index, photos) == counts(index, photos) == (0, 0, 11, 1, 0)
    decoded.clear()
    (tmp_path / "away.jpg").rename(photos / "back.jpg")
    assert counts(index, photos) == (0, 1, 11, 0, 0)
    assert index.search(scene(5))[0].metadata == {"was": "005.jpg"} and not decoded


def test_other_folders_are_left_alone(index, photos):
    sibling = write_photos(photos.with_name("photos2"), 2, first_seed=20)[0].parent
    counts(index, [photos, sibling])
    shutil.rmtree(sibling)
    assert counts(index, photos, prune=True) == (0, 0, 12, 0, 0)
    assert index.info().images == 14


@pytest.mark.parametrize("leave_folder", [True, False])
def test_an_unmounted_root_changes_nothing(index, photos, leave_folder):
    other = write_photos(photos.with_name("other"), 1, first_seed=20)[0].parent
    counts(index, photos)
    before = [*index.images()]
    shutil.rmtree(photos)
    if leave_folder:
        photos.mkdir()
    with pytest.raises(InputError, match=r"holds no images|no such folder"):
        counts(index, [other, photos], prune=True)
    assert [*index.images()] == before


def test_bad_files_are_named_and_shift_nothing(index, photos):
    (photos / "003a.jpg").write_bytes(b"")
    (photos / "004a.jpg").write_bytes((photos / "004.jpg").read_bytes()[:900])
    (photos / "005a.png").write_text("not a picture")
    (photos / "006a.CR2").write_bytes(b"raw")
    records = [ImageRecord(path, metadata={"was": path.name}) for path in sorted(photos.glob("*g"))]
    report = index.ingest(records, workers=2)
    assert [path for path, _ in report.failed] == [
        str(photos / name) for name in ("003a.jpg", "004a.jpg", "005a.png")
    ]
    assert "empty" in report.failed[0].reason and "truncated" in report.failed[1].reason
    for seed in range(12):
        assert index.search(scene(seed))[0].metadata == {"was": f"{seed:03}.jpg"}
    assert index.ingest(photos, workers=0).skipped == {".cr2": 1}


def test_a_file_that_was_spoilt_is_no_longer_returned(index, photos):
    counts(index, photos)
    (photos / "003.jpg").write_text("spoilt")
    assert counts(index, photos)[-1] == 1
    assert str(photos / "003.jpg") not in {hit.path for hit in index.search(scene(3), limit=20)}


def test_odd_names_can_be_opened_from_a_hit(index, tmp_path):
    names = ["a b [1].jpg", "é\n.JPG", os.fsdecode(b"latin\xe9.jpg"), "-rf.png"]
    paths = [save(scene(seed), tmp_path.resolve() / "odd" / name) for seed, name in enumerate(names)]
    assert counts(index, tmp_path / "odd") == (4, 0, 0, 0, 0)
    assert counts(index, tmp_path / "odd") == (0, 0, 4, 0, 0)
    assert [index.search(path)[0].path for path in paths] == [*map(str, paths)]
    assert index.remove(str(paths[2])) == 1


def test_a_store_inside_the_folder_is_passed_over(photos):
    with ImageIndex.open(photos / "store") as index:
        assert not index.ingest(photos, workers=0).skipped


def test_a_generator_may_reuse_its_array(index):
    def frames():
        buffer = np.empty_like(scene(0))
        for seed in range(5):
            buffer[:] = scene(seed)
            yield ImageRecord(buffer, id=seed)

    assert counts(index, frames()) == (5, 0, 0, 0, 0)
    assert [index.search(scene(seed))[0].id for seed in range(5)] == [0, 1, 2, 3, 4]


def test_a_repeated_id_or_bad_metadata_fails_alone(index):
    records = [
        ImageRecord(scene(0), id=1),
        ImageRecord(scene(1), id="1"),
        ImageRecord(scene(2), id=2, metadata={"x": float("inf")}),
        ImageRecord(scene(3), id=-3),
        ImageRecord(scene(4), id=4, boxes=[(900, 900, 5, 5)]),
    ]
    assert counts(index, records) == (1, 0, 0, 0, 4)
    assert index.search(scene(0))[0].score > 0.98


def test_reindex_keeps_the_old_index_if_a_file_cannot_be_read(index, photos, tmp_path):
    tagged(index, photos)
    (photos / "005.jpg").rename(tmp_path / "away.jpg")
    with pytest.raises(StoreError, match="old index stays"):
        index.reindex("paper", workers=0)
    assert (index.info().profile, index.info().images) == ("visual", 12)
    index.reindex("paper", workers=0, skip_unreadable=True)
    assert (index.info().profile, index.info().images, index.info().missing) == ("paper", 11, 1)
    (tmp_path / "away.jpg").rename(photos / "005.jpg")
    counts(index, photos)
    assert index.search(photos / "005.jpg")[0].metadata == {"was": "005.jpg"}


def test_the_old_index_answers_during_a_reindex(index, photos, cli):
    counts(index, photos)
    answers = []

    def ask(stage, done, total):
        if done == 6:
            answers.append(cli("search", photos / "001.jpg", "--store", "store", "--limit", 1).stdout)
            answers.append((index.info().profile, index.search(scene(1))[0].path))

    index.reindex("paper", workers=0, progress=ask)
    assert "001.jpg" in answers[0] and answers[1] == ("visual", str(photos / "001.jpg"))


def test_an_older_profile_version_asks_for_reindex(tmp_path, photos, monkeypatch):
    with ImageIndex.open(tmp_path / "store") as index:
        tagged(index, photos)
    monkeypatch.setattr(VisualProfile, "version", VisualProfile.version + 1)
    with ImageIndex.open(tmp_path / "store") as index:
        with pytest.raises(Exception, match="run reindex"):
            index.search(scene(1))
        index.reindex(workers=0)
        assert index.search(scene(1))[0].metadata == {"was": "001.jpg"}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda features: {"vectors": features.vectors * np.nan},
        lambda features: {"vector": features.vector + np.inf},
        lambda features: {"vectors": features.vectors[:, :-1]},
        lambda features: {"weights": features.weights[:-1]},
    ],
)
def test_unsound_features_never_reach_the_engine(index, monkeypatch, spoil):
    sound = extract(scene(0))
    monkeypatch.setattr(VisualProfile, "extract", lambda *arguments: replace(sound, **spoil(sound)))
    assert counts(index, scene(0))[-1] == 1
    assert (index.info().images, index.info().regions) == (0, 0)


def test_a_file_named_in_several_ways_is_stored_once(index, photos):
    first, second = photos / "000.jpg", photos / "001.jpg"
    sources = [
        ImageRecord(first, metadata={"a": 1}),
        photos,
        ImageRecord(first, boxes=[(0, 0, 9, 9)]),
        ImageRecord(second, 5),
    ]
    assert counts(index, sources) == (12, 0, 0, 0, 0)
    assert counts(index, sources) == (0, 0, 12, 0, 0)
    assert counts(index, ImageRecord(first, "sku")) == (0, 1, 0, 0, 0)
    assert (index.get("sku").metadata, index.get("sku").boxes) == ({"a": 1}, ((0, 0, 9, 9),))


def test_a_refused_ingest_keeps_the_text_fields(index):
    counts(index, ImageRecord(scene(0), metadata={"title": "linen"}))
    with pytest.raises(InputError, match="nothing was changed"):
        counts(index, "absent", text_fields=["other"])
    assert len(index.search(text="linen")) == 1


def test_no_index_is_made_among_photos(photos):
    with pytest.raises(StoreError, match="holds other files"):
        ImageIndex.open(photos.parent, photos.name)
    assert len([*photos.iterdir()]) == 12


def test_a_store_deleted_under_an_open_handle_can_be_made_again(index, photos, tmp_path):
    counts(index, photos)
    shutil.rmtree(tmp_path / "store")
    with ImageIndex.open(tmp_path / "store") as again:
        assert counts(again, photos) == (12, 0, 0, 0, 0)


def test_no_more_workers_start_than_there_are_images(index, photos):
    def workers():
        return {child.pid for child in psutil.Process().children() if "LokyProcess" in str(child.cmdline())}

    others, paths = workers(), sorted(photos.iterdir())
    for some, started in ((paths[:1], 1), (paths[1:9], 3), (paths[9:10], 3)):
        assert index.ingest(some, workers=3).added == len(some)
        assert len(workers() - others) == started
