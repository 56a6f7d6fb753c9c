"""Seeing that a shard has lost files before Edge opens it. Edge would delete the segment, or empty it."""

import json
import os
from contextlib import suppress
from pathlib import Path

INVENTORY = "inventory.json"
_SEGMENT_FILES = (
    "version.info",
    "segment.json",
    "payload_storage/config.json",
    "payload_storage/tracker.dat",
)
_REWRITTEN = ("payload_index", "journal")


def lost_files(shard: Path) -> list[Path]:
    """Those that are absent, or shorter than they have been."""
    expected = {"edge_config.json": 1, "segments": 0, "wal": 0}
    segments, inventory = [*shard.glob("segments/*/")], None
    with suppress(FileNotFoundError, ValueError):
        inventory = json.loads((shard / INVENTORY).read_bytes())
    for segment in segments:
        # A segment with no points may have been cut short as it was made, and nothing is lost with it.
        for ids in (path for path in segment.glob("*id_tracker.*") if path.stat().st_size):
            needed = [segment / name for name in _SEGMENT_FILES] + [ids.with_suffix(".mappings")]
            if inventory is None:  # which tells a lost file from one that a killed run had yet to write
                needed.append(ids.with_suffix(".versions"))
                needed += [one.with_name("status.dat") for one in segment.glob("vector_storage/*/chunk_0.*")]
            expected |= {path.relative_to(shard).as_posix(): 1 for path in needed}
    expected |= inventory or {}
    lost = [shard / name for name, least in sorted(expected.items()) if _size(shard / name) < least]
    return lost or ([] if segments else [shard / "segments"])


def take_inventory(shard: Path) -> None:
    """Of a shard that has just been closed. Its files are never deleted, and the lists of ids only grow."""
    sizes = {}
    for folder, folders, names in os.walk(shard / "segments"):
        folders[:] = [name for name in folders if name not in _REWRITTEN]
        for path in (Path(folder, name) for name in names if not any(word in name for word in _REWRITTEN)):
            size = _size(path)
            sizes[path.relative_to(shard).as_posix()] = size if "id_tracker" in path.name else min(size, 1)
    (shard / INVENTORY).write_text(json.dumps(sizes))


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError, NotADirectoryError:
        return -1
