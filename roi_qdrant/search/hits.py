"""What a search returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from roi_qdrant.models import Box, ImageId, Outline, PointPair


class Match(NamedTuple):
    """One region of the query, and the stored region most like it."""

    query_box: Box
    box: Box
    weight: float
    similarity: float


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
    matches: Sequence[Match] = field(default_factory=list, repr=False, compare=False)  # the largest first
    size: tuple[int, int] | None = None
    region_score: float | None = None  # our score before any fusion; None if the image is not indexed
    host_score: float | None = None  # the other system's score, as it gave it
    copies: list[Copy] = field(default_factory=list, repr=False)
    page: int | None = None  # from 1, if the file has several
    terms: Mapping[str, float] = field(
        default_factory=dict, repr=False, compare=False
    )  # they add up to `score`
    verified: bool = False  # whether the very thing in the query was shown to be there
    outline: Outline | None = None
    points: Sequence[PointPair] = field(default=(), repr=False, compare=False)
    boxes: Sequence[Box] = field(default=(), repr=False, compare=False)  # each place, from `box` on
    group: str | int | float | bool | None = None  # with `group_by`, the value that this hit stands for
    image_id: ImageId | None = None  # if an attached point has several images, that of the one which matched

    def as_json(self, *, matches: bool = False) -> dict[str, Any]:
        plain = {name: getattr(self, name) for name in ("id", "path", "score", "box", "size", "metadata")}
        if len(self.boxes) > 1:
            plain["boxes"] = [*self.boxes]
        if self.group is not None:
            plain["group"] = self.group
        if self.image_id is not None:
            plain["image_id"] = self.image_id
        if self.verified:
            plain |= {"verified": True, "outline": self.outline}
        if self.host_score is not None or self.region_score != self.score:
            plain |= {"region_score": self.region_score, "host_score": self.host_score}
        if self.page:
            plain["page"] = self.page
        if self.copies:
            plain["copies"] = [copy._asdict() for copy in self.copies]
        if matches:
            plain["matches"] = [match._asdict() for match in self.matches]
            plain["terms"] = dict(self.terms)
            if self.points:
                plain["points"] = [*self.points]
        return plain
