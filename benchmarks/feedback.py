"""What relevance feedback gains, and what one negative example costs.

python benchmarks/feedback.py CLASS_FOLDERS [--profile visual]

The gain is P@20 among unseen images, before and after the first ten hits are marked. The cost is how many of
the nine other best hits stay in the first 24, when the negative is of another class or is one of the ten.
"""

import argparse
import tempfile
from pathlib import Path
from random import Random

import numpy as np
from measuring import heading, row

from roi_qdrant import ImageIndex, Stored

MARKED, QUERIES, PAGE = 10, 200, 24


def precisions(index: ImageIndex, query: int, classes: dict[int, Path]) -> list[float]:
    seen = [hit.id for hit in index.search(Stored(query), limit=MARKED + 1)]
    right = [Stored(one) for one in seen if classes[one] == classes[query]]
    wrong = [Stored(one) for one in seen if classes[one] != classes[query]]
    figures = []
    for like, unlike in (([Stored(query)], []), (right, []), (right, wrong)):
        unseen = [
            hit.id for hit in index.search(like, negative=unlike, limit=len(seen) + 20) if hit.id not in seen
        ]
        figures.append(100 * np.mean([classes[one] == classes[query] for one in unseen[:20]]))
    return figures


def staying(index: ImageIndex, query: int, classes: dict[int, Path], random: Random) -> list[int]:
    best = [hit.id for hit in index.search(Stored(query), limit=MARKED + 1) if hit.id != query][:MARKED]
    unrelated = [one for one in classes if classes[one] != classes[query] and one not in best]
    counts = []
    for negative in (random.choice(unrelated), random.choice(best)):
        others = [one for one in best if one != negative][: MARKED - 1]
        page = index.search(Stored(query), negative=Stored(negative), limit=PAGE)
        counts.append(sum(hit.id in others for hit in page))
    return counts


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
        queries, random = [*classes][:: max(len(classes) // QUERIES, 1)], Random(0)
        gains = [precisions(index, query, classes) for query in queries]
        kept = [staying(index, query, classes, random) for query in queries]
    heading("The query alone", "With the right hits", "And against the wrong ones")
    row(*(f"{figure:.1f}" for figure in np.mean(gains, axis=0)))
    heading("Of nine, stay with an unrelated negative", "With one of the ten as the negative")
    row(*(f"{figure:.1f}" for figure in np.mean(kept, axis=0)))
