"""Keeping Pillow's remarks on damaged files off standard error, without silencing the host application."""

import ctypes
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache

from PIL import Image

_decoding = ContextVar("decoding", default=False)


class _MatchesWhileDecoding(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _decoding.get()


class _DecoderWarning(Warning, metaclass=_MatchesWhileDecoding):
    """As a filter's category, matches every warning of a thread that is decoding, and no other."""


@contextmanager
def no_warnings() -> Iterator[None]:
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
