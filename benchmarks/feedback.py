"""What relevance feedback gains: P@20 among unseen images, before and after the first ten hits are marked.

python benchmarks/feedback.py CLASS_FOLDERS [--profile visual]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measuring import heading, row

from roi_qdrant import ImageIndex, Stored

MARKED, QUERIES = 10, 200


def precisions(index: ImageIndex, query: int, classes: dict[int, Path]) -> list[float]:
    seen = [hit.id for hit in index.search(Stored(query), limit=MARKED + 1)]
    right = [Stored(one) for one in seen if classes[one] == classes[query]]
    wrong = [Stored(one) for one in seen if classes[one] != classes[query]]
    figures = []
    for like, unlike in (([Stored(query)], []), (right, []), (right, wrong)):
        unseen = [
            hit.id for hit in index.search(like, negative=unlike, limit=len(seen) + 20) if hit.id not in seen
        ]
        figures.append(np.mean([classes[one] == classes[query] for one in unseen[:20]]))
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--profile", default="visual")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as store, ImageIndex.open(store, profile=options.profile) as index:
        index.ingest(options.folder)
        classes = {
            image.id: Path(image.path).parent for image in sorted(index.images(), key=lambda one: one.path)
        }
        figures = [precisions(index, query, classes) for query in [*classes][:: len(classes) // QUERIES]]
    heading("The query alone", "With the right hits", "And against the wrong ones")
    row(*(f"{100 * figure:.1f}" for figure in np.mean(figures, axis=0)))
