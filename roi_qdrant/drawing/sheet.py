"""A contact sheet: each query beside its hits."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image

from roi_qdrant.drawing.canvas import (
    CYAN,
    GAP,
    LIME,
    MARGIN,
    MUTED,
    PANEL,
    RULE,
    YELLOW,
    Canvas,
    Color,
    Point,
    fitted_photo,
)
from roi_qdrant.errors import InputError
from roi_qdrant.models import Box, Picture

MAX_SHEET_CELLS = 2_000

_WIDTH, _PHOTO_HEIGHT, _TEXT_HEIGHT = 200, 160, 42
_ROW_HEIGHT = _PHOTO_HEIGHT + _TEXT_HEIGHT + GAP
_LINE_LETTERS, _LINE_HEIGHT = 19, 22
_HITS_LEFT = MARGIN + _WIDTH + 2 * GAP + 1


class Cell(NamedTuple):
    picture: Picture | str | None  # the words of a query; None where the file cannot be read any more
    box: Box | None
    title: str
    caption: str
    more_boxes: Sequence[Box] = ()
    outline: Sequence[Point] = ()
    points: Sequence[Point] = ()


def check_cell_count(count: int) -> None:
    if count > MAX_SHEET_CELLS:
        raise InputError(f"a sheet holds {MAX_SHEET_CELLS:,} pictures, not {count:,}: ask for fewer hits")


def draw_sheet(rows: Sequence[Sequence[Cell]]) -> Image.Image:
    """Each row is a query followed by its hits, best first. Long rows wrap to the right of the query."""
    rows = [row for row in rows if row]
    if not rows:
        raise InputError("a contact sheet needs at least one query")
    check_cell_count(sum(map(len, rows)))
    columns = _columns(max(len(row) - 1 for row in rows))
    heights = [max(1, -(-(len(row) - 1) // columns)) * _ROW_HEIGHT for row in rows]
    width = _HITS_LEFT + columns * (_WIDTH + GAP) - GAP + MARGIN
    canvas = Canvas(width, sum(heights) + (len(rows) - 2) * GAP + 2 * MARGIN)

    top = MARGIN
    for (query, *hits), height in zip(rows, heights, strict=True):
        if top > MARGIN:
            canvas.fill((MARGIN, top - GAP - 1, width - MARGIN, top - GAP), RULE)
        _draw_cell(canvas, query, MARGIN, top, CYAN)
        canvas.fill((_HITS_LEFT - GAP - 1, top, _HITS_LEFT - GAP, top + height - GAP), RULE)
        for rank, hit in enumerate(hits):
            line, column = divmod(rank, columns)
            _draw_cell(canvas, hit, _HITS_LEFT + column * (_WIDTH + GAP), top + line * _ROW_HEIGHT, YELLOW)
        if not hits:
            canvas.write("no hits", _HITS_LEFT, top + _PHOTO_HEIGHT // 2 - 8, _WIDTH, color=MUTED)
        top += height + GAP
    return canvas.image


def _columns(hits: int) -> int:
    """Fives and tens make a rank easy to count."""
    return max(1, hits) if hits <= 6 else 5 if hits <= 25 else 10


def _draw_cell(canvas: Canvas, cell: Cell, x: int, y: int, color: Color) -> None:
    canvas.fill((x, y, x + _WIDTH, y + _PHOTO_HEIGHT), PANEL)
    if cell.picture is None:
        canvas.write("no picture", x + 68, y + _PHOTO_HEIGHT // 2 - 8, _WIDTH - 68, color=MUTED)
    elif isinstance(cell.picture, str):
        lines = textwrap.wrap(
            cell.picture, _LINE_LETTERS, max_lines=_PHOTO_HEIGHT // _LINE_HEIGHT - 1, placeholder=" …"
        )
        top = y + (_PHOTO_HEIGHT - len(lines) * _LINE_HEIGHT) // 2
        for number, line in enumerate(lines):
            canvas.write(line, x + GAP, top + number * _LINE_HEIGHT, _WIDTH - 2 * GAP, size=16)
    else:
        photo = fitted_photo(cell.picture, _WIDTH, _PHOTO_HEIGHT)
        left, top = x + (_WIDTH - photo.width) // 2, y + (_PHOTO_HEIGHT - photo.height) // 2
        placed = canvas.place(photo, left, top, cell.picture.size)
        for box in cell.more_boxes:
            canvas.outline(placed.locate(box), color, width=2)
        if cell.box is not None:
            canvas.outline(placed.locate(cell.box), color)
        canvas.trace(placed, cell.outline, cell.points, LIME)
    canvas.write(cell.title, x, y + _PHOTO_HEIGHT + 5, _WIDTH, size=15)
    canvas.write(cell.caption, x, y + _PHOTO_HEIGHT + 25, _WIDTH, size=12, color=MUTED)
