"""Whether a thing cut out as a file is as good a query bare as it is padded with white and boxed.

    python benchmarks/cut_outs.py DATA/logos DATA/objects

A set is a folder that holds images/, boxes.csv and queries.csv. Each query's box is cut from its photo, which
then never counts. mAP is over 100 hits. A hit of the first 10 is located if it is right and so is its box.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import heading, row

from roi_qdrant import Hit, ImageIndex
from roi_qdrant.evaluation.labelled import LabelledSet
from roi_qdrant.evaluation.measures import is_located
from roi_qdrant.images.decode import decode
from roi_qdrant.models import Array, Box

DEPTH, PAGE = 100, 10
MARGIN = 0.25


def ways_to_ask(thing: Array) -> Iterator[tuple[str, Array, Box | None]]:
    height, width = thing.shape[:2]
    top, left = round(MARGIN * height), round(MARGIN * width)
    padded = np.pad(thing, [(top, top), (left, left), (0, 0)], constant_values=255)
    yield "Bare", thing, None
    yield "Padded", padded, None
    yield "Padded and boxed", padded, (left, top, width, height)


def figures(hits: list[Hit], truth: dict[str, list[Box]]) -> list[float]:
    right = np.array([hit.path in truth for hit in hits])
    precisions = right.cumsum() / np.arange(1, len(right) + 1)
    located = sum(is_located(np.array(hit.box), truth.get(str(hit.path), ())) for hit in hits[:PAGE])
    return [precisions[right].sum() / min(len(truth), DEPTH), right[:PAGE].sum() / PAGE, located / PAGE]


def measure(index: ImageIndex, labelled: LabelledSet) -> dict[str, list[list[float]]]:
    members, found = labelled.members(), {}
    for path, label, box in labelled.queries:
        truth = {other: boxes for other, boxes in members[label].items() if other != path}
        for way, pixels, asked in ways_to_ask(decode(path).crop(box)):
            hits = [hit for hit in index.search(pixels, box=asked, limit=DEPTH + 1) if hit.path != path]
            found.setdefault(way, []).append(figures(hits[:DEPTH], truth))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--profile", default="semantic")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()

    heading("Set", "The file is", "mAP", "P@10", "Located")
    for folder in args.sets:
        labelled = LabelledSet.load(folder / "images", folder / "boxes.csv", folder / "queries.csv")
        with tempfile.TemporaryDirectory() as store, ImageIndex.open(store, profile=args.profile) as index:
            index.ingest(labelled.paths, workers=args.workers)
            for way, rows in measure(index, labelled.answerable()).items():
                row(folder.name, way, *(f"{100 * mean:.1f}" for mean in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
