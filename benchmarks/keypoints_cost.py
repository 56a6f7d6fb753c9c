"""What `keypoints` costs on one core, in units of OpenCV's SIFT with 500 keypoints, and on disk.

    python benchmarks/keypoints_cost.py DATA/objects/images [--store STORE]

STORE is a large `visual+keypoints` index, made from the images of `make_images.py`. The photos are added to a
copy of it. Times are CPU time, and the calls compared take turns, so that other load matters little.
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from measuring import heading, row
from threadpoolctl import threadpool_limits

from roi_qdrant import ImageIndex
from roi_qdrant.images.decode import decode
from roi_qdrant.profiles.keypoints import KeypointsProfile

TIMED = 100


def cpu_ms(actions: dict[str, Callable[[int], Any]]) -> dict[str, float]:
    """The median for each action, over TIMED numbers."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for numbers in np.split(np.arange(TIMED), 10):
        for name, action in actions.items():
            for number in numbers:
                started = time.process_time()
                action(number)
                times[name].append(time.process_time() - started)
    return {name: 1000 * float(np.median(each)) for name, each in times.items()}


def disk_bytes(photos: list[Path], profile: str, store: Path) -> int:
    """Blocks in use, since the engine's files are sparse. Its log is bounded, so it is left out."""
    with ImageIndex.open(store, profile=profile) as index:
        index.ingest(photos)
    return sum(path.stat().st_blocks * 512 for path in store.rglob("*") if "wal" not in path.parts)


def main(photos: list[Path], large: Path | None, scratch: Path) -> None:
    if large:
        subprocess.run(["cp", "-a", large, scratch / "searched"], check=True)
    part, present, absent = KeypointsProfile(), photos[:TIMED], photos[-TIMED:]
    pictures = [decode(path) for path in present]
    greys = [cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY) for picture in pictures]
    with ImageIndex.open(scratch / "searched", profile="visual+keypoints") as index:
        index.ingest(photos[:-TIMED])
        index.search(present[0])
        cv2.setNumThreads(1)
        with threadpool_limits(1):
            times = cpu_ms({
                "SIFT": lambda at: cv2.SIFT_create(500).detectAndCompute(greys[at], None),
                "Extraction": lambda at: part.make_vectors(part.make_blobs(pictures[at])),
                "Search for a photo that is there": lambda at: index.search(present[at]),
                "Search for one that is not": lambda at: index.search(absent[at]),
                'Search with verify="off"': lambda at: index.search(absent[at], verify="off"),
            })  # fmt: skip
        heading(f"Among {index.info().images}", "ms", "SIFT calls")
    for name, ms in times.items():
        row(name, f"{ms:.1f}", f"{ms / times['SIFT']:.2f}")
    alone, both = (disk_bytes(photos, name, scratch / name) for name in ("visual", "visual+keypoints"))
    print(f"\nDisk added to an index of {len(photos)}: {(both - alone) / len(photos) / 1000:.1f} KB an image")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--store", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(sorted(options.photos.glob("*.jpg")), options.store, Path(scratch))
