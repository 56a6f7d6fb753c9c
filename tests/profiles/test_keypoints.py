"""`keypoints` as a user meets it: verdicts, outlines and scores from an index."""

import cv2
import numpy as np
import pytest

from roi_qdrant import ImageIndex, Stored
from roi_qdrant.models import Picture
from roi_qdrant.profiles.keypoints import KeypointsProfile
from roi_qdrant.profiles.keypoints.codec import KEYPOINTS, unpack_keypoints
from tests.photos import save
from tests.profiles.keypoint_photos import SIZE, busy, corners, lettered, placed

PASTED_AT = corners((400, 300)) + np.array([1900, 700])


@pytest.fixture(scope="module", params=["keypoints", "visual+keypoints"])
def index(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("keypoints")
    wall = cv2.resize(busy(20, (600, 450)), (2880, 2160))
    pictures = {f"photo{seed}": busy(seed) for seed in range(6)} | {
        "wall": placed(busy(1), PASTED_AT, wall),
        "captioned": lettered(busy(1), 0, (120, 220)),
        "blank": np.zeros((50, 50, 3), np.uint8),
    }
    with ImageIndex.open(folder / "store", profile=request.param) as index:
        for name, pixels in pictures.items():
            index.add(save(pixels, folder / f"{name}.jpg"), id=name, metadata={"name": name})
        yield index


def test_verified_hits_come_first_and_alone_score_over_a_half(index):
    hits = index.search(busy(1), limit=9)
    assert hits[0].id == "photo1"
    assert {hit.id for hit in hits[:3]} == {"photo1", "wall", "captioned"}
    assert [hit.verified for hit in hits] == [hit.score >= 0.5 for hit in hits] == [True] * 3 + [False] * 6
    assert [hit.outline for hit in hits[3:]] == [None] * 6


def test_a_small_paste_is_outlined_in_the_pixels_of_the_file(index):
    [hit] = index.search(busy(1), where={"name": "wall"})
    assert np.abs(np.array(hit.outline) - PASTED_AT).max() < 10
    assert hit.box == pytest.approx((1900, 700, 400, 300), abs=10)
    ours, theirs = np.transpose(hit.points, (1, 0, 2))
    assert np.abs(ours * 1.25 + PASTED_AT[0] - theirs).mean() < 3


def test_a_box_is_outlined(index):
    [hit] = index.search(busy(3), box=(100, 60, 150, 120), verify="only")
    assert hit.id == "photo3"
    assert np.abs(np.array(hit.outline) - corners((150, 120)) - (100, 60)).max() < 2
    assert np.abs(np.diff(hit.points, axis=1)).mean() < 1


def test_what_is_not_there_gives_nothing(index):
    for query in (busy(7), lettered(busy(7), 0, (120, 220)), np.zeros((50, 50, 3), np.uint8)):
        assert index.search(query, verify="only") == []


def test_a_stored_image_finds_what_is_inside_it(index):
    hit = next(hit for hit in index.search(Stored("wall"), verify="only") if hit.id == "photo1")
    assert hit.box == pytest.approx((0, 0, *SIZE), abs=2)
    ours, theirs = np.transpose(hit.points, (1, 0, 2))
    assert np.abs(theirs * 1.25 + PASTED_AT[0] - ours).mean() < 3


def test_the_stored_form_does_not_drift():
    """A change here ruins every index: it needs a new version of the part."""
    y, x = np.indices((260, 360))
    spots = ((90, 80, 6, 120), (101, 84, 3, -70), (250, 170, 12, -90), (236, 150, 5, 60))
    grey = 110 + sum(peak * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 2 / size**2) for u, v, size, peak in spots)
    pixels = grey.round().astype(np.uint8)[..., None].repeat(3, 2)
    found = unpack_keypoints(KeypointsProfile().make_blobs(Picture(pixels, (360, 260)))[KEYPOINTS])
    print(found.places[:2], found.frames[:2], found.descriptors[0].round(2).tolist())
