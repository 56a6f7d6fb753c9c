"""Qdrant's JSON filters as Qdrant Edge's classes. Whatever Edge does not know is an error."""

from collections.abc import Callable
from typing import Any

import numpy as np
import qdrant_edge as edge

from roi_qdrant.engines.base import Json
from roi_qdrant.errors import InputError

_MATCHES: dict[str, Callable[[Any], Any]] = {
    "value": edge.MatchValue,
    "text": edge.MatchText,
    "text_any": edge.MatchTextAny,
    "phrase": edge.MatchPhrase,
    "prefix": edge.MatchPrefix,
    "substring": edge.MatchSubstring,
    "any": edge.MatchAny,
    "except": edge.MatchExcept,
}


def edge_filter(filter: Json | None) -> edge.Filter | None:
    try:
        return _filter(filter) if filter else None
    except (TypeError, ValueError, KeyError, AttributeError, OverflowError) as error:
        raise InputError(f"the filter is not valid: {error}") from None


def _filter(filter: Json) -> edge.Filter:
    clauses: dict[str, Any] = {}
    for clause, body in filter.items():
        if clause == "min_should":
            clauses[clause] = edge.MinShould([*map(_condition, body["conditions"])], body["min_count"])
        else:
            clauses[clause] = [*map(_condition, body)]
    return edge.Filter(**clauses)


def _condition(condition: Json) -> Any:
    if "key" in condition:
        tests = {name: _TESTS[name](test) for name, test in condition.items() if name != "key"}
        return edge.FieldCondition(condition["key"], **tests)
    match condition:
        case {"is_empty": {"key": key}}:
            return edge.IsEmptyCondition(key)
        case {"is_null": {"key": key}}:
            return edge.IsNullCondition(key)
        case {"has_id": ids}:
            return edge.HasIdCondition(set(ids))
        case {"has_vector": name}:
            return edge.HasVectorCondition(name)
        case {"nested": nested}:
            return edge.NestedCondition(nested["key"], _filter(nested["filter"]))
        case {"slice": bounds}:
            return edge.SliceCondition(**bounds)  # type: ignore[attr-defined]
    return _filter(condition)


def _match(match: Json) -> Any:
    ((kind, value),) = match.items()
    # Edge reads Python's True as the integer 1, and only NumPy's as a boolean.
    return _MATCHES[kind](np.bool_(value) if isinstance(value, bool) else value)


def _range(bounds: Json) -> Any:
    dated = any(isinstance(bound, str) for bound in bounds.values())
    return (edge.RangeDateTime if dated else edge.RangeFloat)(**bounds)


def _ring(line: Json) -> list[edge.GeoPoint]:
    return [edge.GeoPoint(**point) for point in line["points"]]


_TESTS: dict[str, Callable[[Any], Any]] = {
    "match": _match,
    "range": _range,
    "values_count": lambda bounds: edge.ValuesCount(**bounds),
    "is_empty": lambda wanted: wanted,
    "is_null": lambda wanted: wanted,
    "geo_bounding_box": lambda box: edge.GeoBoundingBox(
        edge.GeoPoint(**box["top_left"]), edge.GeoPoint(**box["bottom_right"])
    ),
    "geo_radius": lambda circle: edge.GeoRadius(edge.GeoPoint(**circle["center"]), circle["radius"]),
    "geo_polygon": lambda polygon: edge.GeoPolygon(
        _ring(polygon["exterior"]), [*map(_ring, polygon.get("interiors") or [])] or None
    ),
}
