"""Time extraction, ingest, search and re-ranking on a folder of about a thousand JPEG photos.

    python benchmarks/speed.py PHOTOS [extract ingest search large]

Each is set beside a yardstick from the same run: `cv2.imread`, or the literal reading of the papers in
tests/oracle.py.
"""

import argparse
import os
import random
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

import cv2
import numpy as np
from measuring import (
    COMMAND,
    by_kind,
    heading,
    median_ms,
    process_seconds,
    recall,
    row,
    seconds,
    watch,
)

from roi_qdrant import ImageIndex, extract
from tests import oracle

PROFILES = ("paper", "visual")


def imread(path: Path) -> np.ndarray:
    return cv2.imread(str(path))


def oracle_ms(paths: list[Path]) -> float:
    return median_ms(lambda path: oracle.extract(imread(path)[..., ::-1]), paths[::25])


def beside_yardsticks(title: str, paths: list[Path], ms_an_image: Callable[[str], float]) -> None:
    heading(title, "ms an image", "images a second", "× cv2.imread", "× faster than the oracle")
    for profile in PROFILES:
        rounds = [(ms_an_image(profile), median_ms(imread, paths), oracle_ms(paths)) for _ in range(3)]
        ours, read, literal = np.median(rounds, axis=0)
        gain = f"{literal / ours:.1f}" if profile == "paper" else ""
        row(profile, f"{ours:.2f}", f"{1000 / ours:.0f}", f"{ours / read:.1f}", gain)


def time_extract(folder: Path, paths: list[Path], scratch: Path) -> None:
    def ms_an_image(profile: str) -> float:
        return median_ms(partial(extract, profile=profile), paths[::5])

    beside_yardsticks("Decode and extract, one core", paths, ms_an_image)


def time_ingest(folder: Path, paths: list[Path], scratch: Path) -> None:
    def ingest(profile: str) -> None:
        with ImageIndex.open(tempfile.mkdtemp(dir=scratch), profile=profile) as index:
            index.ingest(folder)

    beside_yardsticks(
        "Ingest, from open to close", paths, lambda profile: 1000 * seconds(ingest, profile) / len(paths)
    )


def time_search(folder: Path, paths: list[Path], scratch: Path) -> None:
    heading(
        "Search",
        "image, ms",
        "box, ms",
        "recall, image / box",
        "re-rank 200, ms",
        "process, s",
        "÷ importing qdrant_client",
    )
    for profile in PROFILES:
        row(profile, *_search_figures(folder, paths[::5], scratch / profile, profile))


def _search_figures(folder: Path, paths: list[Path], store: Path, profile: str) -> list[str]:
    whole, boxed = by_kind(paths).values()
    with ImageIndex.open(store, profile=profile) as index:
        index.ingest(folder)
        recalls = " / ".join(f"{recall(index, queries):.3f}" for queries in (whole, boxed))
        times = [median_ms(lambda query: index.search(**query), queries) for queries in (whole, boxed)]
        ids, rng = [image.id for image in index.images()], random.Random(0)
        lists = [[(id, 1 - place / 200) for place, id in enumerate(rng.sample(ids, 200))] for _ in paths]
        rerank = median_ms(
            lambda pair: index.rerank(*pair), [*zip(map(index.describe, paths), lists, strict=True)]
        )
    ours = process_seconds(*COMMAND, "search", paths[0], "--store", store)
    theirs = process_seconds(sys.executable, "-c", "import qdrant_client")
    return [*(f"{ms:.1f}" for ms in times), recalls, f"{rerank:.1f}", f"{ours:.2f}", f"{ours / theirs:.2f}"]


def time_large(folder: Path, paths: list[Path], scratch: Path) -> None:
    """Mosaics of the photos, so that they hold as much detail as a camera's."""
    rng, large = np.random.default_rng(0), scratch / "large"
    large.mkdir()
    for number in range(10):
        tiles = [
            [cv2.resize(imread(paths[n]), (500, 375)) for n in line]
            for line in rng.integers(0, len(paths), (8, 8))
        ]
        cv2.imwrite(str(large / f"{number}.jpg"), np.vstack([*map(np.hstack, tiles)]))
    mosaics = sorted(large.iterdir())
    heading("12-megapixel JPEG", "decode and extract, ms", "× cv2.imread")
    for profile in PROFILES:
        ours = median_ms(partial(extract, profile=profile), mosaics * 2)
        row(profile, f"{ours:.0f}", f"{ours / median_ms(imread, mosaics * 2):.2f}")
    for number in range(10, 2000):
        os.link(mosaics[number % 10], large / f"{number}.jpg")
    usage = watch(*COMMAND, "ingest", large, "--store", scratch / "large-store")
    heading("Ingest of 2,000 of them", "seconds", "peak memory in each quarter, MB")
    quarters = ", ".join(f"{part.max():.0f}" for part in np.array_split(np.array(usage.megabytes), 4))
    row("visual", f"{usage.seconds:.0f}", quarters)


PARTS = {"extract": time_extract, "ingest": time_ingest, "search": time_search, "large": time_large}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("parts", nargs="*", default=[*PARTS])
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        for part in options.parts:
            PARTS[part](options.photos, sorted(options.photos.rglob("*.jpg")), Path(scratch))
