"""`KEY=VALUE` and `KEY>=VALUE` conditions as a Qdrant filter."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from roi_qdrant.errors import InputError
from roi_qdrant.store.engine import Json
from roi_qdrant.store.filters import quoted

_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", re.DOTALL)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_NUMBER = re.compile(r"[-+]?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_BOUNDS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}


def parse_where(conditions: Sequence[str], schemas: Mapping[str, str | None]) -> Json | None:
    """All the conditions at once. `schemas` is the index's payload indexes, which tell each field's type."""
    parsed = [_parse(condition, schemas) for condition in conditions]
    return {"must": parsed} if parsed else None


def _parse(condition: str, schemas: Mapping[str, str | None]) -> Json:
    parts = _CONDITION.fullmatch(condition)
    if not parts:
        raise InputError(f"write a condition as KEY=VALUE, or with != < <= > >=, not {condition!r}")
    key, operator, value = parts.groups()
    if f"metadata.{quoted(key)}" in schemas:
        key = quoted(key)
    if operator in _BOUNDS:
        return {"key": key, "range": {_BOUNDS[operator]: _bound(value, condition)}}
    tests = _equalities(value)
    schema = schemas.get(f"metadata.{key}")
    # Only the field's own type, where known: one unindexed alternative would make the engine scan.
    readings = [tests[schema]] if schema in tests else tests.values()
    return {"must_not" if operator == "!=" else "should": [{"key": key, **test} for test in readings]}


def _equalities(value: str) -> dict[str | None, Json]:
    tests: dict[str | None, Json] = {"keyword": {"match": {"value": value}}}
    if value.lower() in ("true", "false"):
        tests["bool"] = {"match": {"value": value.lower() == "true"}}
    if _INTEGER.fullmatch(value):
        tests["integer"] = {"match": {"value": int(value)}}
    if _NUMBER.fullmatch(value):
        tests["float"] = {"range": {"gte": float(value), "lte": float(value)}}
    return tests


def _bound(value: str, condition: str) -> float | str:
    if _NUMBER.fullmatch(value):
        return float(value)
    try:
        return datetime.fromisoformat(value).isoformat()
    except ValueError:
        raise InputError(f"{condition!r} must compare with a number or a date such as 2024-01-31") from None
