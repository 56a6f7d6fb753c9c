import numpy as np
import pytest

from roi_qdrant.drawing import Cell, draw_inspection, draw_sheet
from roi_qdrant.drawing.canvas import CYAN, INK, LIME, PANEL, YELLOW, Canvas
from roi_qdrant.errors import InputError
from roi_qdrant.models import Features, Picture

GREEN = (0, 120, 0)
NO_SALIENCY = np.zeros((1, 1), np.float32)


def flat(color=GREEN, size=(800, 400)):
    """Held smaller than its full size, as a decoded photo is."""
    return Picture(np.full((max(1, size[1] // 4), max(1, size[0] // 4), 3), color, np.uint8), size)


def features(size, kinds, boxes):
    blank = np.zeros((len(kinds), 2), np.float32)
    weights = np.full(len(kinds), 1 / len(kinds), np.float32)
    return Features(size, blank[0], tuple(kinds), np.array(boxes), weights, blank, blank, blank, blank)


def extent(image, color):
    """(x, y, width, height) around the pixels of one colour."""
    rows, columns = np.nonzero((np.asarray(image) == color).all(axis=2))
    return columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1


def test_a_hits_box_is_drawn_where_it_lies_in_the_photo():
    query = Cell(flat((90, 0, 0)), (0, 0, 400, 400), "query", "q.jpg")
    sheet = draw_sheet([[query, Cell(flat(), (400, 100, 200, 200), "0.9", "a.jpg")]])
    x, y, width, height = extent(sheet, GREEN)
    assert extent(sheet, YELLOW) == (x + width / 2, y + height / 4, width / 4, height / 2)
    assert extent(sheet, CYAN)[0] < x


def drawn(**marks):
    """The photo of a hit, which is a quarter of its size, and the rest of the sheet."""
    query = Cell(None, None, "", "")
    x, y, width, height = extent(draw_sheet([[query, Cell(flat(), None, "", "")]]), GREEN)
    sheet = np.array(draw_sheet([[query, Cell(flat(), None, "", "", **marks)]]))
    photo = sheet[y : y + height, x : x + width].copy()
    sheet[y : y + height, x : x + width] = 0
    return photo, sheet


def test_further_boxes_the_outline_and_points_are_drawn_where_they_lie():
    photo, _ = drawn(more_boxes=[(40, 40, 80, 80), (600, 200, 120, 160)])
    assert extent(photo[:, :100], YELLOW) == (10, 10, 20, 20)
    assert extent(photo[:, 100:], YELLOW) == (50, 50, 30, 40)
    photo, _ = drawn(outline=[(400, 40), (600, 200), (400, 360), (200, 200)])
    assert extent(photo, LIME) == pytest.approx((50, 10, 100, 80), abs=3)
    assert tuple(photo[15, 55]) == tuple(photo[50, 100]) == GREEN
    assert extent(drawn(points=[(200, 100)])[0], LIME) == (49, 24, 3, 3)


@pytest.mark.parametrize("far", [900, 1e12])
def test_an_outline_stops_at_the_edges_of_its_photo(far):
    photo, rest = drawn(outline=[(-far, 200), (far, 200), (far, far), (-far, far)], points=[(-9, -9)])
    assert extent(photo, LIME) == pytest.approx((0, 50, 200, 2), abs=1)
    assert (rest == drawn()[1]).all()


@pytest.mark.parametrize("words", ["a red bicycle", "long " * 2000, "W" * 500])
def test_a_query_in_words_is_written_in_its_panel(words):
    sheet = draw_sheet([[Cell(words, None, "", "")]])
    (x, y, width, height), (left, top, across, down) = extent(sheet, PANEL), extent(sheet, INK)
    assert x < left < left + across < x + width
    assert y < top < top + down < y + height


def test_a_hundred_hits_wrap_in_reading_order_and_the_next_query_starts_below():
    cells = [Cell(flat((shade, 0, 200), (8, 8)), None, "", "") for shade in range(102)]
    sheet = np.asarray(draw_sheet([cells[:101], cells[101:]]))[::40, ::40]
    corners = [extent(sheet, (shade, 0, 200))[1::-1] for shade in range(102)]
    assert corners == sorted(set(corners))
    assert len({y for y, _ in corners}) == 11
    assert corners[101][1] == corners[0][1]


@pytest.mark.parametrize("text", ["x" * 5000, "猫\n\udce9\x1b é" * 30, "W" * 20])
def test_any_text_stays_on_its_line_and_within_its_width(text):
    canvas = Canvas(400, 80)
    canvas.write(text, 0, 0, 100)
    rows, columns = np.nonzero((np.asarray(canvas.image) != 255).any(axis=2))
    assert 70 < columns.max() <= 101
    assert rows.max() < 20


def test_sheets_that_cannot_be_drawn_are_refused():
    for rows in ([], [[Cell(None, None, "", "")] * 101] * 20):
        with pytest.raises(InputError, match="sheet"):
            draw_sheet(rows)


def test_the_inspection_shows_the_roi_beside_its_saliency():
    saliency = np.zeros((10, 20), np.float32)
    saliency[:, 10:] = 1
    regions = features((800, 400), ["whole", "roi"], [(0, 0, 800, 400), (400, 100, 200, 200)])
    overview = np.asarray(draw_inspection(flat(), regions, saliency))[:330]
    x, y, width, height = extent(overview, GREEN)
    left, top, box_width, box_height = extent(overview, YELLOW)
    assert (left, box_width) == (x + width / 2, width / 4)
    assert top + box_height == pytest.approx(y + height * 3 / 4, abs=1)
    brightness = overview[y + height // 2].sum(axis=1)
    assert brightness[x + width * 5 // 4] < 100 < 600 < brightness[x + width * 7 // 4]


def test_each_tile_is_shown_by_itself():
    tiles = features((800, 400), ["tile"] * 16, [(25 * step, 0, 400, 400) for step in range(16)])
    green = (np.asarray(draw_inspection(flat(), tiles, NO_SALIENCY))[330:] == GREEN).all(axis=2)
    top_left_corners = green[1:, 1:] & ~green[:-1, 1:] & ~green[1:, :-1]
    assert top_left_corners.sum() == 16


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (4000, 3), (3, 4000)])
def test_extreme_shapes_and_maps_are_drawn(size):
    picture, regions = flat(size=size), features(size, ["roi"] * 70, [(0, 0, 1, 1)] * 70)
    maps = {"flat": np.zeros((1, 1)), "odd": np.array([[np.nan, np.inf, 3]], np.float32)}
    with_maps = draw_inspection(picture, regions, NO_SALIENCY, maps)
    assert draw_inspection(picture, regions, NO_SALIENCY).height < with_maps.height < 3000
    assert maps["odd"][0, 2] == 3
    assert draw_sheet([[Cell(picture, (0, 0, 1, 1), "", ""), Cell(None, None, "", "")]]).height < 400
