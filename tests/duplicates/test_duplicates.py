"""Groups of copies, in Python, by command and over HTTP."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from roi_qdrant import ImageError, ImageIndex, ImageRecord
from tests.photos import save, scene, text_page, with_badge
from tests.profiles.keypoint_photos import busy
from tests.serving import encoded, serving

SIZE = (480, 360)
RESAVED = {
    "photo.png": "best",
    "photo copy.png": "same bytes",
    "small.jpg": "re-encoded or resized",
    "turned.jpg": "turned or mirrored",
    "mirrored.jpg": "turned or mirrored",
}
EDITED = dict.fromkeys(["crop.jpg", "grey.jpg", "with bars.jpg"], "cropped or edited")


def photo(seed):
    return cv2.addWeighted(busy(seed, SIZE), 0.6, scene(seed, SIZE), 0.4, 0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, first, burst = tmp_path_factory.mktemp("copies").resolve(), photo(1), photo(2)
    form = cv2.resize(text_page(0), None, fx=2, fy=2)
    pictures = {
        "photo.png": first,
        "small.jpg": cv2.resize(first, (240, 180), interpolation=cv2.INTER_AREA),
        "turned.jpg": np.rot90(first),
        "mirrored.jpg": first[:, ::-1],
        "crop.jpg": first[40:320, 90:440],
        "grey.jpg": cv2.cvtColor(first, cv2.COLOR_RGB2GRAY),
        "with bars.jpg": cv2.copyMakeBorder(first, 90, 90, 0, 0, cv2.BORDER_CONSTANT),
        "camera 1.jpg": burst[:-12, :-12],
        "camera 2.jpg": burst[7:-5, 12:],
        **{f"tripod {n}.jpg": with_badge(photo(3), (200 + 14 * n, 150, 30, 30)) for n in range(2)},
        **{f"page {n}.png": text_page(n) for n in range(1, 4)},
        **{
            f"form {n}.png": cv2.putText(form.copy(), f"No. {n}", (500, 40), 0, 1, (0, 0, 0), 2)
            for n in (17, 48)
        },
        **{f"plain {n}.png": np.full((90, 120, 3), 200 + n, np.uint8) for n in range(2)},
    }
    for name, pixels in pictures.items():
        save(np.ascontiguousarray(pixels), folder / name)
    shutil.copy(folder / "photo.png", folder / "photo copy.png")
    return folder


def named(groups):
    return [{Path(one.path).name: one.relation for one in group} for group in groups]


@pytest.mark.parametrize(
    ("profile", "expected"), [("visual", RESAVED), ("paper", RESAVED), ("visual+keypoints", RESAVED | EDITED)]
)
def test_copies_are_grouped_and_labelled_and_look_alikes_are_not(place, folder, profile, expected):
    with ImageIndex.open(**place, profile=profile) as index:
        assert index.duplicates() == []
        index.ingest(folder, workers=0)
        groups = index.duplicates()
        assert named(groups) == [expected] and groups[0][0].relation == "best"
        hits = index.search(folder / "photo.png", limit=30, fold_copies=True)
    folded = [{Path(one.path).name for one in (hit, *hit.copies)} for hit in hits if hit.copies]
    assert folded == [{*expected}]


def test_workers_find_the_same_groups(tmp_path, folder, monkeypatch):
    monkeypatch.setattr("roi_qdrant.duplicates.grouping._WORTH_WORKERS", 0)
    others = [ImageRecord(photo(seed)[cut:, cut:]) for seed in range(10, 16) for cut in (0, 40, 80)]
    with ImageIndex.open(tmp_path, profile="visual+keypoints") as index:
        index.ingest([folder, *others], workers=0)
        groups = index.duplicates(workers=2)
        assert len(groups) == 7 and groups == index.duplicates(workers=0)


def test_new_files_are_checked_against_the_index_and_not_added(tmp_path, folder):
    save(photo(1)[30:330, 20:400], tmp_path / "new" / "cut.jpg")
    save(
        cv2.resize(cv2.imread(str(folder / "camera 1.jpg"))[..., ::-1], (936, 696)),
        tmp_path / "new" / "large.jpg",
    )
    save(photo(9), tmp_path / "new" / "stranger.jpg")
    (tmp_path / "new" / "broken.jpg").write_text("no")
    with ImageIndex.open(tmp_path / "store", profile="visual+keypoints") as index:
        index.ingest([folder / name for name in ("photo.png", "camera 1.jpg", "camera 2.jpg")], workers=0)
        with pytest.raises(ImageError, match="broken"):
            index.duplicates(tmp_path / "new", workers=0)
        failures = []
        groups = index.duplicates(
            [tmp_path / "new", folder / "camera 2.jpg"], workers=0, unreadable=failures.append
        )
        assert index.info().images == 3 and len(failures) == 1
    assert named(groups) == [
        {"large.jpg": "best", "camera 1.jpg": "re-encoded or resized"},
        {"photo.png": "best", "cut.jpg": "cropped or edited"},
    ]
    assert [[one.id is None for one in group] for group in groups] == [[True, False], [False, True]]


def test_a_filter_keeps_tenants_apart_and_pages_of_one_file_are_no_copies(index, tmp_path):
    Image.fromarray(scene(1)).save(
        tmp_path / "pages.tif", save_all=True, append_images=[Image.fromarray(scene(2))]
    )
    records = [ImageRecord(encoded(scene(7)), n, {"tenant": "ab"[n // 2]}) for n in range(3)]
    index.ingest([*records, tmp_path / "pages.tif"], workers=0)
    assert [len(group) for group in index.duplicates()] == [3]
    assert [{one.id for one in group} for group in index.duplicates(where="tenant=a")] == [{0, 1}]
    assert index.duplicates(where="tenant=b") == []


def test_the_groups_do_not_depend_on_the_order_of_ingest(tmp_path):
    rng = np.random.default_rng(0)
    records = [
        ImageRecord(save(np.rot90(scene(seed), turns), tmp_path / f"{seed}-{turns}.jpg"), seed * 4 + turns)
        for seed in range(20)
        for turns in range(seed % 4 + 1)
    ]
    found = []
    for attempt in range(2):
        with ImageIndex.open(tmp_path / f"store {attempt}") as index:
            ids = rng.permutation(len(records)).tolist()
            index.ingest(
                [ImageRecord(one.image, id) for one, id in zip(records, ids, strict=True)], workers=0
            )
            found.append(named(index.duplicates()))
    assert found[0] == found[1] and len(found[0]) == 15
    assert all(len({name.partition("-")[0] for name in group}) == 1 for group in found[0])


def test_the_command_lists_and_draws_the_groups(cli, folder, tmp_path):
    before = sorted(folder.iterdir())
    assert cli("ingest", folder, "--workers", 0).returncode == 0
    done = cli("duplicates", "--json", "--sheet", "groups.png")
    (group,) = map(json.loads, done.stdout.splitlines())
    assert {Path(one["path"]).name: one["relation"] for one in group["images"]} == RESAVED
    assert (tmp_path / "groups.png").stat().st_size and sorted(folder.iterdir()) == before
    done = cli("duplicates", shutil.copy(folder / "page 1.png", tmp_path), "--workers", 0)
    assert "same bytes" in done.stdout and "page 1.png  (new)" in done.stdout and "photo" not in done.stdout


def test_the_service_checks_uploads_and_the_whole_index(folder, tmp_path):
    with ImageIndex.open(tmp_path) as index, serving(index) as client:
        index.ingest(folder, workers=0)
        (group,) = client.post("/duplicates").json()["groups"]
        assert {Path(one["path"]).name: one["relation"] for one in group} == RESAVED
        uploads = [("image", encoded(photo(9))), ("image", encoded(photo(1)[::-1]))]
        (group,) = client.post("/duplicates", files=uploads).json()["groups"]
    assert [(one["upload"], one["relation"]) for one in group if one["id"] is None] == [
        (1, "turned or mirrored")
    ]
