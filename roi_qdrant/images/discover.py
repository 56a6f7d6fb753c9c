"""Finding the image files under a folder."""

# Paths stay strings here: pathlib would cost more than the system calls do.
# ruff: noqa: PTH116, PTH118, PTH123

import os
import stat
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from roi_qdrant.errors import ImageError
from roi_qdrant.images.formats import HEAD_BYTES, IMAGE_EXTENSIONS, RAW_EXTENSIONS, identify
from roi_qdrant.images.names import SKIP_MARKER

# Thumbnails, bins and snapshots kept by NAS boxes and desktops. Names that start with a dot go too.
_HOUSEKEEPING = frozenset(
    {
        "@eadir",
        "@__thumb",
        "@recycle",
        "@recently-snapshot",
        "#recycle",
        "#snapshot",
        "$recycle.bin",
        "system volume information",
        "lost+found",
        "__macosx",
        "thumbs.db",
        "desktop.ini",
    }
)
_NEVER_OPENED = RAW_EXTENSIONS | {".thm"}  # .thm is a camera's JPEG thumbnail of a video


class FoundFile(NamedTuple):
    path: str
    size: int
    mtime_ns: int
    ctime_ns: int


@dataclass
class Listing:
    files: list[FoundFile] = field(default_factory=list)  # sorted by path
    skipped: Counter[str] = field(default_factory=Counter)  # by extension, such as ".cr2"; "" for none
    failed: list[tuple[str, str]] = field(default_factory=list)  # (path, reason)


def discover(root: str) -> Listing:
    """Every image under the absolute path `root`, once each, by the route with the fewest links."""
    walk = _Walk()
    walk.add_tree(root, os.path.realpath(root))
    while walk.links:
        walk.follow(*walk.links.popleft())
    walk.listing.files.sort()
    walk.listing.failed.sort()
    return walk.listing


def images_at(path: str, unreadable: Callable[[ImageError], object]) -> list[str]:
    """The images under a folder, or else the path itself."""
    if not os.path.isdir(path):  # noqa: PTH112
        return [path]
    listing = discover(path)
    for failed, reason in listing.failed:
        unreadable(ImageError(reason, failed))
    return [file.path for file in listing.files]


def holds_files(folder: str) -> bool:
    """Whether any file of the user's lies in it or below, as none does in an empty mount point."""
    for _, folders, files in os.walk(folder):
        if any(map(_is_visible, files)):
            return True
        folders[:] = filter(_is_visible, folders)
    return False


class _Walk:
    """Links wait in a queue until all that can be reached without them has been listed."""

    def __init__(self) -> None:
        self.listing = Listing()
        self.links: deque[tuple[str, tuple[str, ...]]] = deque()
        self._seen: set[str] = set()  # real paths

    def add_tree(self, top: str, real_top: str, route: tuple[str, ...] = ()) -> None:
        """`route` holds the real paths of the trees whose links led here."""
        route = (*route, real_top)
        folders = [(top, real_top)]
        while folders:
            folder, real_folder = folders.pop()
            if not self._first_visit(real_folder):
                continue
            real_prefix = os.path.join(real_folder, "")
            for entry in self._entries(folder):
                try:
                    if entry.is_symlink():
                        self.links.append((entry.path, route))
                    elif entry.is_dir():
                        folders.append((entry.path, real_prefix + entry.name))
                    elif self._first_visit(real_prefix + entry.name):
                        self._add_file(entry.path, entry.stat())
                except OSError as error:
                    self._add_unreadable(entry.path, error.strerror or str(error))

    def follow(self, link: str, route: tuple[str, ...]) -> None:
        try:
            status = os.stat(link)
            target = os.path.realpath(link)
            if stat.S_ISDIR(status.st_mode):
                # A link to a folder above is a loop, and would pull in all of that folder's other children.
                if not any(top.startswith(os.path.join(target, "")) for top in route):
                    self.add_tree(link, target, route)
            elif self._first_visit(target):
                self._add_file(link, status)
        except OSError as error:
            self._add_unreadable(link, f"cannot follow the link: {error.strerror}")

    def _first_visit(self, real_path: str) -> bool:
        first = real_path not in self._seen
        self._seen.add(real_path)
        return first

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as found:
                entries = {entry.name: entry for entry in found}
        except OSError as error:
            self.listing.failed.append((folder, f"cannot list the folder: {error.strerror}"))
            return []
        names = () if SKIP_MARKER in entries else sorted(entries)
        return [entries[name] for name in filter(_is_visible, names)]

    def _add_file(self, path: str, status: os.stat_result) -> None:
        extension = _extension(path)
        if not stat.S_ISREG(status.st_mode):
            self._add_unreadable(path, "not a regular file")
        elif extension in IMAGE_EXTENSIONS or (extension not in _NEVER_OPENED and _starts_like_image(path)):
            self.listing.files.append(FoundFile(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        else:
            self.listing.skipped[extension] += 1

    def _add_unreadable(self, path: str, reason: str) -> None:
        if _extension(path) in IMAGE_EXTENSIONS:
            self.listing.failed.append((path, reason))
        else:
            self.listing.skipped[_extension(path)] += 1


def _is_visible(name: str) -> bool:
    return name[0] != "." and name.lower() not in _HOUSEKEEPING


def _extension(path: str) -> str:
    dot = path.rfind(".")
    return path[dot:].lower() if dot > path.rfind(os.sep) else ""


def _starts_like_image(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:
        return identify(file.read(HEAD_BYTES)) is not None
