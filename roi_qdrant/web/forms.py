"""What requests may hold."""

from typing import Annotated, Any

from fastapi import UploadFile
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    Json,
    StrictFloat,
    StrictInt,
    StringConstraints,
    create_model,
)
from pydantic_core import core_schema

from roi_qdrant.images.limits import read_box
from roi_qdrant.search.examples import MAX_EXAMPLES
from roi_qdrant.search.objects import MAX_OBJECTS
from roi_qdrant.search.options import Call, declared

MAX_HITS = 1000
MAX_CANDIDATES = 2000
MAX_THUMBNAIL_SIDE = 1600


def _four_numbers(text: str) -> tuple[float, ...] | None:
    return read_box(text) if text else None


# Text on the wire, and a tuple once read.
BoxText = Annotated[
    Any,
    GetPydanticSchema(
        lambda *_: core_schema.no_info_after_validator_function(_four_numbers, core_schema.str_schema())
    ),
]
Fraction = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1000)]
Limit = Annotated[int, Field(ge=1, le=MAX_HITS, description="How many to return.")]
Side = Annotated[int, Field(ge=16, le=MAX_THUMBNAIL_SIDE, description="Most pixels on the longer side.")]
Condition = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]


def _examples(description: str) -> Any:
    return Field([], max_length=MAX_EXAMPLES, description=description)


class Strict(BaseModel):
    """A misspelt field is an error, since a filter that is ignored gives wrong results silently."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Filtered(Strict):
    where: list[Condition] = Field(
        [], max_length=32, description="KEY=VALUE on metadata; also != < <= > >=. All must hold."
    )
    filter: str | None = Field(None, description="A Qdrant filter over metadata, as JSON.")


class Pictured(Strict):
    image: list[UploadFile] = _examples("An example to look for, as a file.")
    id: list[str] = _examples("A stored image as an example.")
    box: list[BoxText] = _examples(
        "X,Y,W,H in upright, full-size pixels. One for each example in turn, files first; empty for none."
    )


class Compared(Pictured):
    words: list[str] = _examples('A description as an example, such as "a red bicycle".')
    negative_words: list[str] = _examples("A description to keep away from.")
    negative_image: list[UploadFile] = _examples("An example to keep away from, as a file.")
    negative_id: list[str] = _examples("A stored image to keep away from.")
    negative_box: list[BoxText] = _examples("A box for each example to keep away from.")
    color: Weight | None = Field(None, description="How much colour counts, against texture and position.")
    texture: Weight | None = Field(None, description="How much texture counts.")
    position: Weight | None = Field(None, description="How much a region's place in its image counts.")
    limit: Limit = 10
    explain: bool = Field(False, description="Add the terms and region matches behind each score.")


def _options(call: Call) -> Any:
    """A form of that call's options, as they are declared."""
    fields: dict[str, Any] = {}
    for one in (one for one in declared(call) if one.is_served):
        least, most = one.bounds or (None, None)
        bounded = Field(one.default, ge=least, le=most and min(most, MAX_CANDIDATES), description=one.help)
        fields[one.name] = one.type, bounded
    return create_model(f"{call}_options", __base__=Strict, **fields)


def options_in(form: BaseModel, call: Call) -> dict[str, Any]:
    return {one.name: getattr(form, one.name) for one in declared(call) if one.name in form.model_fields_set}


class SearchForm(_options("search"), Filtered, Compared):  # type: ignore[misc]
    min_area: Fraction = Field(0, description="Match only regions of at least this share of their image.")
    within: BoxText | None = Field(None, description="Match only regions centred in X,Y,W,H, in fractions.")


class ObjectsForm(_options("search"), Filtered):  # type: ignore[misc]
    image: UploadFile | None = Field(None, description="The picture of several things, as a file.")
    id: str | None = Field(None, description="A stored image in place of a file.")
    max_objects: int = Field(5, ge=1, le=MAX_OBJECTS, description="The most things to name.")
    limit: Limit = 10
    explain: bool = Field(False, description="Add the terms and region matches behind each score.")


class DuplicatesForm(Filtered):
    image: list[UploadFile] = _examples("A new file to check against the index. With none, the whole index.")


class Candidate(Strict):
    id: StrictInt | str
    score: StrictFloat | None = None


class RerankForm(_options("rerank"), Compared):  # type: ignore[misc]
    candidates: Json[Annotated[list[Candidate], Field(max_length=MAX_CANDIDATES)]] = Field(
        description='Your results, best first, as JSON: [{"id": "a", "score": 7.1}, ...]; score optional.'
    )


class HybridForm(_options("hybrid"), Compared):  # type: ignore[misc]
    query: str = Field(
        description="The JSON body of your query to Qdrant. Its `limit` is how many results to blend."
    )


class FeaturesForm(Pictured):
    vectors: bool = Field(True, description="Include the vectors.")


class PreviewForm(Strict):
    image: UploadFile = Field(description="The image, as a file.")
    side: Side = 320


class AddForm(Strict):
    image: UploadFile = Field(description="The image, as a file.")
    id: str | None = Field(None, description="Replaces any image of this id. Unset, a hash of the content.")
    metadata: Json[dict[str, Any]] | None = Field(None, description="A JSON object.")


class Listing(Filtered):
    limit: Limit = 100
    after: str | None = Field(None, description="The `next` of the page before.")


class OneImage(Strict):
    id: str = Field(description="The image's id.")


class Thumbnail(OneImage):
    side: Side = 320
