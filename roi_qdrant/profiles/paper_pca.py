"""Paper B's PCA, as a fixed projection for each half of the vector. scripts/fit_paper.py makes it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from roi_qdrant.models import Array

HALVES = ("means", "deviations")


class Projection(NamedTuple):
    centre: Array  # (D,)
    axes: Array  # (K, D) unit rows, most variance first

    def reduce(self, half: Array, length: int | None = None) -> Array:
        return self.axes[:length] @ (half - self.centre)


def projection_file(map_count: int) -> Path:
    return Path(__file__).parent / "data" / f"paper_{map_count}.npz"


@cache
def projections(map_count: int) -> list[Projection]:
    """One for each of HALVES, for the vector of 34 or of 38 maps."""
    with np.load(projection_file(map_count)) as arrays:
        # Axes are stored as bytes. Their length is known to be 1, so no scale is stored.
        stored = [(arrays[f"{half}_centre"], arrays[f"{half}_axes"].astype(np.float32)) for half in HALVES]
    return [Projection(centre, axes / np.linalg.norm(axes, axis=1, keepdims=True)) for centre, axes in stored]
