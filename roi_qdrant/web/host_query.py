"""A request's query for the attached collection: the body of Qdrant's own Query API, within bounds."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from qdrant_client import models

from roi_qdrant.errors import InputError
from roi_qdrant.filters.qdrant import as_json
from roi_qdrant.web.forms import MAX_CANDIDATES

_MAX_PREFETCHES = 16
_ARGUMENTS = {name: name for name in ("query", "using", "prefetch", "score_threshold", "with_payload")} | {
    "filter": "query_filter",
    "params": "search_params",
    "shard_key": "shard_key_selector",
    "limit": "candidates",
}
_TO_BE_EMBEDDED = models.Document, models.Image, models.InferenceObject
_VECTORS = list, models.SparseVector
_WITHOUT_EXAMPLES = (
    models.FusionQuery,
    models.RrfQuery,
    models.FormulaQuery,
    models.OrderByQuery,
    models.SampleQuery,
)


def hybrid_arguments(text: str, is_bound: bool) -> dict[str, Any]:
    """For `ImageIndex.hybrid`. A key that `is_bound` to a filter may not reach other points in any way."""
    try:
        body = as_json(text) or {}
        request = models.QueryRequest.model_validate(body)
    except ValidationError as error:
        deepest = max(error.errors(), key=lambda one: len(one["loc"]))
        raise InputError(f"query: {deepest['loc'][0]}: {deepest['msg']}: {deepest['input']!r:.60}") from None
    except InputError:
        raise InputError(
            'query: write one JSON object, such as {"query": [0.1, 0.9], "using": "dense"}'
        ) from None
    if others := body.keys() - _ARGUMENTS.keys():
        raise InputError(f"query: it cannot hold {min(others)!r}: it takes {', '.join(_ARGUMENTS)}")
    parts = [*_parts(request)]
    if sum(isinstance(part, models.Prefetch) for part in parts) > _MAX_PREFETCHES:
        raise InputError(f"query: it may hold up to {_MAX_PREFETCHES} prefetches")
    for part in parts:
        _check(part, is_bound)
    return {_ARGUMENTS[name]: getattr(request, name) for name in body}


def _parts(value: Any) -> Iterator[BaseModel]:
    if isinstance(value, BaseModel):
        yield value
        value = [*vars(value).values()]
    for inner in value if isinstance(value, list) else ():
        if isinstance(inner, BaseModel | list):
            yield from _parts(inner)


def _check(part: BaseModel, is_bound: bool) -> None:
    if isinstance(part, models.LookupLocation):
        raise InputError("query: it cannot hold `lookup_from`: a request never names a collection")
    if isinstance(part, _TO_BE_EMBEDDED):  # Qdrant or its client would fetch a model, or open a URL or a path
        raise InputError("query: give vectors, not a text or an image to be embedded")
    if any((getattr(part, name, 0) or 0) > MAX_CANDIDATES for name in ("limit", "candidates_limit")):
        raise InputError(f"query: a limit may be up to {MAX_CANDIDATES:,}")
    if is_bound and _reads_other_points(part):
        raise InputError(
            "query: with this key, query by vectors: not by points' ids, examples or an IDF corpus"
        )


def _reads_other_points(part: BaseModel) -> bool:
    if not isinstance(part, models.QueryRequest | models.Prefetch):
        return isinstance(part, models.IdfCorpusParams)
    query = part.query.nearest if isinstance(part.query, models.NearestQuery) else part.query
    return not (query is None or isinstance(query, _VECTORS + _WITHOUT_EXAMPLES))
