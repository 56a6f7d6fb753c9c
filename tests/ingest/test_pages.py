"""Each page of a TIFF is an image, which names its file and its page."""

import io

import numpy as np
import pytest
from PIL import Image

from roi_qdrant import ImageError, ImageIndex, ImageRecord, Page, Stored
from roi_qdrant.images.decode import decode
from tests.photos import save, scene
from tests.serving import serving


def write_pages(path, seeds):
    first, *rest = (Image.fromarray(scene(seed)) for seed in seeds)
    path.parent.mkdir(exist_ok=True)
    first.save(path, save_all=True, append_images=rest)
    return path


def pages(index):
    return sorted((one.page, one.id, one.path, one.metadata) for one in index.images() if one.page)


def test_pages_follow_their_file_through_its_life(index, tmp_path):
    folder = tmp_path.resolve() / "scans"
    path = write_pages(folder / "scan.tif", [1, 2, 3])
    save(scene(9), folder / "photo.jpg")
    assert index.ingest([folder, ImageRecord(path, 7, {"box": "x"})], workers=0).added == 4
    for page in (1, 2, 3):
        best = index.search(scene(page), where="box=x")[0]
        assert (best.path, best.page, best.as_json()["page"]) == (str(path), page, page)
    assert index.search(Stored("7#page=3"), box=(10, 10, 120, 90))[0].page == 3
    assert index.search(Page(path, 2))[0].id == "7#page=2"
    assert index.ingest(folder, workers=0).unchanged == 4

    moved = path.rename(folder / "moved.tif")
    index.ingest([folder, ImageRecord(moved, metadata={"box": "y"})], workers=0)
    expected = [
        (page, id, str(moved), {"box": "y"}) for page, id in enumerate([7, "7#page=2", "7#page=3"], 1)
    ]
    assert pages(index) == expected
    index.reindex("paper", workers=0)
    assert pages(index) == expected

    write_pages(moved, [4, 5])
    index.ingest(folder, workers=0)
    assert pages(index) == expected[:2] and index.search(scene(5))[0].page == 2
    moved.rename(tmp_path / "away.tif")
    assert index.ingest(folder, workers=0).missing == 2 and pages(index) == []
    index.reindex("visual", workers=0)
    (tmp_path / "away.tif").rename(moved)
    index.ingest(folder, workers=0)
    assert pages(index) == expected[:2]
    assert index.remove(7) == 2
    assert (index.info().images, index.info().missing, index.info().regions) == (1, 0, 11)


def test_a_preview_is_not_a_page(tmp_path):
    preview, second = Image.fromarray(scene(1, (48, 32))), Image.fromarray(scene(2))
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    Image.fromarray(scene(1)).save(tmp_path / "a.tif", save_all=True, append_images=[preview, second])
    assert np.array_equal(decode(Page(tmp_path / "a.tif", 2)).pixels, scene(2))
    with pytest.raises(ImageError, match="no page 3"):
        decode(Page(tmp_path / "a.tif", 3))


def test_a_damaged_page_fails_alone(tmp_path):
    path = write_pages(tmp_path / "scans" / "a.tif", [1, 2])
    path.write_bytes(path.read_bytes()[:-30_000])
    with ImageIndex.open(tmp_path / "store") as index:
        report = index.ingest(path, workers=0)
    assert report.added == 1 and report.failed[0].reason.startswith("page 2: ")


def test_the_service_and_the_command_show_the_page(tmp_path, cli):
    with ImageIndex.open(tmp_path / "roi-qdrant-store") as index:
        index.ingest(ImageRecord(write_pages(tmp_path / "a.tif", [1, 2]), 7), workers=0)
        with serving(index) as client:
            hit = client.post("/search", data={"id": "7#page=2"}).json()["hits"][0]
            picture = Image.open(io.BytesIO(client.get("/thumbnail", params={"id": hit["id"]}).content))
    assert hit["page"] == 2 and np.abs(np.asarray(picture, int) - scene(2)).mean() < 8
    assert "a.tif  (page 2)" in cli("search", "--id", "7#page=2", "--limit", 1).stdout
