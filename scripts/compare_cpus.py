"""How far the `semantic` profile's features differ between two CPUs.

    python scripts/compare_cpus.py save PHOTOS features.pickle       on one
    python scripts/compare_cpus.py compare PHOTOS features.pickle    on the other

`qemu-x86_64 -cpu EPYC-Milan` in front of `python` stands in for a CPU with AVX2 and no AVX-512.
"""

import argparse
import pickle
from pathlib import Path

import numpy as np

from roi_qdrant import extract
from roi_qdrant.images.discover import discover
from roi_qdrant.models import Array, Features, FeatureStack, Query
from roi_qdrant.profiles import resolve_profile
from roi_qdrant.profiles.semantic.queries import one_region
from roi_qdrant.search.scoring import score_stack

PROFILE = resolve_profile("semantic:device=cpu")


def scores(queries: list[Features], stored: list[Features]) -> Array:
    stack = FeatureStack.of(stored)
    return np.array([score_stack(PROFILE, Query(query), stack).scores for query in queries])


def compare(here: list[Features], there: list[Features]) -> None:
    same = np.eye(len(here), dtype=bool)
    print("| Query | Its own image's score falls by | Another image's score moves by |\n|---|---|---|")
    for name, queries in (("A picture", here), ("A region", [one_region(image, 0) for image in here])):
        moved = np.abs(scores(queries, there) - scores(queries, here))
        print(
            f"| {name} |",
            *(f"{some.mean():.3f} ({some.max():.3f}) |" for some in (moved[same], moved[~same])),
        )
    print("\nThe mean, and in brackets the most.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["save", "compare"])
    parser.add_argument("photos")
    parser.add_argument("file", type=Path)
    parser.add_argument("--count", type=int, default=20)
    args = parser.parse_args()
    paths = sorted(file.path for file in discover(args.photos).files)[: args.count]
    features = [extract(path, PROFILE) for path in paths]
    if args.action == "save":
        args.file.write_bytes(pickle.dumps(features))
    else:
        compare(features, pickle.loads(args.file.read_bytes()))


if __name__ == "__main__":
    main()
