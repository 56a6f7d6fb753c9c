"""Reading a shard's files ahead.

Edge drops its files from the system's cache when it closes, and gets them back a page at a time. Reading them
through first is about ten times as quick.
"""

from contextlib import suppress
from pathlib import Path

_BLOCK = 4 << 20
_MOST_BYTES = 2 << 30  # more would push other programs' files out of the cache


def used_bytes(folder: Path) -> int:
    return sum(map(_used, folder.rglob("*")))


def warm(shard: Path, *components: str) -> None:
    with suppress(OSError):  # a new graph may replace the shard meanwhile
        sizes = {path: _used(path) for name in components for path in shard.glob(f"segments/*/{name}/**/*.*")}
        buffer = bytearray(_BLOCK)
        for path, size in sizes.items() if _BLOCK < sum(sizes.values()) <= _MOST_BYTES else ():
            with path.open("rb", buffering=0) as file:
                while file.tell() < size and file.readinto(buffer):
                    pass


def _used(path: Path) -> int:
    """Disk really used: Edge's files are mostly holes."""
    status = path.stat()
    return status.st_blocks * 512 if hasattr(status, "st_blocks") else status.st_size
