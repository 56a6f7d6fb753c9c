"""Pillow's readers, from a second import of Pillow under another name.

Pillow's pixel limit is one number for all its users, below a 200-megapixel photo, and its warnings can only
be filtered for a whole process. A second import has its own settings, so the application's stay as they are.
"""

import logging
import pkgutil
import sys
import threading
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType, SimpleNamespace
from typing import Any

import PIL
from PIL.ImageFile import ImageFile

from roi_qdrant.images.limits import MAX_PIXELS, check_size

_PACKAGE = "_roi_qdrant_pillow"
_NO_WARNINGS = SimpleNamespace(warn=lambda *_, **__: None)
_importing = threading.Lock()


@cache
def reader(name: str) -> type[ImageFile]:
    """The class for a `Format.reader`. Its images have Pillow's methods, but fail its `isinstance` checks."""
    module, _, kind = name.partition(":")
    with _importing:
        image = _own_image_module()
        if module.startswith("PIL."):
            return getattr(_quiet(module.removeprefix("PIL.")), kind)
    # Another package's reader is built on the application's Pillow, which warns of damaged EXIF.
    return type(kind, (pkgutil.resolve_name(name),), {"getexif": image.Image.getexif})


@cache
def _own_image_module() -> Any:
    spec: Any = spec_from_file_location(_PACKAGE, PIL.__file__)
    sys.modules[_PACKAGE] = package = module_from_spec(spec)
    spec.loader.exec_module(package)
    logging.getLogger(_PACKAGE).setLevel(logging.CRITICAL)
    image = _quiet("Image")
    # AVIF's decoder is given the number, and refuses twice as many. The others call the check.
    vars(image).update(MAX_IMAGE_PIXELS=MAX_PIXELS // 2, _decompression_bomb_check=_check_pixels)
    _quiet("TiffImagePlugin")  # which reads the EXIF of every format
    return image


def _quiet(name: str) -> ModuleType:
    module = import_module(f"{_PACKAGE}.{name}")
    vars(module)["warnings"] = _NO_WARNINGS
    return module


def _check_pixels(size: tuple[int, int], **_: Any) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        check_size(size, MAX_PIXELS)
