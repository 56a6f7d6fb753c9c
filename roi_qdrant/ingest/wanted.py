"""An image that the index should hold, however the user named it."""

# Paths stay strings here: pathlib would cost more than the system calls do.
# ruff: noqa: PTH116, PTH118

import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.fetching.urls import UNVERSIONED, masked, unsigned
from roi_qdrant.images.decode import ImageSource, check_box, decode
from roi_qdrant.images.discover import FoundFile
from roi_qdrant.images.limits import MAX_SIDE
from roi_qdrant.ingest.extraction import Earlier, content_hash
from roi_qdrant.models import Box, ImageId, Picture
from roi_qdrant.store.records import StoredImage

MAX_BOXES = 200
UNDATED = ""  # it keeps the time of the record that it continues, or gets that of its writing


@dataclass(frozen=True, eq=False)
class ImageRecord:
    """An image with what the user knows of it. Whatever is None stays as the index has it."""

    image: ImageSource
    id: ImageId | None = None
    metadata: Mapping[str, Any] | None = None
    boxes: Sequence[Box] | None = None  # from the user's own detector


@dataclass(slots=True, eq=False)
class Wanted:
    source: str | bytes | Picture
    bytes: int
    stamp: str
    hash: str = ""  # known at once for an image in memory; for a file, only where it decides something
    id: ImageId | None = None
    metadata: Json | None = None
    boxes: tuple[Box, ...] | None = None
    host: str | None = None
    path_key: str = ""
    key_digest: str = ""
    shard_key: str | None = None
    image_number: int | None = None
    image_count: int = 0
    auto_id: bool = False
    row: str = ""  # the table and line that gave its id, which then replaces any other that its file has
    depth: int = 0
    homes: tuple[int, ...] = ()
    added: str | None = UNDATED
    earlier: Earlier | None = None
    url: str | None = field(default=None, repr=False)  # then `source` is empty until it has been fetched
    replaces: tuple[StoredImage, ...] = ()  # the same URL under ids that now go

    @classmethod
    def linked(cls, url: str) -> Wanted:
        return cls(b"", 0, "", url=url)

    def is_at(self, url: str | None) -> bool:
        return bool(url and self.url and unsigned(url) == unsigned(self.url))

    def continuing(self, old: StoredImage | None) -> Wanted:
        """An image at a URL, taken to have that record's content unless the server says otherwise."""
        if not (old and old.hash and self.is_at(old.url) and self.boxes in (None, old.boxes)):
            return self
        if old.missing and old.stamp == UNVERSIONED:  # only a fetch can show that it is back
            return self
        return replace(self, bytes=old.bytes, stamp=old.stamp, hash=old.hash)

    @classmethod
    def found(cls, file: FoundFile, depth: int = 0) -> Wanted:
        # With ctime, an edit shows even if the editor puts the modification time back.
        return cls(file.path, file.size, f"{file.size}:{file.mtime_ns}:{file.ctime_ns}", depth=depth)

    @classmethod
    def at(cls, path: str) -> Wanted:
        try:
            status = os.stat(path)
        except (OSError, ValueError) as error:
            raise ImageError(getattr(error, "strerror", None) or str(error), path) from None
        if not stat.S_ISREG(status.st_mode):
            raise ImageError("not a regular file", path)
        return cls.found(FoundFile(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    @classmethod
    def of(cls, image: ImageSource, side: int) -> Wanted:
        """Pixels are taken at once: the caller may reuse the array, or close the file."""
        if isinstance(image, str | os.PathLike):
            return cls.at(canonical(image))
        content = bytes(image) if isinstance(image, bytes | bytearray) else decode(image, side)
        digest = content_hash(content)
        return cls(content, len(content) if isinstance(content, bytes) else 0, digest, digest)

    @property
    def path(self) -> str | None:
        return self.source if isinstance(self.source, str) else None

    @property
    def shown_path(self) -> str | None:
        return masked(self.url) if self.url else self.path

    @property
    def weight(self) -> int:
        """The memory that it holds."""
        if isinstance(self.source, Picture):
            return self.source.pixels.nbytes
        return len(self.source)


def canonical(path: str | os.PathLike[str]) -> str:
    """One spelling for each folder. A file keeps its own name, even if that is a link."""
    text = os.fsdecode(path)
    if not text or "\0" in text:
        raise InputError(f"{text!r} is not a path")
    text = os.path.expanduser(text)  # noqa: PTH111
    if os.path.isdir(text):  # noqa: PTH112
        return os.path.realpath(text)
    folder, name = os.path.split(text.rstrip(os.sep))
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def folder_above(path: str, steps: int) -> str:
    return path.rsplit(os.sep, steps)[0]


def is_gone(path: str) -> bool:
    """A file that merely cannot be reached is not gone."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def clean_boxes(boxes: Any) -> tuple[Box, ...]:
    if isinstance(boxes, str | bytes) or not hasattr(boxes, "__len__") or len(boxes) > MAX_BOXES:
        raise InputError(f"boxes must be a list of at most {MAX_BOXES} boxes, each (x, y, width, height)")
    if not all(hasattr(box, "__len__") and len(box) == 4 for box in boxes):
        raise InputError(f"boxes must be a list of boxes, like [(x, y, width, height)], not {boxes!r:.60}")
    return tuple(check_box(box, (MAX_SIDE, MAX_SIDE)) for box in boxes)
