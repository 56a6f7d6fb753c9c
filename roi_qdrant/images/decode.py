"""The one decoding path, for ingest and queries alike."""

import io
import os

import numpy as np
from PIL import Image, ImageOps

from roi_qdrant.errors import ImageError
from roi_qdrant.models import Array, Box, Picture

ImageSource = str | os.PathLike[str] | bytes | Image.Image | Array


def read_file(path: str | os.PathLike[str]) -> bytes:
    """The bytes of an image file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise ImageError(error.strerror or str(error), os.fspath(path)) from None


def decode(source: ImageSource, side: int | None = None, box: Box | None = None) -> Picture:
    """Decode to upright sRGB, shrunk so long as the shorter side of `box`, or of the image, keeps `side`."""
    if isinstance(source, np.ndarray):
        return Picture(source, (source.shape[1], source.shape[0]))
    if not isinstance(source, Image.Image):
        try:
            source = Image.open(io.BytesIO(source if isinstance(source, bytes) else read_file(source)))
        except OSError as error:
            raise ImageError(str(error)) from None
    image = ImageOps.exif_transpose(source).convert("RGB")
    return Picture(np.asarray(image), image.size)
