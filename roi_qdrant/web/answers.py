"""What answers hold."""

import os
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from roi_qdrant.models import ImageId, Kind
from roi_qdrant.search.copies import Relation

Box = Annotated[tuple[int, int, int, int], Field(description="x, y, width, height in full-size pixels.")]
Size = Annotated[tuple[int, int], Field(description="Width and height, upright.")]
Point = tuple[float, float]
# JSON cannot hold a name that is not UTF-8.
FileName = Annotated[str, BeforeValidator(lambda path: os.fsencode(path).decode(errors="replace"))]


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Failure(Answer):
    detail: str = Field(description="The cause, in one line.")


class Health(Answer):
    status: str


class Info(Answer):
    images: int
    regions: int
    profile: str
    fields: dict[str, str | None] = Field(description="Indexed metadata, by type.")
    writable: bool
    reads_words: bool = Field(description="Whether `words` can be an example.")


class Named(Answer):
    id: ImageId
    path: FileName | None
    page: int | None = Field(None, description="From 1, if the file has several.")


class Image(Named):
    metadata: dict[str, Any]


class Record(Image):
    added: str | None = Field(description="When it was added, in UTC. Null if that was not noted.")


class Images(Answer):
    images: list[Record]
    next: ImageId | None = Field(description="Pass it as `after` for the next page. Null on the last.")


class Match(Answer):
    query_box: Box
    box: Box
    weight: float
    similarity: float


class Hit(Image):
    score: float = Field(description="From 0 to 1; higher is better.")
    box: Box | None = Field(
        description="Where it matched: x, y, width, height. Null if nothing was compared."
    )
    boxes: list[Box] = Field([], description="Present if it matched in several places: each, best first.")
    group: str | bool | int | float | None = Field(None, description="With `group_by`, the field's value.")
    image_id: ImageId | None = Field(None, description="Of a point's several images, the one that matched.")
    size: Size | None
    region_score: float | None = Field(None, description="After a blend, the image's own score.")
    host_score: float | None = Field(None, description="After a blend, the score that you gave.")
    copies: list[Named] = Field([], description="With `fold_copies`.")
    matches: list[Match] = Field([], description="With `explain`; the largest contribution first.")
    terms: dict[str, float] = Field(
        {}, description="With `explain`: the named terms that add up to the score."
    )
    verified: bool = Field(False, description="Present if the very thing in the query was shown to be there.")
    outline: list[Point] | None = Field(None, description="If verified, the query's four corners in the hit.")
    points: list[tuple[Point, Point]] = Field(
        [], description="With `explain`: matched points, the query's first."
    )


class Hits(Answer):
    hits: list[Hit]


class ObjectHits(Hits):
    box: Box


class Objects(Answer):
    objects: list[ObjectHits] = Field(description="Each thing in the query, the best answered first.")


class Duplicate(Answer):
    id: ImageId | None = Field(description="Null for an upload.")
    upload: int | None = Field(None, description="For an upload, its place among them, from 0.")
    path: FileName | None
    page: int | None = Field(None, description="From 1, if the file has several.")
    relation: Relation = Field(description="To the first of its group.")
    size: Size
    bytes: int
    metadata: dict[str, Any]


class Duplicates(Answer):
    groups: list[list[Duplicate]] = Field(description="Copies of one picture, the best first.")


class Region(Answer):
    kind: Kind
    box: Box
    weight: float
    centroid: tuple[float, float]
    color: list[float]
    texture: list[float]
    vector: list[float] | None


class Features(Answer):
    size: Size
    vector: list[float] | None
    regions: list[Region]


class Removed(Answer):
    removed: int
