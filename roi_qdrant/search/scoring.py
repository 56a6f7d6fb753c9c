"""The exact score of many images, in one pass: for one query, and for several examples together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from roi_qdrant.errors import InputError
from roi_qdrant.features.best_match import best_match
from roi_qdrant.models import FIRST, KINDS, Array, Box, FeatureStack, Kind, Query
from roi_qdrant.profiles import Profile
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.search.options import check_number

_REACH = 1.5  # a negative example that is this many times as far as a positive one has no effect
_FIRMNESS = 0.6
_LEAST_DISTANCE = 1e-6


@dataclass(frozen=True)
class Intent:
    """What to look for, and what to keep away from."""

    positive: tuple[Query, ...]
    negative: tuple[Query, ...] = ()

    @property
    def parts(self) -> list[str]:
        """Those that score its examples."""
        return sorted({query.part for query in self.positive + self.negative}) or [FIRST]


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


def expands(parts: Parts, intent: Intent) -> bool:
    """A user's own further examples take the place of the profile's guess at them."""
    profiles = [parts.scorers[query.part].profile for query in intent.positive]
    return len(profiles) == 1 and type(profiles[0]).expand is not Profile.expand


Stacks = Mapping[str, FeatureStack]
"""The same images, as each of an intent's parts describes them."""


class Likeness:
    """Images, scored for an intent. `scores` is -1 for one none of whose regions may match."""

    def __init__(self, parts: Parts, intent: Intent, stacks: Stacks, regions: RegionFilter | None) -> None:
        self.intent, self.stacks, self._parts, self._filtered = intent, stacks, parts, bool(regions)
        allowed = {query.part: regions.allowed(stacks[query.part]) for query in intent.positive if regions}
        self.scored = [self._score(query, allowed.get(query.part)) for query in intent.positive]
        self.positive = np.array([scored.scores for scored in self.scored], np.float64)
        negative = np.array([self._score(query, None).scores for query in intent.negative])
        self.scores = with_feedback(self.positive, negative).round(6)
        for part, passing in allowed.items():
            self.scores[~np.logical_or.reduceat(passing, stacks[part].starts[:-1])] = -1

    def profile(self, query: Query) -> Profile:
        return self._parts.scorers[query.part].profile

    def _score(self, query: Query, allowed: Array | None) -> Scored:
        return score_stack(self.profile(query), query, self.stacks[query.part], allowed)

    def expanded(self) -> Intent:
        """Negative examples have no say in it, so that one leaves alone whatever is not near it."""
        query, similarities = self.intent.positive[0], self.scored[0].similarities
        scores = np.where(self.scores < 0, -1, self.positive[0].round(6))
        better = self.profile(query).expand(query, self.stacks[query.part], similarities, scores)
        if better is None:
            return self.intent
        return replace(self.intent, positive=(replace(better, part=query.part),))

    def boxes(self, images: Array) -> list[Box]:
        """Where each matched the example that it is most like. They come best first."""
        return [tuple(box.tolist()) for box in self._by_nearest("locate", images)]

    def further_boxes(self, images: Array) -> list[list[Box]]:
        return self._by_nearest("further_boxes", images)

    def _by_nearest(self, method: str, images: Array) -> list[Any]:
        answers: dict[int, Any] = {}
        nearest = self.positive[:, images].argmax(axis=0)
        for number, (query, scored) in enumerate(zip(self.intent.positive, self.scored, strict=True)):
            if len(own := np.flatnonzero(nearest == number)):
                profile, stack = self.profile(query), self.stacks[query.part]
                # A profile's own boxes could lie outside the regions that a filter allows.
                place: Callable[..., Any] = getattr(Profile if self._filtered else type(profile), method)
                found = place(profile, query, stack, scored.similarities, images[own])
                answers.update(zip(own.tolist(), found, strict=True))
        return [answers[place] for place in range(len(images))]
