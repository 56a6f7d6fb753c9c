"""How well `duplicates` tells copies from look-alikes, on a seeded folder made from photos.

    python benchmarks/duplicates.py PHOTOS --profile visual --profile visual+keypoints

Each kind of change is applied to its own photos. With `--time STORE`, it times a run over that index instead.
"""

import argparse
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np

from roi_qdrant import ImageIndex


def resized(photo, rng):
    method = rng.choice([cv2.INTER_AREA, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4])
    factor = rng.uniform(0.3 if method == cv2.INTER_AREA else 0.5, 0.9)
    return cv2.resize(photo, None, fx=factor, fy=factor, interpolation=method)


def recompressed(photo, rng):
    return cv2.imdecode(
        cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 60))])[1], 1
    )


def turned(photo, rng):
    return np.rot90(photo, rng.integers(1, 4)) if rng.random() < 0.6 else photo[:, ::-1]


def cropped(photo, rng):
    shape = np.array(photo.shape[:2])
    height, width = size = (shape * rng.uniform(0.55, 0.95, 2)).astype(int)
    top, left = rng.integers(0, shape - size + 1)
    return photo[top : top + height, left : left + width]


def toned(photo, rng):
    if rng.random() < 0.4:
        return cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
    return (255 * (photo / 255) ** rng.uniform(0.5, 1.7, 3)).astype(np.uint8)


def captioned(photo, rng):
    canvas = cv2.copyMakeBorder(photo, len(photo) // 4, 0, 0, 0, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    return cv2.putText(canvas, _letters(rng, 18), (10, len(photo) // 6), 0, 1, (0, 0, 0), 2)


def camera_moved(photo, rng):
    """Both frames lose a margin, as two shots of one scene each show what the other does not."""
    height, width = photo.shape[:2]
    direction = np.exp(2j * np.pi * rng.random()) * rng.uniform(0.01, 0.05)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 0.7), 1)
    matrix[:, 2] += direction.real * width, direction.imag * height
    inner = np.s_[height // 12 : -height // 12, width // 12 : -width // 12]
    return photo[inner], cv2.warpAffine(photo, matrix, (width, height))[inner]


def subject_moved(photo, rng):
    """On a tripod: something near the middle moves by a third of its size."""
    height, width = photo.shape[:2]
    rows, columns = np.indices((height, width), np.float32)
    x, y, radius = (
        width * rng.uniform(0.4, 0.6),
        height * rng.uniform(0.4, 0.6),
        height * rng.uniform(0.1, 0.2),
    )
    push = np.exp(-((((columns - x) ** 2 + (rows - y) ** 2) / radius**2) ** 2)) * radius * 0.6
    return photo, cv2.remap(photo, (columns + push).astype(np.float32), rows, cv2.INTER_LINEAR)


def forms(photo, rng):
    """Two pages that differ in one number."""
    page = np.full((1400, 1000, 3), 255, np.uint8)
    page[40:240, 60:360] = cv2.resize(photo, (300, 200))
    for y in range(400, 1300, 34):
        cv2.putText(page, _letters(rng, 60), (60, y), 0, 0.7, (0, 0, 0), 2, cv2.LINE_AA)
    numbers = rng.choice(9000, 2, replace=False) + 1000
    return [
        cv2.putText(page.copy(), f"No. {n}", (700, 100), 0, 0.7, (0, 0, 0), 2, cv2.LINE_AA) for n in numbers
    ]


def plain(photo, rng):
    shade = rng.integers(0, 256, 3)
    return [(shade + rng.normal(0, 2, photo.shape)).clip(0, 255).astype(np.uint8) for _ in range(2)]


def _letters(rng, count):
    return "".join(rng.choice([*"abcdefghijklmnopqrstuvwxyz     "], count))


COPIES = {
    resized: "re-encoded or resized",
    recompressed: "re-encoded or resized",
    turned: "turned or mirrored",
    **dict.fromkeys([cropped, toned, captioned], "cropped or edited"),
}
OTHERS = [camera_moved, subject_moved, forms, plain]


def make(photos, folder, each, seed):
    rng = np.random.default_rng(seed)
    photos = iter(rng.permutation(photos))
    for change in [*COPIES, *OTHERS]:
        for number in range(each):
            path, stem = next(photos), folder / f"{change.__name__}-{number}"
            changed = change(cv2.imread(str(path)), rng)
            if change in COPIES:
                shutil.copy(path, f"{stem}-a.jpg")
            for letter, pixels in (
                {"b": changed}.items() if change in COPIES else zip("ab", changed, strict=True)
            ):
                cv2.imwrite(f"{stem}-{letter}.jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])


def report(folder, profile, each):
    with tempfile.TemporaryDirectory() as store, ImageIndex.open(store, profile=profile) as index:
        index.ingest(folder)
        groups = index.duplicates()
    relations, original_first, strangers = defaultdict(Counter), Counter(), 0
    for best, *members in groups:
        kind, number, letter = Path(best.path).stem.split("-")
        for member in members:
            if Path(member.path).stem.startswith(f"{kind}-{number}-"):
                relations[kind][member.relation] += 1
                original_first[kind] += letter == "a"
            else:
                strangers += 1
    print(f"{profile}: {strangers} pairs of unrelated pictures")
    for change in [*COPIES, *OTHERS]:
        found = relations[name := change.__name__]
        labels = (
            f", {found[COPIES[change]]} labelled rightly, {original_first[name]} led by the original"
            if change in COPIES
            else ""
        )
        print(f"  {name:14} {found.total():3} of {each} grouped{labels}")


def time_run(store):
    with ImageIndex.open(store, create=False) as index:
        started, cpu = time.perf_counter(), time.process_time()
        groups = index.duplicates(progress=True)
        print(f"{index.info().images:,} images, {len(groups):,} groups of {sum(map(len, groups)):,}")
        print(f"{time.perf_counter() - started:.1f} s, {time.process_time() - cpu:.1f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="?")
    parser.add_argument("--profile", action="append")
    parser.add_argument("--each", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time", metavar="STORE")
    options = parser.parse_args()
    if options.time:
        time_run(options.time)
    else:
        with tempfile.TemporaryDirectory() as folder:
            make(sorted(options.photos.rglob("*.jpg")), Path(folder), options.each, options.seed)
            for profile in options.profile or ["visual"]:
                report(folder, profile, options.each)
