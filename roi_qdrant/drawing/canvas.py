"""The look that all drawings share: colours, type, and photos with boxes on them."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from roi_qdrant.images.names import printable
from roi_qdrant.models import Box, Picture

Color = tuple[int, int, int]
Corners = tuple[int, int, int, int]  # left, top, right, bottom; the last two are just outside
Point = tuple[float, float]
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

PAPER: Color = (255, 255, 255)
PANEL: Color = (240, 242, 245)
RULE: Color = (215, 219, 225)
INK: Color = (24, 28, 36)
MUTED: Color = (100, 108, 122)
YELLOW: Color = (255, 214, 10)
CYAN: Color = (56, 214, 255)
LIME: Color = (126, 235, 98)

MARGIN = 20
GAP = 12
_FAR = 1e6  # pixels; a corner near the horizon would overflow Pillow's integers


class Placed(NamedTuple):
    """Where a picture lies on a canvas."""

    corners: Corners
    size: tuple[int, int]  # the picture's full size, which boxes refer to

    def locate(self, box: Box) -> Corners:
        left, top, right, bottom = self.corners
        across, down = (right - left) / self.size[0], (bottom - top) / self.size[1]
        x, y, width, height = box
        x0, y0 = min(left + round(x * across), right - 1), min(top + round(y * down), bottom - 1)
        x1, y1 = left + round((x + width) * across), top + round((y + height) * down)
        return x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)

    def point(self, point: Point) -> Point:
        """From the photo's own top left corner."""
        left, top, right, bottom = self.corners
        x, y = point[0] * (right - left) / self.size[0], point[1] * (bottom - top) / self.size[1]
        return min(max(x, -_FAR), _FAR), min(max(y, -_FAR), _FAR)


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width, height), PAPER)
        self.draw = ImageDraw.Draw(self.image)

    def fill(self, corners: Corners, color: Color) -> None:
        self.image.paste(color, corners)

    def place(self, photo: Image.Image, x: int, y: int, size: tuple[int, int]) -> Placed:
        self.image.paste(photo, (x, y))
        return Placed((x, y, x + photo.width, y + photo.height), size)

    def outline(self, corners: Corners, color: Color, width: int = 3) -> None:
        """A box with a dark inner edge, so that it shows on any photo."""
        left, top, right, bottom = corners
        if min(right - left, bottom - top) <= 2 * (width + 1):
            self.fill(corners, color)
            return
        self.draw.rectangle((left, top, right - 1, bottom - 1), outline=INK, width=width + 1)
        self.draw.rectangle((left, top, right - 1, bottom - 1), outline=color, width=width)

    def trace(self, placed: Placed, outline: Sequence[Point], dots: Sequence[Point], color: Color) -> None:
        """A polygon and dots, cut off at the photo's edges, since an outline may reach far past them."""
        photo = self.image.crop(placed.corners)
        draw = ImageDraw.Draw(photo)
        for x, y in map(placed.point, dots):
            draw.ellipse((x - 2, y - 2, x + 2, y + 2), color, INK)
        corners = [placed.point(corner) for corner in (*outline, *outline[:1])]
        for (shade, width), side in product(((INK, 4), (color, 2)), pairwise(corners)):
            draw.line(side, shade, width)
        self.image.paste(photo, placed.corners)

    def write(self, text: str, x: int, y: int, width: int, size: int = 13, color: Color = INK) -> None:
        """One line, shortened in the middle to fit `width`: both ends of a file name tell it apart."""
        text = _drawable(text if len(text) <= 400 else text[:200] + text[-200:], size)
        shown, kept = text, len(text)
        while kept and (length := font(size).getlength(shown)) > width:
            kept = min(kept - 1, int(kept * width / length) + 1)
            shown = f"{text[: kept // 2]}…{text[len(text) - (kept + 1) // 2 :]}"
        self.draw.text((x, y), shown, color, font(size))


def fitted_size(size: tuple[int, int], width: int, height: int) -> tuple[int, int]:
    scale = min(width / size[0], height / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def fitted_photo(picture: Picture, width: int, height: int) -> Image.Image:
    size = fitted_size(picture.size, width, height)
    return Image.fromarray(picture.pixels).resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


@cache
def font(size: int) -> Font:
    """DejaVu Sans has far more letters than the font that comes with Pillow, but may not be installed."""
    for name in ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf"):
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)


def _drawable(text: str, size: int) -> str:
    return "".join(_glyph(character, size) for character in unicodedata.normalize("NFC", printable(text)))


@cache
def _glyph(character: str, size: int) -> str:
    """The character if the font has it; otherwise the same without its accent, or a question mark."""
    if character.isascii() or bytes(font(size).getmask(character)) != bytes(font(size).getmask("\uffff")):
        return character
    return unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode() or "?"
