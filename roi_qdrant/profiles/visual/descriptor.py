"""The `visual` profile's vectors: roots of histograms, under fixed projections.

A region's vector has to survive a change of scale and a loose box, so it reads coarse texture and the layout
of edges. The global vector compares whole pictures at one scale, so it also reads the finest grain.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from roi_qdrant.features.vectors import Projection, load_arrays
from roi_qdrant.models import Array
from roi_qdrant.profiles.visual.histograms import Histograms

PROJECTION_FILE = Path(__file__).with_name("projections.npz")

Level = Literal["global", "region"]


class Aspect(NamedTuple):
    """The colour part or the texture part of a vector."""

    name: str
    histograms: tuple[str, ...]
    root: Callable[[Array], Array]  # keeps a plain area from ruling
    width: int

    def roots(self, found: Histograms) -> Array:
        return self.root(np.concatenate([found[name] for name in self.histograms], axis=1))


Projections = Mapping[str, Projection]
"""By the aspect's name."""

_COLORS = ("hsv", "contrast", "red patterns")
_EDGES = ("edges across", "edges down")
ASPECTS: dict[Level, tuple[Aspect, Aspect]] = {
    "global": (
        Aspect("global_color", (*_COLORS, "tones"), lambda shares: np.cbrt(np.sqrt(shares)), 128),
        Aspect("global_texture", (*_EDGES, "dark patterns", "light patterns", "bands"), np.sqrt, 128),
    ),
    "region": (
        Aspect("region_color", _COLORS, np.cbrt, 40),
        Aspect("region_texture", (*_EDGES, "edge layout"), np.sqrt, 40),
    ),
}


def size_of(level: Level) -> int:
    return sum(aspect.width for aspect in ASPECTS[level])


def describe(
    level: Level, found: Histograms, projections: Projections, pooling: Array | None = None
) -> Array:
    """A unit vector for each box, or one for them all, given each one's share: colour, then texture."""
    parts = []
    for aspect in ASPECTS[level]:
        roots = aspect.roots(found)
        parts.append(projections[aspect.name].project(roots if pooling is None else pooling @ roots))
    return balance(level, np.hstack(parts))


def balance(level: Level, vectors: Array) -> Array:
    """Scale each vector's colour part and texture part to a length of √½."""
    lengths = np.sqrt(2 * np.add.reduceat(vectors * vectors, [0, ASPECTS[level][0].width], axis=-1))
    return scale_aspects(level, vectors, 1 / np.maximum(lengths, 1e-12))


def scale_aspects(level: Level, vectors: Array, factors: Array) -> Array:
    """`factors` is (..., 2): for colour, and for texture."""
    return vectors * np.repeat(factors, [aspect.width for aspect in ASPECTS[level]], axis=-1)


@cache
def shipped_projections() -> Projections:
    arrays, names = (
        load_arrays(PROJECTION_FILE),
        [aspect.name for pair in ASPECTS.values() for aspect in pair],
    )
    return {name: Projection(arrays[f"{name}_mean"], arrays[f"{name}_axes"]) for name in names}
