"""Make many distinct images from folders of photos, by seeded crops, flips and colour shifts.

    python benchmarks/make_images.py OUT 100000 PHOTOS...

They go in numbered folders of 10,000, so that the first folder is the smaller set.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np

FOLDER_SIZE = 10_000
LONGER_SIDE = 384


def variant(photo: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    shape = np.array(photo.shape[:2])
    size = (shape * rng.uniform(0.45, 1, 2)).astype(int)
    top, left = rng.integers(0, shape - size + 1)
    crop = photo[top : top + size[0], left : left + size[1]]
    crop = cv2.resize(crop, None, fx=LONGER_SIDE / size.max(), fy=LONGER_SIDE / size.max())
    mixing = np.hstack([np.eye(3) + rng.normal(0, 0.06, (3, 3)), rng.normal(0, 8, (3, 1))])
    return cv2.transform(cv2.flip(crop, 1) if rng.random() < 0.5 else crop, mixing)


def write_variants(out: Path, photos: list[Path], count: int, first: int) -> None:
    cv2.setNumThreads(1)
    photo = cv2.imread(str(photos[first]))
    for number in range(first, count, len(photos)):
        path = out / f"{number // FOLDER_SIZE:02}" / f"{number:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), variant(photo, number), [cv2.IMWRITE_JPEG_QUALITY, 80])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("photos", type=Path, nargs="+")
    options = parser.parse_args()
    photos = sorted(path for folder in options.photos for path in folder.rglob("*.jpg"))
    with ProcessPoolExecutor() as pool:
        [
            *pool.map(
                partial(write_variants, options.out, photos, options.count), range(len(photos)), chunksize=50
            )
        ]
