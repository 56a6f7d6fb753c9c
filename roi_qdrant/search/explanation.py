"""Why each hit of a page has its score. It is worked out when first read, since most callers never look."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from roi_qdrant.features.best_match import best_match
from roi_qdrant.models import Array, FeatureStack
from roi_qdrant.profiles import Profile
from roi_qdrant.search.hits import Match
from roi_qdrant.search.scoring import Intent, Likeness, RegionFilter


class Explanation:
    """The page is scored once more, for the examples as they were given, before any expansion."""

    def __init__(
        self,
        profile: Profile,
        intent: Intent,
        regions: RegionFilter | None,
        stack: FeatureStack,
        likeness: Likeness | None,
        steps: Mapping[str, Array],
        images: list[int],
    ) -> None:
        self._profile, self._queries, self._regions = profile, intent.positive, regions
        self._stack = stack.take(images)
        self._expanded = likeness.positive[:, images] if likeness else None
        self._steps = {name: step[images] for name, step in steps.items()}

    def matches(self, place: int) -> Sequence[Match]:
        return _Matches(self, place) if self._queries else []

    def terms(self, place: int) -> Mapping[str, float]:
        return _Terms(self, place)

    @cached_property
    def _plain(self) -> Likeness:
        return Likeness(self._profile, Intent(self._queries), self._stack, self._regions)

    @cached_property
    def _columns(self) -> dict[str, Array]:
        if self._expanded is None:
            return self._steps
        shares = [
            self._profile.region_share(query)
            * best_match(one.similarities, self._stack.starts, query.features.weights)
            for query, one in zip(self._queries, self._plain.scored, strict=True)
        ]
        regions, plain = np.mean(shares, axis=0), self._plain.positive.mean(axis=0)
        rest = {"whole picture": plain - regions, "expansion": self._expanded.mean(axis=0) - plain}
        return {"regions": regions} | rest | self._steps

    def _matches_of(self, place: int) -> list[Match]:
        """With the example that the hit is most like."""
        assert self._expanded is not None
        nearest, rows = self._expanded[:, place].argmax(), self._stack.rows(place)
        features, similarities = (
            self._queries[nearest].features,
            self._plain.scored[nearest].similarities[:, rows],
        )
        boxes = self._stack.boxes[rows][similarities.argmax(axis=1)]
        columns = features.boxes, boxes, features.weights, similarities.max(axis=1)
        found = zip(*(column.tolist() for column in columns), strict=True)
        matches = [Match(tuple(query_box), tuple(box), *numbers) for query_box, box, *numbers in found]
        return sorted(matches, key=lambda match: -match.weight * match.similarity)


class _Lazy:
    def __init__(self, explanation: Explanation, place: int) -> None:
        self._explanation, self._place = explanation, place

    @cached_property
    def _content(self) -> Any:
        raise NotImplementedError

    def __getitem__(self, key: Any) -> Any:
        return self._content[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._content)

    def __len__(self) -> int:
        return len(self._content)

    def __eq__(self, other: object) -> bool:
        return self._content == getattr(other, "_content", other)

    def __repr__(self) -> str:
        return repr(self._content)


class _Matches(_Lazy, Sequence[Match]):
    @cached_property
    def _content(self) -> list[Match]:
        return self._explanation._matches_of(self._place)


class _Terms(_Lazy, Mapping[str, float]):
    @cached_property
    def _content(self) -> dict[str, float]:
        terms = {name: round(float(one[self._place]), 6) for name, one in self._explanation._columns.items()}
        return {name: term for name, term in terms.items() if abs(term) > 1e-6}
