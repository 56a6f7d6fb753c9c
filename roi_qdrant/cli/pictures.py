"""Saving what the commands draw, without ever replacing a photo."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from PIL.Image import Image

_SOFTWARE_TAG, _OURS = 305, "roi-qdrant"


def picture_path(path: Path | None, option: str) -> Path | None:
    """Checked before the work, so that none of it is wasted."""
    if path is None:
        return None
    path = path.expanduser()
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp") or not os.access(path.parent, os.W_OK):
        message = f"cannot write {path}: give a .png, .jpg or .webp file in a writable folder"
        raise typer.BadParameter(message, param_hint=option)
    if path.exists() and path.stat().st_size and not _is_ours(path):
        raise typer.BadParameter(
            f"{path} would be overwritten, and roi-qdrant did not draw it", param_hint=option
        )
    return path


def save_picture(picture: "Image", path: Path) -> None:
    exif = picture.getexif()
    exif[_SOFTWARE_TAG] = _OURS
    picture.save(path, exif=exif, quality=90)


def _is_ours(path: Path) -> bool:
    from PIL import Image

    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return picture.getexif().get(_SOFTWARE_TAG) == _OURS
    return False
