"""From any pixel format, colour profile and transparency to opaque 8-bit sRGB."""

from __future__ import annotations

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from roi_qdrant.errors import ImageError
from roi_qdrant.models import Array

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_NEARLY_WHITE = 230
_SMALL_PART = 0.25  # of the range from black to white
_STRAYS = 0.001  # the share of pixels at each end that may be dead or saturated
_SAMPLES = 256  # along a side


def image_from_array(array: Array) -> Image.Image:
    """An (H, W) or (H, W, 1 to 4) array of uint8, uint16, bool, or floats in 0..1, as an 8-bit image."""
    if array.dtype.kind == "f":
        if not np.isfinite(array).all():
            raise ImageError("the array holds NaN or infinite values")
        low, high = array.min(), array.max()
        if low < -0.001 or high > 1.001:
            raise ImageError(f"a float array must lie in 0..1, not {low:g}..{high:g}: scale it, or use uint8")
        array = _scaled(array, 0, 1)
    elif array.dtype.kind == "b":
        array = _scaled(array, 0, 1)
    elif array.dtype.name == "uint16":
        colors = array if array.ndim == 2 or array.shape[2] % 2 else array[..., :-1]
        deep, array = array, _scaled(array, *_value_range(colors))
        if colors is not deep:
            array[..., -1] = _scaled(deep[..., -1], 0, _white(deep[..., -1]))
    elif array.dtype != np.uint8:
        raise ImageError(f"an image array must hold uint8, uint16, bool or floats, not {array.dtype}")
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def to_eight_bits(image: Image.Image) -> Image.Image:
    """The image in a mode whose pixels can be averaged: L, LA, RGB, RGBA or CMYK."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if image.mode == "F":
            values = np.where(np.isfinite(values), values, 0)  # NaN is how rasters mark "no data"
        grey = Image.fromarray(_scaled(values, *_value_range(values)))
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(values != image.info["transparency"]))
        return grey
    if image.mode == "CMYK":
        return image
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image if image.mode == mode else image.convert(mode)


def is_nearly_blank(image: Image.Image) -> bool:
    """Whether its 8-bit colours fill a small part of their range."""
    sample = image.resize((min(image.width, 64), min(image.height, 64)), Image.Resampling.NEAREST)
    low, high = _bulk(np.asarray(sample)[..., :3])
    return high - low <= 256 * _SMALL_PART


def to_srgb(image: Image.Image, icc_profile: object) -> Array:
    """(H, W, 3) uint8 from a result of `to_eight_bits`. With no usable profile, colours count as sRGB."""
    alpha = image.getchannel("A") if image.mode.endswith("A") else None
    if alpha is not None:
        image = image.convert(image.mode[:-1])
    if isinstance(icc_profile, bytes) and (transform := _transform(icc_profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is not None:
        drawn, image = image, image.copy()  # not Image.new: see own_pillow.reader
        image.paste(_background(drawn, alpha), (0, 0, *image.size))
        image.paste(drawn, mask=alpha)
    return np.asarray(image)


def _background(image: Image.Image, alpha: Image.Image) -> str:
    """White, as catalogues show cut-outs, unless most of what is drawn would vanish on it."""
    levels = image.convert("L").histogram(mask=alpha)
    return "black" if 2 * sum(levels[_NEARLY_WHITE:]) > sum(levels) else "white"


def _value_range(values: Array) -> tuple[float, float]:
    """The values that stand for black and for white. A sensor's may be anywhere in the file's range."""
    low, high = float(values.min()), float(values.max())
    black, white = 0.0, float(_white(values))
    if low < black or high > white:
        black, white = low, high if high > low else low + 1
    for start, end in ((low, high), _bulk(values)):
        if 0 < end - start <= _SMALL_PART * (white - black):
            return start, end
    return black, white


def _white(values: Array) -> int:
    # Sensors write 12 bits into 16-bit files, which at full scale would all be black.
    whites = {"u": (4095, 65535), "i": (255, 4095, 65535), "f": (1, 255, 4095, 65535)}[values.dtype.kind]
    high = values.max()
    return next((white for white in whites if high <= white), whites[-1])


def _bulk(values: Array) -> tuple[float, float]:
    rows, columns = (1 + side // _SAMPLES for side in values.shape[:2])
    ordered = np.sort(values[::rows, ::columns], axis=None)
    strays = int(_STRAYS * len(ordered))
    return float(ordered[strays]), float(ordered[-1 - strays])


def _scaled(values: Array, black: float, white: float) -> Array:
    scaled = values.astype(np.float32)
    scaled -= black
    scaled *= 255 / (white - black)
    scaled += 0.5
    return scaled.clip(0, 255, out=scaled).astype(np.uint8)


@lru_cache(maxsize=16)
def _transform(icc_profile: bytes, mode: str) -> ImageCmsTransform | None:
    """None if the profile is damaged, is meant for other channels, or is sRGB under another name."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(icc_profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        colors = (np.indices((6, 6, 6)).T.reshape(1, -1, 3) * 51).astype(np.uint8)
        if np.abs(np.asarray(transform.apply(Image.fromarray(colors)), int) - colors).max() <= 2:
            return None
    return transform
