"""`search_objects` on pictures of three products, against `search` on the same photos one by one.

    python benchmarks/each_object.py PRODUCTS CLUTTER --profile semantic+keypoints

PRODUCTS holds `catalogue/NAME.jpg` and `shop/NAME/*.jpg`. Three shop photos are pasted, at random places and
sizes, on a patchwork of photos from CLUTTER.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from roi_qdrant import ImageIndex
from roi_qdrant.features.boxes import shared_share

CELL, GRID = (640, 480), (2, 2)
SIDES = (0.28, 0.48)  # of a pasted photo's longer side, as a share of the picture's height


def composite(photos, clutter, rng):
    cells = [
        cv2.resize(cv2.imread(str(one)), CELL) for one in rng.choice(clutter, np.prod(GRID), replace=False)
    ]
    canvas = np.vstack([np.hstack(cells[row :: GRID[1]]) for row in range(GRID[1])])
    while True:
        images = [cv2.imread(str(photo)) for photo in photos]
        sizes = [
            (np.array(one.shape[1::-1]) * rng.uniform(*SIDES) * len(canvas) / max(one.shape[:2])).astype(int)
            for one in images
        ]
        boxes = [(*rng.integers(0, canvas.shape[1::-1] - size), *size) for size in sizes]
        if not any(shared_share(box, other) for n, box in enumerate(boxes) for other in boxes[:n]):
            break
    for image, (x, y, width, height) in zip(images, boxes, strict=True):
        canvas[y : y + height, x : x + width] = cv2.resize(
            image, (width, height), interpolation=cv2.INTER_CUBIC
        )
    return cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes(), boxes


def cases(products, clutter, count, seed):
    """Each is three photos of different products, the picture of them, and their boxes."""
    rng, folders = np.random.default_rng(seed), sorted((products / "shop").iterdir())
    clutter = sorted(clutter.rglob("*.jpg"))
    for _ in range(count):
        photos = [rng.choice(sorted(folder.iterdir())) for folder in rng.choice(folders, 3, replace=False)]
        yield photos, *composite(photos, clutter, rng)


def measure(index, cases):
    alone = together = whole = total = 0
    seconds = []
    for photos, picture, _ in cases:
        started = time.process_time()
        firsts = {Path(hits[0].path).stem for _, hits in index.search_objects(picture, 1) if hits}
        seconds.append(time.process_time() - started)
        five = {Path(hit.path).stem for hit in index.search(picture, limit=5)}
        for photo in photos:
            alone += Path(index.search(photo, limit=1)[0].path).stem == photo.parent.name
            together += photo.parent.name in firsts
            whole += photo.parent.name in five
            total += 1
    print(f"of {total} products: {alone} first from their own photo, {whole} in the whole picture's top five")
    print(f"{together} first for an object ({together / alone:.2f} of the single photos' rate)")
    print(f"median CPU time a picture: {np.median(seconds):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("products", type=Path)
    parser.add_argument("clutter", type=Path)
    parser.add_argument("--profile", default="semantic+keypoints")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as store, ImageIndex.open(store, profile=options.profile) as index:
        index.ingest(options.products / "catalogue")
        measure(index, cases(options.products, options.clutter, options.count, options.seed))
