"""An answer for each thing in a query."""

import asyncio

import cv2
import pytest
from skimage import data

from roi_qdrant import AsyncImageIndex, Crop, ImageIndex, ImageRecord, InputError, Stored, Words
from roi_qdrant.features.boxes import shared_share
from tests.photos import save, scene, with_badge
from tests.profiles.keypoint_photos import busy
from tests.serving import encoded, serving

PLACES = {2: (40, 60, 260, 200), 5: (420, 30, 300, 230), 7: (250, 380, 240, 180)}


def shelf():
    pixels = busy(99, (800, 600)).copy()
    for product, (x, y, width, height) in PLACES.items():
        pixels[y : y + height, x : x + width] = cv2.resize(busy(product, (320, 240)), (width, height))
    return pixels


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    with ImageIndex.open(tmp_path_factory.mktemp("store"), profile="visual+keypoints") as index:
        index.ingest([ImageRecord(busy(n, (320, 240)), n, {"odd": n % 2 == 1}) for n in range(10)], workers=0)
        yield index


def test_each_product_comes_first_for_its_own_place(catalogue):
    found = catalogue.search_objects(shelf(), limit=2)
    places = {hits[0].id: box for box, hits in found if hits[0].verified}
    assert len(found) <= 5 and places.keys() == PLACES.keys()
    for product, box in places.items():
        assert box == pytest.approx(PLACES[product], abs=12)
    assert all(hits == catalogue.search(shelf(), box, 2) for box, hits in found)


def test_the_filter_and_the_options_hold_for_every_object(catalogue):
    found = catalogue.search_objects(shelf(), where="odd=true", verify="only")
    assert {hit.id for _, hits in found for hit in hits} == {5, 7}
    assert len(asyncio.run(AsyncImageIndex(catalogue).search_objects(shelf(), max_objects=2))) == 2


@pytest.mark.parametrize("profile", ["visual", "paper"])
def test_what_stands_out_is_an_object_without_keypoints(tmp_path, profile):
    badge = (250, 60, 90, 90)
    path = save(with_badge(cv2.blur(scene(3, (384, 256)) // 4 + 96, (31, 31)), badge), tmp_path / "query.png")
    with ImageIndex.open(tmp_path / "store", profile=profile) as index:
        index.ingest(ImageRecord(path, "query"), workers=0)
        boxes = [box for box, _ in index.search_objects(Stored("query"))]
    assert any(shared_share(box, badge) > 0.7 and box[2] * box[3] < 4 * 90 * 90 for box in boxes)


def test_the_subjects_of_the_index_are_found_side_by_side(tmp_path):
    photos = {"cat": data.chelsea(), "cup": data.coffee(), "rocket": data.rocket()}
    places = {"cat": (30, 40, 240, 160), "cup": (370, 270, 240, 160)}
    table = cv2.resize(data.gravel(), (640, 480))[..., None].repeat(3, axis=2)
    for name, (x, y, width, height) in places.items():
        table[y : y + height, x : x + width] = cv2.resize(photos[name], (width, height))
    with ImageIndex.open(tmp_path, profile="semantic") as index:
        index.ingest([ImageRecord(photo, name) for name, photo in photos.items()], workers=0)
        found = index.search_objects(table, limit=1)
    for name, place in places.items():
        assert any(hits[0].id == name and shared_share(box, place) > 0.7 for box, hits in found)


@pytest.mark.parametrize(
    "image", [Words("red"), [b""], Crop(b"", (0, 0, 1, 1)), Stored(1), Stored("absent"), b"no"]
)
def test_anything_but_one_whole_image_is_refused(catalogue, image):
    with pytest.raises(InputError):
        catalogue.search_objects(image)


def test_the_service_gives_the_same(catalogue):
    content = encoded(shelf(), quality=92)
    with serving(catalogue) as client:
        answer = client.post("/search/objects", files={"image": content}, data={"limit": 1}).json()
        assert client.post("/search/objects").status_code == 422
    expected = [([*box], hits[0].id) for box, hits in catalogue.search_objects(content, 1)]
    assert [(one["box"], one["hits"][0]["id"]) for one in answer["objects"]] == expected
