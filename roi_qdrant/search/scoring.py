"""The exact score of many images, in one pass: for one query, and for several examples together."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from roi_qdrant.errors import InputError
from roi_qdrant.features.best_match import best_match
from roi_qdrant.models import KINDS, Array, FeatureStack, Kind, Query
from roi_qdrant.profiles import Profile
from roi_qdrant.search.options import check_number

_REACH = 1.5  # a negative example that is this many times as far as a positive one has no effect
_FIRMNESS = 0.6
_LEAST_DISTANCE = 1e-6


@dataclass(frozen=True)
class Intent:
    """What to look for, and what to keep away from."""

    positive: tuple[Query, ...]
    negative: tuple[Query, ...] = ()


@dataclass(frozen=True)
class RegionFilter:
    """Which stored regions may match. All numbers are fractions of the stored image."""

    min_area: float = 0.0
    within: tuple[float, float, float, float] | None = None  # (x, y, width, height) that holds the centroid
    kinds: tuple[Kind, ...] | None = None

    def __post_init__(self) -> None:
        check_number("min_area", self.min_area)
        if self.within is not None:
            if len(self.within) != 4:
                raise InputError("within is four fractions of the image: x, y, width, height")
            for number in self.within:
                check_number("each number of within", number)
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


class Scored(NamedTuple):
    scores: Array  # (N,)
    similarities: Array  # (Q, M)


def score_stack(profile: Profile, query: Query, stack: FeatureStack, allowed: Array | None = None) -> Scored:
    """`allowed` is (M,): only these stored regions may match."""
    similarities = profile.similarities(query, stack)
    if allowed is not None:
        similarities = similarities * allowed
    scores = profile.image_scores(
        query, stack, best_match(similarities, stack.starts, query.features.weights)
    )
    return Scored(np.clip(scores, 0, 1), similarities)


def with_feedback(positive: Array, negative: Array) -> Array:
    """Both are (examples, images), in [0, 1]; there may be no negative example. Returns (images,).

    Only the ratio of an image's distances to both kinds counts against it. So a look-alike keeps its
    score when the negative example is of something else, and every profile's scale will do.
    """
    like = positive.mean(axis=0)
    if not len(negative):
        return like
    to_liked, to_unliked = (np.maximum(1 - one.max(axis=0), _LEAST_DISTANCE) for one in (positive, negative))
    doubt = np.maximum(_REACH * to_liked / to_unliked, 1) ** _FIRMNESS
    return like / (like + doubt * (1 - like))


def expands(profile: Profile, intent: Intent) -> bool:
    """A user's own further examples take the place of the profile's guess at them."""
    return type(profile).expand is not Profile.expand and len(intent.positive) == 1


class Likeness:
    """A stack, scored for an intent. `scores` is -1 for an image none of whose regions may match."""

    def __init__(
        self, profile: Profile, intent: Intent, stack: FeatureStack, regions: RegionFilter | None
    ) -> None:
        self._profile, self._intent, self._stack = profile, intent, stack
        self._allowed = regions.allowed(stack) if regions else None
        self.scored = [score_stack(profile, query, stack, self._allowed) for query in intent.positive]
        self.positive = np.array([scored.scores for scored in self.scored], np.float64)
        negative = np.array([score_stack(profile, query, stack).scores for query in intent.negative])
        self.scores = with_feedback(self.positive, negative).round(6)
        if self._allowed is not None:
            self.scores[~np.logical_or.reduceat(self._allowed, stack.starts[:-1])] = -1

    def expanded(self) -> Intent:
        """Negative examples have no say in it, so that one leaves alone whatever is not near it."""
        query, similarities = self._intent.positive[0], self.scored[0].similarities
        scores = np.where(self.scores < 0, -1, self.positive[0].round(6))
        better = self._profile.expand(query, self._stack, similarities, scores)
        return self._intent if better is None else replace(self._intent, positive=(better,))

    def boxes(self, images: Array) -> Array:
        """(len(images), 4): where each matched the example that it is most like. They come best first."""
        # A profile's refined box could lie outside the regions that the filter allows.
        locate = type(self._profile).locate if self._allowed is None else Profile.locate
        boxes, nearest = np.zeros((len(images), 4), int), self.positive[:, images].argmax(axis=0)
        for number, (query, scored) in enumerate(zip(self._intent.positive, self.scored, strict=True)):
            if (own := nearest == number).any():
                boxes[own] = locate(self._profile, query, self._stack, scored.similarities, images[own])
        return boxes
