"""Images on their way in, held to a limit, and on their way out, as bare pixels."""

import io
from collections.abc import Sequence

from fastapi import UploadFile
from PIL import Image

from roi_qdrant.errors import ImageTooLargeError
from roi_qdrant.images.decode import ImageSource, decode, image_errors
from roi_qdrant.images.opening import open_bytes, read_header


def read_uploads(uploads: Sequence[UploadFile], max_pixels: int) -> list[bytes]:
    """Each file's content. Only headers are decoded, so a small file cannot unpack into a huge one."""
    contents, pixels = [upload.file.read() for upload in uploads], 0
    for content in contents:
        with image_errors(None):
            header = read_header(open_bytes(content), max_pixels)
        pixels += header.width * header.height
    if pixels > max_pixels:
        raise ImageTooLargeError(f"the images have {pixels:,} pixels together; the limit is {max_pixels:,}")
    return contents


def to_jpeg(source: ImageSource, side: int) -> bytes:
    """Upright sRGB within `side` pixels. It is made from the pixels alone, so it has no EXIF."""
    image = Image.fromarray(decode(source, side * 2 // 3).pixels)  # decode's bound is on the shorter side
    image.thumbnail((side, side))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=88)
    return encoded.getvalue()
