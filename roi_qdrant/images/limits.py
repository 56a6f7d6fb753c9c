"""How large an image may be, and which boxes fit in one."""

import math
import re
import reprlib
from collections.abc import Mapping, Set
from contextlib import suppress
from numbers import Real
from typing import Any

from roi_qdrant.errors import ImageError, ImageTooLargeError, InputError
from roi_qdrant.models import Box

MAX_BYTES = 1 << 30
MAX_PIXELS = 256_000_000
MAX_SIDE = 100_000  # a long, thin image is never shrunk, so its pixels alone would not bound its cost


def check_bytes(count: int) -> None:
    if count == 0:
        raise ImageError("the file is empty")
    if count > MAX_BYTES:
        raise ImageTooLargeError(f"{count:,} bytes is past the limit of {MAX_BYTES:,}")


def check_size(size: tuple[int, int], max_pixels: int) -> None:
    width, height = size
    if width < 1 or height < 1:
        raise ImageError(f"the image has no pixels: it is {width}x{height}")
    if width * height > max_pixels:
        raise ImageTooLargeError(f"{width}x{height} pixels is past the limit of {max_pixels:,} in all")
    if max(size) > MAX_SIDE:
        raise ImageTooLargeError(f"{width}x{height} pixels is past the limit of {MAX_SIDE:,} on a side")


def read_box(text: str) -> tuple[float, ...]:
    """Four numbers as people type them: between commas or spaces, and perhaps in brackets."""
    with suppress(ValueError):
        numbers = tuple(map(float, re.split(r"\s*,\s*|\s+", text.strip().strip("()[]").strip())))
        if len(numbers) == 4 and all(map(math.isfinite, numbers)):
            return numbers
    raise InputError(f"write four numbers as X,Y,W,H, not {text!r:.60}")


def check_box(box: Any, size: tuple[int, int]) -> Box:
    """Four numbers as whole pixels, clipped to an image of `size`. What is left holds at least one pixel."""
    image = f"the {size[0]}x{size[1]} image"
    numbers = _finite_numbers(box)
    if len(numbers) != 4:
        given = " ".join(reprlib.repr(box).split())
        raise InputError(f"a box is four numbers (x, y, width, height) in pixels of {image}, not {given}")
    x, y, width, height = numbers
    given = ",".join(f"{number:g}" for number in numbers)
    if width <= 0 or height <= 0:
        raise InputError(f"box {given} is empty: give x, y, width and height in pixels of {image}")
    if x >= size[0] or y >= size[1] or x + width <= 0 or y + height <= 0:
        raise InputError(f"box {given} lies outside {image}")
    left, right = (round(min(max(edge, 0), size[0])) for edge in (x, x + width))
    top, bottom = (round(min(max(edge, 0), size[1])) for edge in (y, y + height))
    if left == right or top == bottom or max(width, height) < 1:
        raise InputError(f"box {given} covers less than a pixel of {image}: give pixels, not fractions")
    return left, top, right - left, bottom - top


def _finite_numbers(values: Any) -> list[float]:
    """The values as floats; none at all unless each is a finite number."""
    if isinstance(values, bytes | Mapping | Set):
        return []
    try:
        numbers = [float(v) if isinstance(v, Real) and not isinstance(v, bool) else math.nan for v in values]
    except TypeError, OverflowError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
