"""Batch jobs by command: words, folders of queries, and each form of output, read as its users would."""

import csv
import io
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from roi_qdrant import ImageIndex, ImageRecord, Words
from tests.colour_words import ColourWords, as_plugin, cell_box, painted
from tests.photos import save, scene

RED_CELLS = [(0, 3), (2, 1)]
FORMULA = '=HYPERLINK("http://example.invalid")'


@pytest.fixture
def run(cli, tmp_path):
    """The command, on an index of five photos that reads the names of colours."""
    dull, folder = [scene(n) // 4 + 96 for n in range(5)], tmp_path / "photos"
    records = [
        ImageRecord(
            save(painted(dull[0], "red", *RED_CELLS), folder / "red ones.png"), "red", {"note": FORMULA}
        ),
        ImageRecord(save(painted(dull[1], "blue", (1, 2)), folder / "blue.png"), "blue", {"price": -2.5}),
        *(ImageRecord(save(dull[n], folder / f"{n}.png"), n, {"price": n}) for n in (2, 3, 4)),
    ]
    with ImageIndex.open(tmp_path / "roi-qdrant-store", profile=["visual", ColourWords()]) as index:
        index.ingest(records, workers=0)
    environment = as_plugin(tmp_path)

    def run(*arguments, status=0):
        done = cli("search", *arguments, env=environment)
        assert done.returncode == status, done.stderr
        return done

    return run


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_what_is_no_path_is_words(run, tmp_path):
    (tmp_path / "green").write_bytes((tmp_path / "photos" / "3.png").read_bytes())
    done = run("red", "green", "blue.jpg", "photos/blue", "--limit", 1, "--json", status=3)
    assert [(hit["query"], hit["id"]) for hit in lines(done)] == [("red", "red"), ("green", 3)]
    assert done.stderr.count("could not read") == 2


def test_words_go_with_an_image_and_its_box(run, tmp_path):
    asked = "photos/2.png", "--box", "10,10,90,70", "--words", "blue", "--unlike-words", "red", "--json"
    hits = lines(run(*asked))
    with ImageIndex.open(tmp_path / "roi-qdrant-store", profile=ColourWords()) as index:
        like = [tmp_path / "photos" / "2.png", Words("blue")]
        expected = index.search(like, (10, 10, 90, 70), negative=Words("red"))
    assert [(hit["id"], hit["score"]) for hit in hits] == [(hit.id, hit.score) for hit in expected]


def test_an_index_without_the_part_says_how_to_add_it(cli, tmp_path):
    with ImageIndex.open(tmp_path / "roi-qdrant-store") as index:
        index.ingest(ImageRecord(scene(0), 0), workers=0)
    assert "reindex --profile visual+words" in cli("search", "--words", "dog").stderr


def test_a_folder_of_queries_gives_a_table_that_runs_no_formula(run, tmp_path):
    (tmp_path / "photos" / "broken.png").write_text("no")
    run("photos", "--limit", 1, "--format", "csv", "--out", "hits.csv", status=3)
    with (tmp_path / "hits.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["query"]: row for row in csv.DictReader(file)}
    assert len(rows) == 5 and all(row["path"].endswith(query) for query, row in rows.items())
    assert rows["photos/red ones.png"]["metadata.note"] == f"'{FORMULA}"
    assert float(rows["photos/blue.png"]["metadata.price"]) == -2.5
    assert "must be a new file" in run("red", "--out", "photos/2.png", status=2).stderr


def test_a_filter_alone_lists_what_passes(run, tmp_path):
    paths = run("--where", "price>2", "--format", "paths0").stdout
    assert sorted(paths.split("\0")) == ["", *(str(tmp_path / "photos" / f"{n}.png") for n in (3, 4))]
    table = csv.DictReader(io.StringIO(run("--where", "price<0", "--format", "csv").stdout))
    assert [row["id"] for row in table] == ["blue"]
    assert "need a query" in run("--where", "price>2", "--group-by", "price", status=2).stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_a_name_with_a_line_break_is_never_printed_as_two_paths(cli, tmp_path):
    with ImageIndex.open(tmp_path / "roi-qdrant-store") as index:
        index.ingest(save(scene(0), tmp_path / "two\nlines.jpg"), workers=0)
    done = cli("search", "two\nlines.jpg", "--format", "paths")
    assert (done.returncode, done.stdout) == (1, "") and "paths0" in done.stderr


def test_pycocotools_reads_the_coco_file(run, tmp_path):
    from pycocotools.coco import COCO

    run("red", "red", "blue", "--min-score", 0.9, "--format", "coco", "--out", "found.json")
    coco = COCO(tmp_path / "found.json")
    boxes = coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(catNms=["red"])))
    assert sorted(tuple(one["bbox"]) for one in boxes) == sorted(map(cell_box, RED_CELLS))
    (image,) = coco.loadImgs(boxes[0]["image_id"])
    with Image.open(image["file_name"]) as file:
        assert file.size == (image["width"], image["height"])


def test_supervision_reads_the_yolo_folder(run, tmp_path):
    from supervision import DetectionDataset

    for label, name in (("no: yes", "red ones.png"), ("blue", "blue.png")):
        (tmp_path / "queries" / label).mkdir(parents=True)
        shutil.copy(tmp_path / "photos" / name, tmp_path / "queries" / label)
    run("queries", "--words", "red", "--limit", 1, "--format", "yolo", "--out", "by folder")
    run("red", "--limit", 1, "--format", "yolo", "--out", "set")
    assert "not empty" in run("red", "--format", "yolo", "--out", "set", status=1).stderr

    def loaded(name):
        return DetectionDataset.from_yolo(
            *(str(tmp_path / name / one) for one in ("images", "labels", "data.yaml"))
        )

    assert loaded("by folder").classes == ["blue", "no: yes"]
    ((_, pixels, found),) = loaded("set")
    corners = sorted([x, y, x + width, y + height] for x, y, width, height in map(cell_box, RED_CELLS))
    assert pixels.shape == (128, 192, 3) and np.allclose(sorted(found.xyxy.tolist()), corners, atol=0.01)


def test_each_object_is_a_query_of_its_own(run, tmp_path):
    hits = lines(run("photos/blue.png", "--each-object", "--limit", 2, "--json", "--sheet", "each.png"))
    with ImageIndex.open(tmp_path / "roi-qdrant-store", profile=ColourWords()) as index:
        found = index.search_objects(tmp_path / "photos" / "blue.png", 2)
    expected = [([*box], hit.id) for box, own in found for hit in own]
    assert expected and [(hit["object"], hit["id"]) for hit in hits] == expected
