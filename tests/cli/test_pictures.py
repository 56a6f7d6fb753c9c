"""What a sheet and `--explain` show of a verdict, and of a query that has no picture."""

import numpy as np
import pytest
from PIL import Image

from roi_qdrant import ImageIndex, Words
from roi_qdrant.cli.pictures import Sheet
from roi_qdrant.drawing.canvas import INK, LIME, YELLOW
from tests.colour_words import ColourWords, painted
from tests.photos import save
from tests.profiles.keypoint_photos import busy, placed

QUERY, FIRST_HIT, SECOND_HIT = (np.s_[20:180, left : left + 200] for left in (20, 245, 457))


def count(pixels, color):
    return (pixels == color).all(axis=2).sum()


def test_a_verified_hit_is_shown_with_its_outline_and_points(cli, tmp_path):
    outline = [[130, 60], [390, 100], [370, 300], [100, 250]]
    save(busy(1), tmp_path / "query.png")
    save(placed(busy(1), outline, busy(2, (480, 360))), tmp_path / "photos" / "room.png")
    save(busy(3), tmp_path / "photos" / "other.png")
    cli("ingest", "photos", "--profile", "keypoints", "--workers", 0)
    lines = [
        line.split()
        for line in cli("search", "query.png", "--explain", "--sheet", "s.png").stdout.splitlines()
    ]
    [corners] = [line[1:] for line in lines if line[0] == "outline"]
    assert np.abs(np.array([corner.split(",") for corner in corners], int) - outline).max() < 4
    [points] = [line for line in lines if line[1:3] == ["matched", "points"]]
    assert int(points[0]) > 20
    sheet = np.asarray(Image.open(tmp_path / "s.png"))
    assert count(sheet[QUERY], LIME) > 100
    assert count(sheet[SECOND_HIT], LIME) == 0
    rows, columns = np.nonzero((sheet[FIRST_HIT] == LIME).all(axis=2))
    bounds = np.array([columns.min(), columns.max(), rows.min() - 5, rows.max() - 5]) * 480 / 200
    assert bounds == pytest.approx([100, 390, 60, 300], abs=6)


def test_a_query_in_words_is_written_and_each_of_its_places_is_boxed(tmp_path):
    grey, sheet = np.full((128, 192, 3), 128, np.uint8), Sheet()
    with ImageIndex.open(tmp_path / "store", profile=ColourWords()) as index:
        index.ingest(save(painted(grey, "red", (0, 0), (3, 2)), tmp_path / "two.png"), workers=0)
        sheet.add(index, [Words("red")], "red", None, index.search(Words("red")))
    sheet.save(tmp_path / "s.png")
    pixels = np.asarray(Image.open(tmp_path / "s.png"))
    assert count(pixels[QUERY], INK) > 0
    assert [count(third, YELLOW) > 0 for third in np.array_split(pixels[FIRST_HIT], 3, 1)] == [
        True,
        False,
        True,
    ]
