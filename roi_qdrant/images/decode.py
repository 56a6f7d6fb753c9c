"""The one decoding path, for ingest and queries alike.

Shrinking always averages square blocks, a power of two wide, counted from the upright image's top left
corner. That is what a JPEG decoder does when it skips detail, so a picture gives the same pixels whichever
way it arrives.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
from PIL import Image

from roi_qdrant.errors import ImageError, ImageTooLargeError, InputError
from roi_qdrant.images.color import image_from_array, is_nearly_blank, to_eight_bits, to_srgb
from roi_qdrant.images.formats import HEAD_BYTES, identify
from roi_qdrant.images.frames import page_frames, telling_frame, turn_to
from roi_qdrant.images.limits import MAX_BYTES, MAX_PIXELS, check_box, check_size
from roi_qdrant.images.opening import open_bytes, open_file, read_header
from roi_qdrant.models import Array, Box, Picture

__all__ = [
    "MAX_BYTES",
    "MAX_PIXELS",
    "ImageSource",
    "Page",
    "check_box",
    "count_pages",
    "decode",
    "read_file",
]


@dataclass(frozen=True)
class Page:
    """One page of a TIFF file, counted from 1."""

    file: str | os.PathLike[str] | bytes
    number: int | None = None  # None for a file's only or first page


ImageSource = str | os.PathLike[str] | bytes | Page | Image.Image | Array

_READ_UNSEEN_BYTES = 32 << 20  # a larger file has its header checked before it is read
_MAY_BE_DEEP = ("PNG", "TIFF", "PPM", "JPEG2000")
_ORIENTATION_TAG = 274
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_REVERSED_AXES = {2: (0,), 3: (0, 1), 4: (1,), 6: (1,), 7: (0, 1), 8: (0,)}  # stored x is 0, stored y is 1


def read_file(path: str | os.PathLike[str]) -> bytes:
    """The bytes of an image file that is within the limits."""
    with image_errors(os.fspath(path)), open_file(path) as file:
        if os.fstat(file.fileno()).st_size > _READ_UNSEEN_BYTES:
            read_header(file, MAX_PIXELS)
            file.seek(0)
        return file.read()


def count_pages(content: bytes) -> int:
    if (known := identify(content[:HEAD_BYTES])) is None or known.name != "TIFF":
        return 1
    with image_errors(None):
        return len(page_frames(read_header(open_bytes(content), MAX_PIXELS)))


def decode(
    source: ImageSource, side: int | None = None, box: Box | None = None, *, max_pixels: int = MAX_PIXELS
) -> Picture:
    """Decode to upright sRGB, shrunk so long as the shorter side of `box`, or of the image, keeps `side`.

    The pixels are read-only. Raises ImageError for a bad image and InputError for a bad box.
    """
    source, page = (source.file, source.number) if isinstance(source, Page) else (source, None)
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    with image_errors(path):
        if isinstance(source, np.ndarray):
            check_size(_array_size(source), max_pixels)
            return _picture(image_from_array(source), side, box)
        if isinstance(source, Image.Image):
            check_size(source.size, max_pixels)
            return _picture(source, side, box)
        with open_bytes(source) if path is None else open_file(path) as file:
            image = read_header(file, max_pixels)
            frame = 0 if page is None else turn_to(image, page)
            check_size(image.size, max_pixels)
            if image.format == "JPEG":
                return _picture(image, side, box, draft=True)
            return _picture(_in_full_depth(telling_frame(image), file, frame), side, box)


def _in_full_depth(image: Image.Image, file: IO[bytes], frame: int) -> Image.Image:
    """Of 16-bit colour Pillow keeps the upper byte, which may hold nearly nothing. OpenCV reads both."""
    if image.format not in _MAY_BE_DEEP or image.mode not in ("RGB", "RGBA") or not is_nearly_blank(image):
        return image
    import cv2

    file.seek(0)
    content, channels = np.frombuffer(file.read(), np.uint8), [2, 1, 0, 3][: len(image.mode)]
    _, frames = cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, None, (frame, frame + 1))
    if not frames or frames[0].dtype != np.uint16 or frames[0].shape != (*image.size[::-1], len(channels)):
        return image
    deep = image_from_array(frames[0][..., channels])
    deep.info = image.info
    return deep


def _picture(image: Image.Image, side: int | None, box: Box | None, *, draft: bool = False) -> Picture:
    if not draft:
        image.load()  # first, because Pillow turns a TIFF upright as it loads it
    orientation = _orientation(image)
    size = (image.height, image.width) if orientation >= 5 else image.size
    shorter = min(size if box is None else check_box(box, size)[2:])
    factor = 1 << max(0, (shorter // side).bit_length() - 1) if side else 1
    remaining = factor // _draft_jpeg(image, factor, orientation) if draft else factor

    icc_profile = image.info.get("icc_profile")
    image = to_eight_bits(image)
    if orientation in _TO_UPRIGHT:
        image = image.transpose(_TO_UPRIGHT[orientation])
    if remaining > 1:
        image = image.reduce(remaining)
    # A last row or column of blocks is kept only if the image fills half of it.
    columns, rows = ((length + factor // 2) // factor for length in size)
    pixels = np.ascontiguousarray(to_srgb(image, icc_profile)[:rows, :columns])
    pixels.flags.writeable = False
    return Picture(pixels, size)


def _orientation(image: Image.Image) -> int:
    if image.format == "JPEG" and not image.info.keys() & {"exif", "xmp"}:
        return 1  # asking Pillow costs a twentieth of a small photo's decoding
    try:
        orientation = image.getexif().get(_ORIENTATION_TAG)
    except Exception:  # damaged EXIF, which fails in many ways, is no reason to lose the picture
        return 1
    return int(orientation) if orientation in _TO_UPRIGHT else 1


def _draft_jpeg(image: Image.Image, factor: int, orientation: int) -> int:
    """Have the decoder do as much of the shrinking as it can, and return how much that is."""
    scale = min(factor, 8)
    # Its blocks start at the stored corner. From the opposite edge they line up only if they fit exactly,
    # which stops mattering once the error is a small part of a final pixel.
    while factor < 8 * scale and any(
        image.size[axis] % scale for axis in _REVERSED_AXES.get(orientation, ())
    ):
        scale //= 2
    width = image.width
    drafted = image.draft(None, (width // scale, image.height // scale))
    return round(width / drafted[1][2]) if drafted else 1


def _array_size(array: Array) -> tuple[int, int]:
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise ImageError(f"an image array is (height, width) or (height, width, 1 to 4), not {array.shape}")
    return array.shape[1], array.shape[0]


@contextmanager
def image_errors(path: str | None) -> Iterator[None]:
    """Turn whatever a decoder raises into an ImageError that names the file."""
    try:
        with np.errstate(all="ignore"):  # a damaged file may hold any number
            yield
    except ImageError as error:
        raise type(error)(error.reason, path) from error.__cause__
    except InputError:
        raise
    except MemoryError:
        raise ImageTooLargeError("not enough memory to decode the image", path) from None
    except Exception as error:
        reason = getattr(error, "strerror", None) or f"damaged or truncated image ({_one_line(error)})"
        raise ImageError(reason, path) from error


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__
