"""A search with `group_by`, against the same search without, where each product has 20 photos.

    python benchmarks/group_by.py IMAGES STORE PHOTOS...

IMAGES was made from PHOTOS by `make_images.py`. A product is 20 variants of one photo, and the photos are the
queries, so that a plain search's page is full of one or two products. STORE is kept for another run.
"""

import argparse
from pathlib import Path

import numpy as np
from measuring import heading, row, seconds

from roi_qdrant import ImageIndex, ImageRecord

PHOTOS_A_PRODUCT, QUERIES = 20, 100


def records(images, photos):
    for path in sorted(images.rglob("*.jpg")):
        variant, photo = divmod(int(path.stem), photos)
        yield ImageRecord(path, metadata={"product": f"{photo}-{variant // PHOTOS_A_PRODUCT}"})


def report(index, queries, **options):
    """Each goes first half the time, since the second finds its candidates in memory."""
    ways, times = [{}, {"group_by": "product"}], [[], []]
    for number, query in enumerate(queries):
        for way in (number % 2, 1 - number % 2):
            times[way].append(1000 * seconds(index.search, query, **ways[way], **options))
    plain, grouped = np.mean([np.median([own[::2], own[1::2]], axis=1) for own in times], axis=1)
    row(options, f"{plain:.1f}", f"{grouped:.1f}", f"{grouped / plain:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("store", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--profile")
    options = parser.parse_args()
    photos = sorted(path for folder in options.photos for path in folder.rglob("*.jpg"))
    with ImageIndex.open(options.store, profile=options.profile) as index:
        index.ingest(records(options.images, len(photos)))
        heading(f"Among {index.info().images:,}", "Plain, ms", "Grouped, ms", "Ratio")
        step = max(1, len(photos) // QUERIES // 2)
        for first, verify in enumerate(["off", "auto"]):
            report(index, photos[first * step :: 2 * step][:QUERIES], verify=verify)
