"""Settings for a process that is ours alone: the command, or a worker. The library never makes them."""

import ctypes
from contextlib import suppress


def tune_process() -> None:
    from PIL import _imaging

    # glibc hands freed memory back once it is twice the largest block freed so far, and faulting it in again
    # for each image can cost as much as the work itself. Freeing one large, untouched block raises the limit.
    bytes(16 << 20)
    # libtiff prints each error as well as returning it, and Pillow has no switch for that.
    with suppress(OSError, AttributeError):  # a build that does not export libtiff's functions
        ctypes.CDLL(_imaging.__file__).TIFFSetErrorHandler(None)
