"""A part of your own: it finds pictures that use exactly the same flat colours, as versions of one logo do.

python examples/custom_part.py FOLDER QUERY
"""

import sys
import tempfile

import numpy as np

from roi_qdrant import ImageIndex
from roi_qdrant.profiles import Lookup, Part, Verdict


class Palette(Part):
    name = "palette"
    blob_names = ("colors",)
    unjudged_share = 0.5  # so that every image with a verdict comes first

    least_share: float = 0.02

    @property
    def side(self):
        return 64

    def make_blobs(self, picture):
        colors, counts = np.unique(picture.pixels.reshape(-1, 3) @ [65536, 256, 1], return_counts=True)
        return {"colors": colors[counts >= self.least_share * counts.sum()].astype("<u4").tobytes()}

    def vector_spaces(self):
        return {"colors": None}

    def make_vectors(self, blobs):
        colors = np.frombuffer(blobs["colors"], "<u4")
        return {"colors": (colors, np.ones(len(colors)))}

    def lookups(self, example):
        return [Lookup("colors", self.make_vectors(example)["colors"], limit=20)]

    def judge(self, example, finalists):
        found = finalists.blobs(np.flatnonzero(finalists.looked_up).tolist())
        same = [image for image, blobs in found.items() if blobs == example]
        return {image: Verdict(0.5 + finalists.scores[image] / 2, verified=True) for image in same}


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as store,
        ImageIndex.open(store, profile=["visual", Palette()]) as index,
    ):
        index.ingest(sys.argv[1])
        for hit in index.search(sys.argv[2], limit=5):
            print(hit.verified, hit.path, dict(hit.terms))
