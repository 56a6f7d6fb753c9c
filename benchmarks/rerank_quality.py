"""What `rerank` adds to a host that holds one global DINOv2 vector an image.

    python benchmarks/rerank_quality.py DATA/corel2500 DATA/objects

A set is a folder of class folders, or one that holds images/, boxes.csv and queries.csv. The host ranks by
the cosine of the class token of each picture, or query box, at 224 by 224 pixels. Its best 200 are re-ranked
with each profile's default share. The query's own image never counts, and mAP is over 100 hits.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from roi_qdrant import ImageIndex
from roi_qdrant.encoders.dinov2 import Dinov2Encoder
from roi_qdrant.evaluation.labelled import LabelledSet
from roi_qdrant.features.vectors import unit
from roi_qdrant.images.decode import decode
from roi_qdrant.models import Array, Box

HOST_SIDE, HOST_PATCHES = 224, 256
CANDIDATES, DEPTH, PAGE = 200, 100, 20
MAX_QUERIES = 1000

Results = list[tuple[str, float]]


def load(folder: Path) -> LabelledSet:
    boxed = folder / "images", folder / "boxes.csv", folder / "queries.csv"
    labelled = LabelledSet.load(*boxed) if boxed[1].exists() else LabelledSet.load(folder)
    return labelled.answerable().sample(MAX_QUERIES)


def host_vector(path: str, box: Box | None = None) -> Array:
    picture = decode(path)
    pixels = picture.crop(box) if box else picture.pixels
    square = cv2.resize(pixels, (HOST_SIDE, HOST_SIDE), interpolation=cv2.INTER_AREA)
    return unit(Dinov2Encoder().raw_tokens(square, HOST_PATCHES).summary)


def host_results(labelled: LabelledSet) -> list[Results]:
    known = {path: host_vector(path) for path in labelled.paths}
    vectors, results = np.array([*known.values()]), []
    for path, _, box in labelled.queries:
        cosines = vectors @ (known[path] if box is None and path in known else host_vector(path, box))
        results.append([(labelled.paths[n], float(cosines[n])) for n in np.argsort(-cosines)[:CANDIDATES]])
    return results


def figures(labelled: LabelledSet, rankings: list[list[str]]) -> Array:
    """Precision at 20 and mAP, as percentages."""
    members, rows = labelled.members(), []
    for query, ranking in zip(labelled.queries, rankings, strict=True):
        relevant = members[query.label].keys() - {query.path}
        right = np.array([path in relevant for path in ranking if path != query.path][:DEPTH])
        precisions = right.cumsum() / np.arange(1, len(right) + 1)
        rows.append((right[:PAGE].mean(), precisions[right].sum() / min(len(relevant), DEPTH)))
    return 100 * np.mean(rows, axis=0)


def reranked(index: ImageIndex, labelled: LabelledSet, host: list[Results], share: float | None) -> Array:
    ids, rankings = {image.path: image.id for image in index.images()}, []
    for (path, _, box), results in zip(labelled.queries, host, strict=True):
        candidates = [(ids[found], score) for found, score in results]
        hits = index.rerank(path, candidates, box, DEPTH + 1, share=share)
        rankings.append([str(hit.path) for hit in hits])
    return figures(labelled, rankings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--profiles", nargs="+", default=["visual", "semantic"])
    parser.add_argument("--shares", nargs="+", type=float, default=[None], help="in place of the default")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()

    print("| Set | Order | Share | P@20 | mAP |\n|---|---|---|---|---|")
    for folder in args.sets:
        labelled = load(folder)
        host = host_results(labelled)
        before = figures(labelled, [[path for path, _ in results] for results in host])
        print(f"| {folder.name} | the host's | 0 | {before[0]:.1f} | {before[1]:.1f} |", flush=True)
        for profile in args.profiles:
            with tempfile.TemporaryDirectory() as store, ImageIndex.open(store, profile=profile) as index:
                index.ingest(labelled.paths, workers=args.workers)
                for share in args.shares:
                    after = reranked(index, labelled, host, share)
                    cells = (f"{new:.1f} ({new - old:+.1f})" for new, old in zip(after, before, strict=True))
                    used = index.profile.rerank_share if share is None else share
                    print(f"| {folder.name} | `{profile}` | {used} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
