"""From a path or bytes to an image whose header has been checked and whose pixels are not yet read."""

import io
import os
import stat
import struct
from typing import IO

from PIL import ImageFile

from roi_qdrant.errors import ImageError
from roi_qdrant.images.formats import HEAD_BYTES, identify
from roi_qdrant.images.limits import check_bytes, check_size
from roi_qdrant.images.own_pillow import reader

_MAX_HEIC_BOXES = 64


def open_file(path: str | os.PathLike[str]) -> IO[bytes]:
    try:
        path = os.path.expanduser(path)  # noqa: PTH111
        status = os.stat(path)  # noqa: PTH116
    except ValueError:
        raise ImageError("not a possible file name") from None
    if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
        raise ImageError(
            "is a folder, not an image" if stat.S_ISDIR(status.st_mode) else "not a regular file"
        )
    check_bytes(status.st_size)
    return open(path, "rb")  # noqa: PTH123


def open_bytes(data: object) -> IO[bytes]:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise ImageError(f"an image is a path, bytes, a PIL image or an array, not {type(data).__name__}")
    check_bytes(len(data))
    return io.BytesIO(data)


def read_header(file: IO[bytes], max_pixels: int) -> ImageFile.ImageFile:
    known = identify(file.read(HEAD_BYTES))
    if known is None:
        raise ImageError("not an image, or not in a supported format")
    if known.name == "HEIC":
        _check_heic_is_whole(file)
    file.seek(0)
    try:
        # Not Image.open, which would try formats that we do not support.
        image = reader(known.reader)(file)
    except SyntaxError as error:
        raise ImageError(f"damaged, or an unsupported kind of {known.name}") from error
    check_size(image.size, max_pixels)
    return image


def _check_heic_is_whole(file: IO[bytes]) -> None:
    """libheif leaves the missing tiles of a truncated photo blank, and reports success."""
    end, position = file.seek(0, os.SEEK_END), 0
    for _ in range(_MAX_HEIC_BOXES):
        file.seek(position)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        position += long_length if length == 1 else length
        if position > end and kind == b"mdat":  # other bytes at the end may be a maker's trailer
            raise ImageError(f"truncated HEIC file: {position - end:,} bytes are missing")
        if length == 0 or position >= end:
            return
