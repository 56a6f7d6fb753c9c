"""Why each hit has its score, and where else it matches. Worked out when first read: most never look."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from roi_qdrant.features.best_match import best_match
from roi_qdrant.models import Array, Box
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.search.hits import Match
from roi_qdrant.search.scoring import Intent, Likeness, RegionFilter


class Explanation:
    """The page is scored once more, for the examples as they were given, before any expansion."""

    def __init__(
        self,
        parts: Parts,
        intent: Intent,
        regions: RegionFilter | None,
        likeness: Likeness | None,
        steps: Mapping[str, Array],
        images: list[int],
    ) -> None:
        self._parts, self._queries, self._regions = parts, intent.positive, regions
        self._steps = {name: step[images] for name, step in steps.items()}
        if likeness:  # only the page's own features are kept, since a hit may live long
            self._stacks = {name: stack.take(images) for name, stack in likeness.stacks.items()}
            self._expanded, self._expanded_queries = likeness.positive[:, images], likeness.intent.positive

    def matches(self, place: int) -> Sequence[Match]:
        return _LazyList(partial(self._matches_of, place)) if self._queries else []

    def terms(self, place: int) -> Mapping[str, float]:
        return _LazyMapping(partial(self._terms_of, place))

    def boxes(self, place: int, first: Box) -> Sequence[Box]:
        return _LazyList(partial(self._boxes_of, place, first))

    @cached_property
    def _plain(self) -> Likeness:
        return Likeness(self._parts, Intent(self._queries), self._stacks, self._regions)

    @cached_property
    def _further_boxes(self) -> list[list[Box]]:
        page = Likeness(self._parts, Intent(self._expanded_queries), self._stacks, self._regions)
        return page.further_boxes(np.arange(len(page.scores)))

    @cached_property
    def _columns(self) -> dict[str, Array]:
        if not self._queries:
            return self._steps
        shares = [
            self._plain.profile(query).region_share(query)
            * best_match(one.similarities, self._stacks[query.part].starts, query.features.weights)
            for query, one in zip(self._queries, self._plain.scored, strict=True)
        ]
        regions, plain = np.mean(shares, axis=0), self._plain.positive.mean(axis=0)
        rest = {"whole picture": plain - regions, "expansion": self._expanded.mean(axis=0) - plain}
        return {"regions": regions} | rest | self._steps

    def _terms_of(self, place: int) -> dict[str, float]:
        terms = {name: round(float(one[place]), 6) for name, one in self._columns.items()}
        return {name: term for name, term in terms.items() if abs(term) > 1e-6}

    def _boxes_of(self, place: int, first: Box) -> list[Box]:
        return [first, *self._further_boxes[place]]

    def _matches_of(self, place: int) -> list[Match]:
        """With the example that the hit is most like."""
        nearest = self._expanded[:, place].argmax()
        features, stack = self._queries[nearest].features, self._stacks[self._queries[nearest].part]
        similarities = self._plain.scored[nearest].similarities[:, stack.rows(place)]
        boxes = stack.boxes[stack.rows(place)][similarities.argmax(axis=1)]
        columns = features.boxes, boxes, features.weights, similarities.max(axis=1)
        found = zip(*(column.tolist() for column in columns), strict=True)
        matches = [Match(tuple(query_box), tuple(box), *numbers) for query_box, box, *numbers in found]
        return sorted(matches, key=lambda match: -match.weight * match.similarity)


class _Lazy:
    def __init__(self, work_out: Callable[[], Any]) -> None:
        self._work_out = work_out

    @cached_property
    def _content(self) -> Any:
        return self._work_out()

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


class _LazyList(_Lazy, Sequence[Any]):
    pass


class _LazyMapping(_Lazy, Mapping[str, float]):
    pass
