"""One image's regions and their weights, beside its saliency map."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from PIL import Image

from roi_qdrant.drawing.canvas import (
    CYAN,
    GAP,
    INK,
    LIME,
    MARGIN,
    MUTED,
    PANEL,
    PAPER,
    YELLOW,
    Canvas,
    Color,
    Corners,
    Placed,
    fitted_photo,
    font,
)
from roi_qdrant.models import Array, Features, Picture, Region

_COLUMNS, _SMALL_WIDTH = 8, 128
_WIDTH = _COLUMNS * (_SMALL_WIDTH + GAP) - GAP
_LARGE_WIDTH, _LARGE_HEIGHT = (_WIDTH - GAP) // 2, 480
_HEADING, _LABEL, _TAG_HEIGHT = 28, 22, 19
_MAX_REGIONS = 64

_PROMINENT = ("roi", "box")
_REGION_COLORS: tuple[Color, ...] = (
    YELLOW,
    CYAN,
    (255, 122, 190),
    LIME,
    (255, 150, 64),
    (190, 160, 255),
)
# Black through purple and orange to pale yellow: lightness rises all the way, so it also reads in grey.
_HEAT_STOPS = np.array([(4, 4, 16), (80, 20, 110), (185, 55, 85), (248, 140, 20), (252, 250, 180)])


class _Thumbnail(NamedTuple):
    photo: Image.Image
    label: str


def draw_inspection(
    picture: Picture, features: Features, saliency: Array, maps: Mapping[str, Array] | None = None
) -> Image.Image:
    """Detected regions on the photo, beside `saliency`. Below, each region alone, and then `maps`.

    Tiles overlap too much to be told apart in one picture, so only the grid shows them.
    """
    regions = sorted(features.regions, key=lambda region: (region.kind not in _PROMINENT, -region.weight))
    shown = regions[:_MAX_REGIONS]
    large = fitted_photo(picture, _LARGE_WIDTH, _LARGE_HEIGHT)
    small = fitted_photo(picture, _SMALL_WIDTH, _SMALL_WIDTH)
    counted = f"{len(shown)} of {len(regions)}" if len(shown) < len(regions) else len(regions)
    grids = {
        f"Regions and their weights ({counted})": [
            _region_thumbnail(small, picture, region, number) for number, region in enumerate(shown)
        ]
    }
    if maps:
        grids[f"Feature maps ({len(maps)}), each scaled to its own peak"] = [
            _Thumbnail(_heat_map(values, small.size, stretch=True), name) for name, values in maps.items()
        ]

    row_height = small.height + _LABEL + GAP // 2
    heights = [_HEADING + -(-len(grid) // _COLUMNS) * row_height + GAP for grid in grids.values()]
    top = MARGIN + _HEADING + large.height + MARGIN
    canvas = Canvas(_WIDTH + 2 * MARGIN, top + sum(heights))
    _draw_overview(canvas, large, picture, [region for region in shown if region.kind in _PROMINENT])
    title = "Saliency" if saliency.any() else "Saliency (none)"
    _draw_panel(canvas, 1, title, _heat_map(saliency, large.size, stretch=False), picture)
    for (heading, grid), height in zip(grids.items(), heights, strict=True):
        canvas.write(heading, MARGIN, top, _WIDTH, size=16)
        for position, (photo, label) in enumerate(grid):
            row, column = divmod(position, _COLUMNS)
            x, y = MARGIN + column * (_SMALL_WIDTH + GAP), top + _HEADING + row * row_height
            canvas.image.paste(photo, (x, y))
            canvas.write(label, x, y + photo.height + 4, _SMALL_WIDTH + GAP // 2, size=12, color=MUTED)
        top += height
    return canvas.image


def _draw_panel(canvas: Canvas, column: int, heading: str, photo: Image.Image, picture: Picture) -> Placed:
    x, y = MARGIN + column * (_LARGE_WIDTH + GAP), MARGIN + _HEADING
    canvas.write(heading, x, MARGIN, _LARGE_WIDTH, size=16)
    canvas.fill((x, y, x + _LARGE_WIDTH, y + photo.height), PANEL)
    return canvas.place(photo, x + (_LARGE_WIDTH - photo.width) // 2, y, picture.size)


def _draw_overview(canvas: Canvas, photo: Image.Image, picture: Picture, regions: list[Region]) -> None:
    placed = _draw_panel(canvas, 0, f"Regions of interest ({len(regions)})", photo, picture)
    for number, region in reversed(list(enumerate(regions))):  # the heaviest goes on top
        canvas.outline(placed.locate(region.box), _color(region, number))
    tags: list[Corners] = []
    for number, region in enumerate(regions):
        text = f"#{number + 1}  {region.weight:.0%}"
        width = round(font(13).getlength(text)) + 10
        if tag := _free_spot(placed.locate(region.box), width, placed.corners, tags):
            tags.append(tag)
            canvas.fill(tag, _color(region, number))
            canvas.write(text, tag[0] + 5, tag[1] + 2, width, color=INK)


def _free_spot(box: Corners, width: int, photo: Corners, taken: list[Corners]) -> Corners | None:
    """Room for a tag on the photo, touching `box`. The grid below names the regions that find none."""
    left, top, right, bottom = box
    for y in (top - _TAG_HEIGHT, top, bottom, bottom - _TAG_HEIGHT):
        for x in (min(left, photo[2] - width), max(right - width, photo[0])):
            spot = (x, y, x + width, y + _TAG_HEIGHT)
            if photo[1] <= y <= photo[3] - _TAG_HEIGHT and not any(_overlap(spot, tag) for tag in taken):
                return spot
    return None


def _overlap(one: Corners, other: Corners) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _region_thumbnail(photo: Image.Image, picture: Picture, region: Region, number: int) -> _Thumbnail:
    """The photo, faded outside the region."""
    canvas = Canvas(*photo.size)
    faded = Image.blend(photo, canvas.image, 0.7)
    corners = canvas.place(faded, 0, 0, picture.size).locate(region.box)
    canvas.image.paste(photo.crop(corners), corners[:2])
    canvas.outline(corners, _color(region, number), width=2 if region.kind in _PROMINENT else 0)
    return _Thumbnail(canvas.image, f"#{number + 1} {region.kind}  {region.weight:.1%}")


def _color(region: Region, number: int) -> Color:
    return _REGION_COLORS[number % len(_REGION_COLORS)] if region.kind in _PROMINENT else PAPER


def _heat_map(values: Array, size: tuple[int, int], *, stretch: bool) -> Image.Image:
    levels = np.nan_to_num(np.array(values, np.float32), posinf=0, neginf=0)
    if stretch and levels.max() > 0:
        levels /= levels.max()
    levels = np.asarray(Image.fromarray(levels).resize(size, Image.Resampling.BILINEAR))
    stops = np.linspace(0, 1, len(_HEAT_STOPS))
    channels = [np.interp(levels, stops, channel) for channel in _HEAT_STOPS.T]
    return Image.fromarray(np.dstack(channels).round().astype(np.uint8))
