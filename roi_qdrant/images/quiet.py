"""Pillow's warnings and its pixel limit, set aside while we decode, and for nobody else."""

import ctypes
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from PIL import Image

from roi_qdrant.images.limits import MAX_PIXELS, check_size

_decoding = ContextVar("decoding", default=False)
_pillows_check = Image._decompression_bomb_check


def _check_pixels(size: tuple[int, int], **options: Any) -> None:
    """Pillow's limit is one number for the whole process, and is below a 200-megapixel photo."""
    if not _decoding.get():
        _pillows_check(size, **options)
    elif size[0] * size[1] > MAX_PIXELS:
        check_size(size, MAX_PIXELS)


Image._decompression_bomb_check = _check_pixels


class _MatchesWhileDecoding(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _decoding.get()


class _DecoderWarning(Warning, metaclass=_MatchesWhileDecoding):
    """As a filter's category, matches every warning of a thread that is decoding, and no other."""


@contextmanager
def own_rules() -> Iterator[None]:
    """`warnings.catch_warnings` swaps the filters of all threads, and can leave the wrong ones behind."""
    if not warnings.filters or warnings.filters[0][2] is not _DecoderWarning:
        warnings.simplefilter("ignore", _DecoderWarning)
    token = _decoding.set(True)
    try:
        yield
    finally:
        _decoding.reset(token)


@cache
def silence_libtiff() -> None:
    """libtiff prints each error as well as returning it, and Pillow has no switch for that."""
    logging.getLogger("PIL.TiffImagePlugin").addHandler(logging.NullHandler())
    with suppress(OSError, AttributeError):  # a build that does not export libtiff's functions
        ctypes.CDLL(Image.core.__file__).TIFFSetErrorHandler(None)
