"""What the layers pass to one another: pictures, features and queries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from roi_qdrant.errors import InputError

Array = NDArray[Any]
Box = tuple[int, int, int, int]
"""(x, y, width, height) in pixels of the upright, full-size image."""

Outline = tuple[tuple[float, float], ...]
"""Where the query's top left, top right, bottom right and bottom left corners fall in a hit."""
PointPair = tuple[tuple[float, float], tuple[float, float]]
"""(x, y) in the query, and the same point in a hit."""

ImageId = int | str
FIRST = ""
"""Stands for a profile's first part, whatever its name."""

Kind = Literal["roi", "tile", "whole", "part", "box"]
"""A detected region; a fixed tile; the whole image; a background segment; a box that the user gave."""
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class Picture:
    """A decoded, upright sRGB image. `pixels` may be smaller than the file's own `size`."""

    pixels: Array  # (height, width, 3) uint8, RGB, C-contiguous
    size: tuple[int, int]  # (width, height) at full size

    def crop(self, box: Box) -> Array:
        """The pixels under a full-size box: at least one."""
        rows, columns = self.pixels.shape[:2]
        x, y, width, height = box
        left, top = x * columns // self.size[0], y * rows // self.size[1]
        right, bottom = -(-(x + width) * columns // self.size[0]), -(-(y + height) * rows // self.size[1])
        return self.pixels[top:bottom, left:right]


@dataclass(frozen=True, eq=False)
class Region:
    kind: Kind
    box: Box
    weight: float
    centroid: tuple[float, float]
    color: tuple[float, ...]
    texture: tuple[float, ...]
    vector: Array


@dataclass(frozen=True, eq=False)
class Features:
    """One image's global vector and its R regions, column by column."""

    size: tuple[int, int]
    vector: Array  # (G,) float32
    kinds: tuple[Kind, ...]
    boxes: Array  # (R, 4) integers, inside the image
    weights: Array  # (R,) float32, summing to 1
    centroids: Array  # (R, 2) float32, over the image's width and height
    colors: Array  # (R, 6) mean and deviation of H, S, V in [0, 1]; for people, not for scoring
    textures: Array  # (R, T) a few numbers in [0, 1]; for people, not for scoring
    vectors: Array  # (R, D) float32
    sketch: Array = field(default_factory=lambda: np.empty(0, np.uint8))  # (S,) a profile's own bytes

    @cached_property
    def regions(self) -> list[Region]:
        columns = (self.boxes, self.weights, self.centroids, self.colors, self.textures)
        rows = zip(self.kinds, *(column.tolist() for column in columns), self.vectors, strict=True)
        return [
            Region(kind, tuple(box), weight, tuple(centroid), tuple(color), tuple(texture), vector)
            for kind, box, weight, centroid, color, texture, vector in rows
        ]


@dataclass(frozen=True, eq=False)
class FeatureStack:
    """N images' features end to end, for scoring in one pass. Image n owns rows starts[n]:starts[n + 1]."""

    sizes: Array  # (N, 2)
    global_vectors: Array  # (N, G) float32
    sketches: Array  # (N, S) uint8
    starts: Array  # (N + 1,)
    kinds: Array  # (M,) positions in KINDS
    boxes: Array  # (M, 4)
    weights: Array  # (M,)
    centroids: Array  # (M, 2)
    vectors: Array  # (M, D) float32

    @classmethod
    def of(cls, images: Sequence[Features]) -> FeatureStack:
        return cls(
            sizes=np.array([image.size for image in images]),
            global_vectors=np.stack([image.vector for image in images]),
            sketches=np.stack([image.sketch for image in images]),
            starts=np.cumsum([0, *(len(image.kinds) for image in images)]),
            kinds=np.array([KINDS.index(kind) for image in images for kind in image.kinds]),
            boxes=np.concatenate([image.boxes for image in images]),
            weights=np.concatenate([image.weights for image in images]),
            centroids=np.concatenate([image.centroids for image in images]),
            vectors=np.concatenate([image.vectors for image in images]),
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def __add__(self, more: FeatureStack) -> FeatureStack:
        more = replace(more, starts=more.starts[1:] + self.starts[-1])
        return FeatureStack(
            *(np.concatenate([vars(self)[one.name], vars(more)[one.name]]) for one in fields(self))
        )

    def take(self, images: Sequence[int]) -> FeatureStack:
        chosen = np.array(images, int)
        counts = self.starts[chosen + 1] - self.starts[chosen]
        starts = np.concatenate([[0], counts.cumsum()])
        rows = np.arange(starts[-1]) + (self.starts[chosen] - starts[:-1]).repeat(counts)
        by_region = self.kinds, self.boxes, self.weights, self.centroids, self.vectors
        by_image = self.sizes[chosen], self.global_vectors[chosen], self.sketches[chosen]
        return FeatureStack(*by_image, starts, *(column[rows] for column in by_region))

    def rows(self, image: int) -> slice:
        return slice(self.starts[image], self.starts[image + 1])

    def padded_rows(self, images: Array) -> Array:
        """(len(images), R): each one's rows, with its last repeated where it has fewer than the others."""
        first, last = self.starts[images, None], self.starts[images + 1, None] - 1
        return np.minimum(first + np.arange((last - first).max() + 1), last)

    @cached_property
    def owners(self) -> Array:
        """(M,) the image that each region row belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def features(self, image: int) -> Features:
        """One image again, as a query. Readable colour and texture are not kept in a stack."""
        rows = self.rows(image)
        blank = np.empty((rows.stop - rows.start, 0), np.float32)
        return Features(
            size=tuple(self.sizes[image].tolist()),
            vector=self.global_vectors[image],
            kinds=tuple(KINDS[kind] for kind in self.kinds[rows]),
            boxes=self.boxes[rows],
            weights=self.weights[rows],
            centroids=self.centroids[rows],
            colors=blank,
            textures=blank,
            vectors=self.vectors[rows],
            sketch=self.sketches[image],
        )


@dataclass(frozen=True)
class Weights:
    """How much each aspect counts in one query. Only ratios matter; None keeps the profile's own."""

    color: float | None = None
    texture: float | None = None
    position: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) < float("inf")):
                raise InputError(f"the {name} weight must be a number of 0 or more, not {value!r}")

    def shares(self, color: float, texture: float, position: float) -> tuple[float, float, float]:
        """The three weights over their sum, with the given defaults for those left unset."""
        color = color if self.color is None else self.color
        texture = texture if self.texture is None else self.texture
        position = position if self.position is None else self.position
        total = color + texture + position
        if not 0 < total < float("inf"):
            raise InputError("at least one of the color, texture and position weights must be above 0")
        return color / total, texture / total, position / total


@dataclass(frozen=True, eq=False)
class Query:
    """An example image, described and ready to be scored. `box` is None for a whole-image query."""

    features: Features
    box: Box | None = None
    weights: Weights = Weights()
    examples: Mapping[str, Any] = field(default_factory=dict, kw_only=True)  # as each staged part sees it
    part: str = field(default=FIRST, kw_only=True)  # the one that scores it
