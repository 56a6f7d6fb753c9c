"""What the commands draw, saved without ever replacing a photo."""

from __future__ import annotations

import os
from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from roi_qdrant.fetching.urls import is_url

if TYPE_CHECKING:
    from PIL.Image import Image

    from roi_qdrant import Duplicate, ImageIndex
    from roi_qdrant.drawing import Cell
    from roi_qdrant.models import Box
    from roi_qdrant.search.hits import Hit

_SOFTWARE_TAG, _OURS = 305, "roi-qdrant"
_SHEET_SIDE = 160


class Sheet:
    """A contact sheet of searches. No picture is read before it is saved."""

    def __init__(self) -> None:
        self._rows: list[list[tuple[Cell, Any]]] = []

    def add(
        self, index: ImageIndex, examples: Sequence[Any], name: str, box: Box | None, hits: list[Hit]
    ) -> None:
        """The query is shown by its first image, or else by its name, which holds its words or text."""
        from roi_qdrant import Stored, Words
        from roi_qdrant.drawing import Cell

        images = [example for example in examples if not isinstance(example, Words)]
        found = [(_hit_cell(rank, hit), _file(index, hit)) for rank, hit in enumerate(hits, 1)]
        if not images:
            self._rows.append([(Cell(name, None, "Query", ""), None), *found])
            return
        image = _file(index, index.get(images[0].id)) if isinstance(images[0], Stored) else images[0]
        # Of several images, a hit does not say whose points it matched.
        points = [ours for ours, _ in hits[0].points] if hits and len(images) == 1 else []
        self._rows.append([(Cell(None, box, "Query", Path(name).name, points=points), image), *found])

    def save(self, path: Path) -> None:
        from roi_qdrant.drawing.sheet import check_cell_count, draw_sheet

        check_cell_count(sum(map(len, self._rows)))
        if rows := [[_pictured(*one) for one in row] for row in self._rows]:
            save_picture(draw_sheet(rows), path)


def save_groups(index: ImageIndex, groups: Sequence[Sequence[Duplicate]], path: Path) -> int:
    """Returns how many of the groups the sheet has room for."""
    from roi_qdrant.drawing.sheet import MAX_SHEET_CELLS, Cell, draw_sheet

    def cell(one: Duplicate) -> Cell:
        caption = "{}x{}  {}".format(*one.size, Path(one.path or str(one.id)).name)
        return _pictured(Cell(None, None, one.relation, caption), _file(index, one))

    count = max(bisect([*accumulate(map(len, groups))], MAX_SHEET_CELLS), 1)
    save_picture(draw_sheet([[*map(cell, group[:MAX_SHEET_CELLS])] for group in groups[:count]]), path)
    return count


def _hit_cell(rank: int, hit: Hit) -> Cell:
    from roi_qdrant.drawing import Cell

    title = f"{rank}.  {hit.score:.3f}" + "  verified" * hit.verified
    name, points = Path(hit.path or str(hit.id)).name, [theirs for _, theirs in hit.points]
    return Cell(None, hit.box, title, name, hit.boxes[1:], hit.outline or (), points)


def _file(index: ImageIndex, image: Any) -> Any:
    """For an image at a URL, a function that fetches it."""
    from roi_qdrant import Page

    if image and is_url(image.path):
        return partial(index.file, getattr(image, "image_id", None) or image.id)
    return Page(image.path, image.page) if image and image.path else None


def _pictured(cell: Cell, image: Any) -> Cell:
    from roi_qdrant.errors import ImageError
    from roi_qdrant.images.decode import check_box, decode

    if image is None:
        return cell
    try:
        picture = decode(image() if callable(image) else image, _SHEET_SIDE)
    except ImageError:
        return cell
    return cell._replace(picture=picture, box=cell.box and check_box(cell.box, picture.size))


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


def save_picture(picture: Image, path: Path) -> None:
    exif = picture.getexif()
    exif[_SOFTWARE_TAG] = _OURS
    picture.save(path, exif=exif, quality=90)


def _is_ours(path: Path) -> bool:
    from PIL import Image

    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return picture.getexif().get(_SOFTWARE_TAG) == _OURS
    return False
