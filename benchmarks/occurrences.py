"""How many of the true boxes in the right top-ten hits `hit.boxes` covers, against `hit.box` alone.

    python benchmarks/occurrences.py SET --profile semantic+keypoints
    python benchmarks/occurrences.py SET --profile words --words "{} logo"

SET holds `images/`, `boxes.csv` and `queries.csv`. A true box is covered at an IoU of 0.5, by one box only.
"""

import argparse
import csv
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from roi_qdrant import ImageIndex, Words


def iou(box, other):
    width, height = (
        min(box[n] + box[n + 2], other[n] + other[n + 2]) - max(box[n], other[n]) for n in (0, 1)
    )
    shared = max(width, 0) * max(height, 0)
    return shared / (box[2] * box[3] + other[2] * other[3] - shared)


def covered(boxes, truth):
    left = [*truth]
    for box in boxes:
        if left and iou(box, best := max(left, key=lambda one: iou(box, one))) >= 0.5:
            left.remove(best)
    return len(truth) - len(left)


def table(path):
    with path.open(newline="") as file:
        rows = [*csv.DictReader(file)]
    return [
        (row["file"], row["label"], tuple(int(row[n]) for n in ("x", "y", "width", "height"))) for row in rows
    ]


def measure(index, folder, words=None):
    truth, counts = defaultdict(list), Counter()
    for file, label, box in table(folder / "boxes.csv"):
        # Some sets list one thing several times.
        if all(iou(box, other) < 0.7 for other in truth[label, file]):
            truth[label, file].append(box)
    labels = sorted({label for label, _ in truth})
    for file, label, box in [(None, one, None) for one in labels] if words else table(folder / "queries.csv"):
        hits = index.search(Words(words.format(label)) if words else folder / "images" / file, box, 11)
        for hit in [hit for hit in hits if Path(hit.path).name != file][:10]:
            if boxes := truth.get((label, Path(hit.path).name)):
                counts.update(hits=1, true=len(boxes), given=len(hit.boxes))
                counts.update(first=covered([hit.box], boxes), all=covered(hit.boxes, boxes))
    hits, true, given, first, every = (counts[name] for name in ("hits", "true", "given", "first", "all"))
    print(f"{hits} right hits hold {true} true boxes")
    print(f"hit.box covers {first / true:.1%} of them, and is right in {first / hits:.1%}")
    print(
        f"hit.boxes covers {every / true:.1%}, {every / first:.2f} times that; {every / given:.1%} are right"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--profile", default="semantic+keypoints")
    parser.add_argument("--words", metavar="TEMPLATE", help="ask by each label, put in place of {}")
    parser.add_argument("--store", help="keep the index here, for another run")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ImageIndex.open(options.store or scratch, profile=options.profile) as index,
    ):
        index.ingest(options.set / "images")
        measure(index, options.set, options.words)
