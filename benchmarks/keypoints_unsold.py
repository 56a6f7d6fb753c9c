"""How often a shop would say "we sell this" of a product that it does not sell.

    python benchmarks/keypoints_unsold.py PRODUCTS

PRODUCTS holds `catalogue/NAME.jpg` and `shop/NAME/*.jpg`. Each photo is asked twice: with its product in the
catalogue, and with that one filtered out, so that only its siblings in the same packaging are left.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measuring import heading, row

from roi_qdrant import ImageIndex, ImageRecord

THRESHOLDS = (0.5, 0.6, 0.7)


def answers(index, photo):
    """The scores of the first verified hit: if it is right, if it is wrong, and with the product unsold."""
    name = photo.parent.name
    sold, unsold = (index.search(photo, limit=1, verify="only", where=one) for one in (None, f"name!={name}"))
    right = [hit for hit in sold if hit.metadata["name"] == name]
    return [hits[0].score if hits else 0 for hits in (right, [] if right else sold, unsold)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("products", type=Path)
    parser.add_argument("--profile", default="visual+keypoints")
    options = parser.parse_args()
    catalogue = sorted((options.products / "catalogue").glob("*.jpg"))
    with tempfile.TemporaryDirectory() as store, ImageIndex.open(store, profile=options.profile) as index:
        index.ingest(ImageRecord(path, metadata={"name": path.stem}) for path in catalogue)
        scores = np.array([answers(index, one) for one in sorted(options.products.glob("shop/*/*.jpg"))])
    heading("min_score", "Sold, and named", "Sold, and misnamed", "Unsold, and verified")
    for least in THRESHOLDS:
        row(least, *(f"{share:.1%}" for share in (scores >= least).mean(axis=0)))
