"""What a search returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from roi_qdrant.models import Array, Box, ImageId


class Match(NamedTuple):
    """One region of the query, and the stored region most like it."""

    query_box: Box
    box: Box
    weight: float
    similarity: float


class Matches(Sequence[Match]):
    """Largest contribution first. Made when first read, since most callers never look."""

    def __init__(self, query_boxes: Array, weights: Array, boxes: Array, similarities: Array) -> None:
        self._columns = query_boxes, boxes, weights, similarities

    @cached_property
    def _matches(self) -> list[Match]:
        rows = zip(*(column.tolist() for column in self._columns), strict=True)
        matches = [Match(tuple(query_box), tuple(box), *numbers) for query_box, box, *numbers in rows]
        return sorted(matches, key=lambda match: -match.weight * match.similarity)

    def __getitem__(self, place: Any) -> Any:
        return self._matches[place]

    def __len__(self) -> int:
        return len(self._columns[0])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and [*self] == [*other]

    def __repr__(self) -> str:
        return repr(self._matches)


class Copy(NamedTuple):
    id: ImageId
    path: str | None


@dataclass(slots=True)
class Hit:
    id: ImageId
    path: str | None
    score: float
    box: Box | None = None  # None where no image was compared
    metadata: dict[str, Any] = field(default_factory=dict)
    matches: Sequence[Match] = field(default_factory=list, repr=False)
    size: tuple[int, int] | None = None
    region_score: float | None = None  # our score before any fusion; None if the image is not indexed
    host_score: float | None = None  # the other system's score, as it gave it
    copies: list[Copy] = field(default_factory=list, repr=False)
    page: int | None = None  # from 1, if the file has several

    def as_json(self, *, matches: bool = False) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("id", "path", "score", "box", "size", "metadata")}
        if self.host_score is not None or self.region_score != self.score:
            plain |= {"region_score": self.region_score, "host_score": self.host_score}
        if self.page:
            plain["page"] = self.page
        if self.copies:
            plain["copies"] = [copy._asdict() for copy in self.copies]
        if matches:
            plain["matches"] = [match._asdict() for match in self.matches]
        return plain
