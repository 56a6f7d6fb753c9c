"""`keypoints` as a user meets it: verdicts, outlines and scores from an index."""

import cv2
import numpy as np
import pytest
from qdrant_client import models

from roi_qdrant import ImageIndex, ImageRecord, Stored
from roi_qdrant.profiles.keypoints import KeypointsProfile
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
        files = {name: save(pixels, folder / f"{name}.jpg") for name, pixels in pictures.items()}
        index.ingest([ImageRecord(file, name, {"name": name}) for name, file in files.items()], workers=0)
        yield index


def test_verified_hits_come_first_and_alone_score_over_a_half(index):
    hits = index.search(busy(1), limit=9)
    assert hits[0].id == "photo1"
    assert {hit.id for hit in hits[:3]} == {"photo1", "wall", "captioned"}
    assert [hit.verified for hit in hits] == [hit.score >= 0.5 for hit in hits] == [True] * 3 + [False] * 6
    assert [hit.outline for hit in hits[3:]] == [None] * 6


def test_a_small_paste_is_outlined_in_the_pixels_of_the_file(index):
    [hit] = index.search(busy(1), where="name=wall")
    assert np.abs(np.array(hit.outline) - PASTED_AT).max() < 10
    assert hit.box == pytest.approx((1900, 700, 400, 300), abs=10)
    ours, theirs = np.transpose(hit.points, (1, 0, 2))
    assert np.abs(ours * 1.25 + PASTED_AT[0] - theirs).mean() < 3


def test_a_box_is_outlined(index):
    [hit] = index.search(busy(3), box=(100, 60, 150, 120), verify="only")
    assert hit.id == "photo3"
    assert np.abs(np.array(hit.outline) - corners((150, 120)) - (100, 60)).max() < 2
    assert np.abs(np.diff(hit.points, axis=1)).mean() < 1


def test_a_mark_is_found_with_light_and_dark_swapped(index):
    reversed_out = 255 - busy(3)
    on_white = np.pad(reversed_out, ((30, 30), (30, 30), (0, 0)), constant_values=255)
    for query, box in ((reversed_out, (100, 60, 150, 120)), (on_white, None)):
        [hit] = index.search(query, box=box, verify="only")
        assert hit.id == "photo3"
        assert hit.box == pytest.approx(box or (0, 0, *SIZE), abs=2)


def test_what_is_not_there_gives_nothing(index):
    for query in (busy(7), lettered(busy(7), 0, (120, 220)), np.zeros((50, 50, 3), np.uint8)):
        assert index.search(query, verify="only") == []


def test_a_stored_image_finds_what_is_inside_it(index):
    hit = next(hit for hit in index.search(Stored("wall"), verify="only") if hit.id == "photo1")
    assert hit.box == pytest.approx((0, 0, *SIZE), abs=2)
    ours, theirs = np.transpose(hit.points, (1, 0, 2))
    assert np.abs(theirs * 1.25 + PASTED_AT[0] - ours).mean() < 3


def test_a_reindex_adds_the_verdict_to_search_rerank_and_hybrid(client, tmp_path):
    client.create_collection("theirs", models.VectorParams(size=1, distance=models.Distance.DOT))
    files = [str(save(busy(seed), tmp_path / f"{seed}.jpg")) for seed in range(4)]
    points = [models.PointStruct(id=n, vector=[4 - n], payload={"file": files[n]}) for n in range(4)]
    client.upsert("theirs", points)
    query = busy(3)[40:200, 280:60:-1]
    with ImageIndex.open(client) as index:
        index.attach("theirs", "file", tmp_path, workers=0)
        index.reindex("visual+keypoints", workers=0)
        theirs = client.query_points("theirs", [1.0])
        for hits in (index.search(query), index.rerank(query, theirs), index.hybrid(query, query=[1.0])):
            assert [hit.verified for hit in hits] == [True, False, False, False]
            assert hits[0].id == 3
            assert hits[0].box == pytest.approx((61, 40, 220, 160), abs=2)
        assert [hit.id for hit in index.rerank(query, theirs, verify="only")] == [3]
        assert index.rerank(query, [0, 1, 2], verify="only") == []
        others = models.Filter(must=[models.HasIdCondition(has_id=[0, 1])])
        assert index.hybrid(query, query=[1.0], query_filter=others, verify="only") == []


def test_a_search_that_verifies_nothing_finds_no_keypoints(tmp_path, monkeypatch):
    with ImageIndex.open(tmp_path, profile="visual+keypoints") as index:
        index.ingest([ImageRecord(busy(seed), seed) for seed in range(3)], workers=0)
        asked, make = [], KeypointsProfile.make_example
        monkeypatch.setattr(KeypointsProfile, "make_example", lambda *given: asked.append(1) or make(*given))
        assert index.search(busy(1), verify="off")[0].id == 1 and not asked
        assert index.search(busy(1), negative=busy(2))[0].verified and len(asked) == 1
        monkeypatch.setattr(KeypointsProfile, "stored_example", None)
        assert index.search(Stored(1), verify="off")[0].id == 1
