"""How often a photo pasted at 2% of a 12-megapixel picture is found and outlined.

    python benchmarks/keypoints_paste.py DATA/objects/images

The backgrounds are in turn one enlarged photo, and mosaics of 4, 9 and 36. A paste counts if the first hit is
right and verified, and the outline of the photo has an IoU of 0.75 with the truth.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
from measuring import heading, row

from roi_qdrant import ImageIndex

WIDTH, HEIGHT, SHARE = 4000, 3000, 0.02
ORIGINALS = 600


def pasted(
    photo: Path, spares: list[Path], across: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The large picture, and the photo's corners in it."""
    tile = -(-WIDTH // across), -(-HEIGHT // across)
    tiles = [cv2.resize(cv2.imread(str(path)), tile) for path in rng.choice(spares, across**2)]
    canvas = np.vstack([np.hstack(tiles[at::across]) for at in range(across)])[:HEIGHT, :WIDTH]
    pixels = cv2.imread(str(photo))
    zoom = (SHARE * WIDTH * HEIGHT / pixels.shape[0] / pixels.shape[1]) ** 0.5
    pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    height, width = pixels.shape[:2]
    x, y = rng.integers(0, (WIDTH - width, HEIGHT - height))
    canvas[y : y + height, x : x + width] = pixels
    return canvas, np.float32([[x, y], [x + width, y], [x + width, y + height], [x, y + height]])


def iou(outline: np.ndarray, truth: np.ndarray) -> float:
    shared, _ = cv2.intersectConvexConvex(outline, truth)
    return shared / (cv2.contourArea(outline) + cv2.contourArea(truth) - shared)


def main(photos: list[Path], count: int, profile: str, seed: int, scratch: Path) -> None:
    rng = np.random.default_rng(seed)
    photos = rng.permutation(photos).tolist()
    originals, spares, cases = photos[:ORIGINALS], photos[ORIGINALS:], []
    for number, photo in enumerate(originals[:count]):
        canvas, truth = pasted(photo, spares, (1, 2, 3, 6)[number % 4], rng)
        cases.append((photo, scratch / f"{number}.jpg", truth))
        cv2.imwrite(str(cases[-1][1]), canvas, [cv2.IMWRITE_JPEG_QUALITY, 85])

    def first_if_right(index: ImageIndex, query: Path, wanted: Path) -> np.ndarray | None:
        hits = index.search(query, verify="only", limit=1)
        return np.float32(hits[0].outline) if hits and Path(hits[0].path).name == wanted.name else None

    heading("Query", "Stored", "Right, %")
    with ImageIndex.open(scratch / "large", profile=profile) as index:
        index.ingest([large for _, large, _ in cases] + originals[count:])
        found = [(first_if_right(index, photo, large), truth) for photo, large, truth in cases]
        right = [outline is not None and iou(outline, truth) >= 0.75 for outline, truth in found]
        row("The photo", "The large picture", f"{100 * np.mean(right):.0f}")
    with ImageIndex.open(scratch / "small", profile=profile) as index:
        index.ingest(originals)
        right = [first_if_right(index, large, photo) is not None for photo, large, _ in cases]
        row("The large picture", "The photo", f"{100 * np.mean(right):.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--profile", default="visual+keypoints")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(
            sorted(options.photos.glob("*.jpg")), options.count, options.profile, options.seed, Path(scratch)
        )
