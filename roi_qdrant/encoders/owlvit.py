"""OWL-ViT, which proposes a box for every patch, and says how well a short English phrase names it."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from roi_qdrant.encoders import runtime
from roi_qdrant.encoders.base import patch_grid
from roi_qdrant.encoders.byte_pairs import BytePairs
from roi_qdrant.encoders.model import CONFIG, WEIGHTS, Model
from roi_qdrant.encoders.runtime import Device
from roi_qdrant.features.vectors import unit
from roi_qdrant.models import Array

DEFAULT_MODEL = "google/owlvit-base-patch32"
WIDTH, PATCH_SIDE, TEXT_LENGTH = 512, 32, 16


class Proposals(NamedTuple):
    corners: Array  # (P, 4) left, top, right, bottom in [0, 1]
    classes: Array  # (P, D + 1): the logit of a unit vector of OWL-ViT's text is classes @ [*vector, 1]


@dataclass(frozen=True)
class OwlVit:
    model: str = DEFAULT_MODEL
    device: Device = "auto"

    @property
    def files(self) -> Model:
        return Model("owlvit", self.model, (WEIGHTS, CONFIG, "merges.txt"), "words:detector")

    def propose(self, pixels: Array, patches: int) -> Proposals:
        grid = patch_grid(pixels, patches)
        pixels = runtime.as_patches(pixels, grid, PATCH_SIDE)
        return proposals(grid, *runtime.run(self.files, "image.onnx", self.device, pixels=pixels))

    def token_ids(self, text: str) -> list[int]:
        return runtime.load_file(self.files, "merges.txt", self.device, _tokenizer).encode(text)

    def read(self, text: str) -> Array:
        """A unit vector for as much of the text's start as the model reads."""
        *ids, end = self.token_ids(text)
        embeddings = runtime.embeddings(self.files, self.device, [*ids[: TEXT_LENGTH - 1], end])
        return unit(runtime.run(self.files, "text.onnx", self.device, embeddings=embeddings)[0][0])


def _tokenizer(path: Path) -> BytePairs:
    return BytePairs(path.read_text("utf-8"))


def proposals(grid: tuple[int, int], offsets: Array, classes: Array) -> Proposals:
    """From the outputs of the graph."""
    places = (np.indices(grid)[::-1].reshape(2, -1).T + 1) / grid[::-1]
    priors = np.hstack([places, np.ones_like(places) / grid[::-1]])
    logits = offsets + np.log(priors + 1e-4) - np.log1p(1e-4 - priors)
    centres, sides = np.split(1 / (1 + np.exp(-logits)), 2, axis=1)
    scales = np.exp(np.minimum(classes[:, -1:], 0)) + np.maximum(classes[:, -1:], 0)
    return Proposals(
        np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1),
        np.hstack([unit(classes[:, :-2]), classes[:, -2:-1]]) * scales,
    )
