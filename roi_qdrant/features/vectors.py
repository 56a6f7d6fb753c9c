"""Fixed projections of vectors, their lengths, and diffusion among them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from roi_qdrant.models import Array


class Projection(NamedTuple):
    mean: Array  # (D,)
    axes: Array  # (D, K), most variance first

    def project(self, vectors: Array, length: int | None = None) -> Array:
        """(..., D) vectors on the first `length` axes, or on all."""
        return (vectors - self.mean) @ self.axes[:, :length]


def load_arrays(path: Path) -> dict[str, Array]:
    """The arrays of an .npz file, as float32 however they are stored."""
    with np.load(path) as file:
        return {name: file[name].astype(np.float32) for name in file.files}


def unit(vectors: Array) -> Array:
    """Each vector along the last axis at length 1. A zero vector stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)


def spread(seeds: Array, links: Array, decay: float, steps: int, leak: float) -> tuple[Array, Array]:
    """The heat that reaches each point from `seeds` along (N, N) `links`, and each point's degree ** -½."""
    scales = (links.sum(axis=1) + leak) ** -0.5
    links = links * (decay * scales * scales[:, None])
    heat = seeds
    for _ in range(steps):
        heat = seeds + links @ heat
    return heat, scales
