"""The settings of one search, checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import InputError
from roi_qdrant.ids import Key
from roi_qdrant.models import KINDS, Array, FeatureStack, Kind

MAX_LIMIT = 10_000
MAX_TEXT = 10_000


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= MAX_LIMIT:
        raise InputError(f"{name} must be a whole number from 1 to {MAX_LIMIT:,}, not {value!r}")


def check_fraction(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")


@dataclass(frozen=True)
class RegionFilter:
    """Which stored regions may match. All numbers are fractions of the stored image."""

    min_area: float = 0.0
    within: tuple[float, float, float, float] | None = None  # (x, y, width, height) that holds the centroid
    kinds: tuple[Kind, ...] | None = None

    def __post_init__(self) -> None:
        check_fraction("min_area", self.min_area)
        if self.within is not None:
            if len(self.within) != 4:
                raise InputError("within is four fractions of the image: x, y, width, height")
            for number in self.within:
                check_fraction("each number of within", number)
        if self.kinds is not None and not (self.kinds and set(self.kinds) <= set(KINDS)):
            raise InputError(f"kinds is a list of some of {', '.join(KINDS)}, not {self.kinds!r}")

    def allowed(self, stack: FeatureStack) -> Array:
        """(M,) True for each region that passes."""
        passes = (stack.boxes[:, 2:] / stack.sizes[stack.owners]).prod(axis=1) >= self.min_area
        if self.within is not None:
            corner, extent = np.reshape(self.within, (2, 2))
            passes &= ((stack.centroids >= corner) & (stack.centroids <= corner + extent)).all(axis=1)
        if self.kinds is not None:
            passes &= np.isin(stack.kinds, [KINDS.index(kind) for kind in self.kinds])
        return passes


@dataclass(frozen=True)
class SearchOptions:
    limit: int = 10
    filter: Json | None = None  # already scoped to the metadata
    regions: RegionFilter | None = None
    text: str | None = None
    text_share: float = 0.5
    min_score: float = 0.0
    fold_copies: bool = False
    candidates: int | None = None
    exact: bool = False
    among: Sequence[Key] | None = None  # the only images to look at

    def __post_init__(self) -> None:
        check_count("limit", self.limit)
        if self.candidates is not None:
            check_count("candidates", self.candidates)
        check_fraction("min_score", self.min_score)
        check_fraction("text_share", self.text_share)
        if self.text is not None and not (isinstance(self.text, str) and len(self.text) <= MAX_TEXT):
            raise InputError(f"the text of a query is a string of up to {MAX_TEXT:,} characters")
        if not isinstance(self.regions, RegionFilter | None):
            raise InputError(
                f"regions are given like RegionFilter(min_area=0.1), not as {self.regions!r:.60}"
            )
