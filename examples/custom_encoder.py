"""Give the `semantic` profile an encoder of your own.

    python examples/custom_encoder.py PHOTOS QUERY.jpg

This one needs no download: a patch's token is a histogram of its edges' directions. To use a network,
return its patch tokens, its pooled vector and its attention from `encode` instead.
"""

import tempfile
from typing import Any

import cv2
import numpy as np
from their_stack import arguments

from roi_qdrant import ImageIndex
from roi_qdrant.encoders import Encoder, Tokens, patch_grid
from roi_qdrant.profiles.semantic import SemanticProfile

DIRECTIONS = 12


class EdgeEncoder:
    patch_side = 16
    patch_width = DIRECTIONS
    summary_width = DIRECTIONS

    def prepare(self) -> dict[str, Any]:
        return {"encoder": "edges", "revision": 1}

    def encode(self, pixels: np.ndarray, patches: int) -> Tokens:
        rows, columns = patch_grid(pixels, patches)
        size = columns * self.patch_side, rows * self.patch_side
        gray = cv2.cvtColor(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
        strength, angle = cv2.cartToPolar(
            cv2.Sobel(gray, cv2.CV_32F, 1, 0), cv2.Sobel(gray, cv2.CV_32F, 0, 1)
        )
        direction = np.rint(angle / np.pi * DIRECTIONS) % DIRECTIONS
        votes = strength[..., None] * (direction[..., None] == np.arange(DIRECTIONS))
        edges = votes.reshape(rows, self.patch_side, columns, self.patch_side, -1).mean(axis=(1, 3))
        # Tokens are compared by cosine, and histograms that are not centred all look alike.
        tokens = np.sqrt(edges) - np.sqrt(edges).mean(axis=2, keepdims=True)
        return Tokens(patches=tokens, summary=tokens.mean(axis=(0, 1)), attention=edges.sum(axis=2))


class EdgeProfile(SemanticProfile):
    name = "edges"

    @property
    def encoder(self) -> Encoder:
        return EdgeEncoder()


if __name__ == "__main__":
    photos, query = arguments()
    with tempfile.TemporaryDirectory() as store, ImageIndex.open(store, profile=EdgeProfile()) as index:
        index.ingest(photos)
        for hit in index.search(query, limit=5):
            print(f"{hit.score:.3f}", hit.path, hit.box)
