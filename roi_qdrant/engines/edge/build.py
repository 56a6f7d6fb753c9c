"""Build a shard's search graph in a copy, in another process.

Edge holds the GIL while it builds, which would freeze searches and Ctrl-C. Working on a copy also
means that a build can be killed at any moment.
"""

import os
import subprocess
import sys
from pathlib import Path

from roi_qdrant.engines.edge.damage import INVENTORY
from roi_qdrant.errors import StoreError

_BUILD = "import sys, qdrant_edge as e; s = e.EdgeShard.load(sys.argv[1]); s.optimize(); s.close()"
_NOT_COPIED = (INVENTORY, ".wal")  # on Windows, an open shard holds a lock on that empty file
_ZEROS = bytes(1 << 18)


def copy_shard(source: Path, target: Path) -> None:
    """`source` must be flushed, and nothing may write to it meanwhile."""
    target.mkdir()
    for path in sorted(source.rglob("*")):
        copy = target / path.relative_to(source)
        if path.is_dir():
            copy.mkdir()
        elif path.name not in _NOT_COPIED:
            _copy_with_holes(path, copy)


def build_graph(target: Path) -> None:
    build = subprocess.run([sys.executable, "-P", "-c", _BUILD, str(target)], capture_output=True, text=True)
    if build.returncode:
        reason = build.stderr.strip().rpartition("\n")[2] or f"exit status {build.returncode}"
        raise StoreError(f"the images are stored, but building their search graph failed: {reason}")


def _copy_with_holes(source: Path, target: Path) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:
        while block := reader.read(len(_ZEROS)):
            if block == _ZEROS:
                writer.seek(len(block), os.SEEK_CUR)
            else:
                writer.write(block)
        writer.truncate()
        os.fsync(writer.fileno())
