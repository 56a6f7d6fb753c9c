"""Kill real commands with SIGKILL at random moments, and check that the store recovers.

    python scripts/kill_test.py --kills 100

After each kill the store must open, every image that it returns must be whole, and running the command again
must end in the same state as a run that was never killed. The search graph is built at these small sizes too,
so that kills also land in its building.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from roi_qdrant import ImageIndex, ImageRecord, Stored

# Kills are timed from the line that this prints, so that few are wasted on Python's start.
COMMAND = (
    "from roi_qdrant import cli, index; from roi_qdrant.cli import app;"
    "from roi_qdrant.engines.edge import settings; settings.SCAN_BYTES = 1 << 15;"
    "print(flush=True); cli.main()"
)
JOBS = {
    "first ingest": ["ingest", "photos"],
    "ingest of changes": ["ingest", "photos", "--prune"],
    "removal": ["remove", "--where", "number>=10"],
    "reindex": ["reindex", "--profile", "paper", "--skip-unreadable"],
}


def draw(path: Path, seed: int) -> None:
    blotches = np.random.default_rng(seed).integers(0, 256, (5, 7, 3), np.uint8)
    cv2.imwrite(str(path), cv2.resize(blotches, (210, 150), interpolation=cv2.INTER_CUBIC))


def prepare(folder: Path, images: int) -> None:
    """A store named `start`, and photos that have since been edited, moved, deleted and added to."""
    photos = folder / "photos"
    photos.mkdir()
    paths = [photos / f"{number}.jpg" for number in range(images)]
    for number, path in enumerate(paths):
        draw(path, number)
    with ImageIndex.open(folder / "start") as index:
        index.ingest(ImageRecord(path, metadata={"number": number}) for number, path in enumerate(paths))
    for number, path in enumerate(paths):
        if number % 4 == 0:
            draw(path, images + number)
        elif number % 4 == 1:
            path.rename(photos / f"moved {number}.jpg")
        elif number % 4 == 2:
            path.unlink()
            draw(photos / f"new {number}.jpg", images + number)


def reset(folder: Path, job: str) -> None:
    shutil.rmtree(folder / "store", ignore_errors=True)
    if job != "first ingest":
        subprocess.run(["cp", "-R", "start", "store"], cwd=folder, check=True)  # cp keeps files sparse


def run(folder: Path, job: str, kill_after: float | None = None) -> tuple[float, bool]:
    """How long the command ran, and whether it was killed."""
    line = [sys.executable, "-c", COMMAND, *JOBS[job], "--store", "store"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(line, cwd=folder, start_new_session=True, text=True, **pipes) as process:
        process.stdout.readline()
        started = time.monotonic()
        try:
            _, errors = process.communicate(timeout=kill_after)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return time.monotonic() - started, process.wait() == -signal.SIGKILL
    assert process.returncode in (0, 3), errors
    return time.monotonic() - started, False


def state(folder: Path) -> tuple[object, ...]:
    with ImageIndex.open(folder / "store") as index:
        images, info = [*index.images()], index.info()
        for image in images:
            own = index.search(Stored(image.id), filter={"must": {"has_id": [image.id]}})
            assert own and own[0].score > 0.9 and len(own[0].matches) == image.regions, (
                f"{image} is not whole"
            )
        query = folder / "photos" / "3.jpg"
        scores = sorted((hit.id, round(hit.score, 4)) for hit in index.search(query, limit=9999, exact=True))
        images = [replace(image, added=image.added and "at some time") for image in images]
        return images, info.regions, info.missing, info.profile, scores


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--images", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, recovered = random.Random(options.seed), 0
    with tempfile.TemporaryDirectory() as temporary:
        folder, clean = Path(temporary).resolve(), {}
        prepare(folder, options.images)
        for job in JOBS:
            reset(folder, job)
            clean[job] = run(folder, job)[0], state(folder)
        for number in range(options.kills):
            job = [*JOBS][number % len(JOBS)]
            (duration, expected), killed = clean[job], False
            while not killed:
                reset(folder, job)
                moment, killed = run(folder, job, rng.uniform(0, duration))
            try:
                state(folder)
                run(folder, job)
                assert state(folder) == expected, "the state differs from a clean run's"
                recovered += 1
            except Exception as error:
                print(f"{job}, killed after {moment:.3f} s: {error!r}", flush=True)
    print(f"{recovered} of {options.kills} recovered")
    return recovered != options.kills


if __name__ == "__main__":
    sys.exit(main())
