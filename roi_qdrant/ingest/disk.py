"""What the disk says of stored records' files. It tells a deleted file from one on an unmounted disk."""

# Paths stay strings here: pathlib would cost more than the system calls do.
# ruff: noqa: PTH110, PTH112, PTH114, PTH116, PTH118, PTH120, PTH202

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from roi_qdrant.batching import batched
from roi_qdrant.errors import ImageError
from roi_qdrant.images.decode import read_file
from roi_qdrant.images.discover import holds_files
from roi_qdrant.images.likeness import is_edit
from roi_qdrant.images.names import SKIP_MARKER
from roi_qdrant.ingest.extraction import content_hash
from roi_qdrant.ingest.identity import Presence
from roi_qdrant.ingest.wanted import Wanted, folder_above
from roi_qdrant.progress import Progress
from roi_qdrant.store.records import StoredImage


class Disk:
    """The `Surroundings` of one run, which remembers what it has looked at."""

    looks_like = staticmethod(is_edit)

    def __init__(self, records_under: Callable[[str], list[StoredImage]], store_folder: str | None) -> None:
        self.records_under = cache(records_under)
        self.scanned: set[str] = set()
        self._store_folder = store_folder
        self._holds_files, self._common_folder = cache(holds_files), cache(self._find_common_folder)

    def is_scanned(self, path: str) -> bool:
        while (folder := os.path.dirname(path)) != path:
            if folder in self.scanned:
                return True
            path = folder
        return False

    def presence(self, record: StoredImage) -> Presence:
        """Gone only if a folder of its root is there to show it: one that holds some file."""
        path = record.path or ""
        try:
            os.stat(path)
        except FileNotFoundError, NotADirectoryError:
            lost = _topmost_absent(path)
            in_root = len(lost) > len(folder_above(path, record.depth or 1)) or self.is_scanned(lost)
            is_link = os.path.islink(lost)
            return (
                "gone"
                if in_root and not is_link and self._holds_files(os.path.dirname(lost))
                else "unreachable"
            )
        except OSError:
            return "unreachable"
        return "present"

    def root_of(self, record: StoredImage, copy: Wanted) -> str:
        path = record.path or ""
        if record.depth or self.presence(record) != "unreachable":
            return folder_above(path, record.depth or copy.depth or 1)
        # It was named alone, so its root is taken to be the folder of all that vanished with it.
        lost = _topmost_absent(path)
        above = os.path.dirname(lost)
        return self._common_folder(lost if self._holds_files(above) else above)

    def came_along(self, old_root: str, new_root: str) -> bool:
        """The store lies beside the new root as another lies beside the old, as after `cp -a` of both."""
        if (
            self._store_folder is None
            or os.path.splitdrive(new_root)[0] != os.path.splitdrive(self._store_folder)[0]
        ):
            return False
        twin = os.path.normpath(
            os.path.join(old_root, os.path.relpath(self._store_folder, new_root or os.sep))
        )
        return twin != self._store_folder and os.path.exists(os.path.join(twin, SKIP_MARKER))

    def real_path(self, path: str) -> str:
        return os.path.realpath(path)

    def size_at(self, path: str) -> int | None:
        with suppress(OSError):
            return os.path.getsize(path)
        return None

    def _find_common_folder(self, folder: str) -> str:
        return os.path.commonpath(
            [os.path.dirname(one.path or "") for one in self.records_under(folder)] or [folder]
        )


def _topmost_absent(path: str) -> str:
    while (folder := os.path.dirname(path)) != path and not os.path.isdir(folder):
        path = folder
    return path


def hash_files(files: Iterable[Wanted], progress: Progress) -> None:
    def read(wanted: Wanted) -> None:
        with suppress(ImageError):  # extraction will say why
            wanted.hash = content_hash(read_file(wanted.path or ""))

    files = [file for file in files if not file.hash]
    with ThreadPoolExecutor(4) as threads:
        for number, some in enumerate(batched(files, 32)):
            [*threads.map(read, some)]
            progress("Comparing", 32 * number + len(some), len(files))
