"""`KEY=VALUE` and `KEY>=VALUE` conditions as a Qdrant filter."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, time
from decimal import Decimal

from roi_qdrant.dates import is_date
from roi_qdrant.engines.base import Json
from roi_qdrant.errors import InputError
from roi_qdrant.filters.qdrant import ADDED_KEY, quoted

Where = str | Sequence[str] | None
Schemas = Mapping[str, str | None]
"""An index's payload indexes, which tell each field's type."""

_CONDITION = re.compile(r"\s*([^=<>]+?)\s*(!==?|===?|<=|>=|=<|=>|<>|=|<|>)\s*(.*?)\s*", re.DOTALL)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,18})")
_NUMBER = re.compile(r"[-+]?([0-9]{1,30}\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_CODE = re.compile(r"[-+]?0[0-9]|\+[0-9]{7}")  # 007 is not 7, and a telephone number is no number
_GROUPED = re.compile(r"[-+]?[0-9.]+([,' ][0-9.]+)+")
_BOUNDS = {"<": "lt", "<=": "lte", "=<": "lte", ">": "gt", ">=": "gte", "=>": "gte"}
_NEGATIONS = ("!=", "!==", "<>")
_EXACT_IN_A_FLOAT = 2**53
_DRIFT = 4  # steps from one float to the next


def parse_where(where: Where, schemas: Schemas) -> Json | None:
    """All the conditions at once."""
    conditions = where if isinstance(where, list | tuple | set) else [] if where is None else [where]
    parsed = [_condition(*_split(one, schemas), schemas) for one in conditions]
    return {"must": parsed} if parsed else None


def _split(condition: object, schemas: Schemas) -> tuple[str, str, str]:
    """Its key, operator and value."""
    parts = _CONDITION.fullmatch(condition) if isinstance(condition, str) else None
    if not parts:
        raise InputError(f"write a condition as KEY=VALUE, or with != < <= > >=, not {condition!r:.80}")
    key, operator, value = parts.groups()
    in_quotes = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    # Read as one value, a list or the rest of a longer expression would let every image pass.
    if operator in _NEGATIONS and not (in_quotes and value.count(value[0]) == 2):
        if re.search("[=<>]", value):
            raise InputError(
                f"{condition!r:.80} looks like several conditions: give each on its own, or quote the value"
            )
        if "," in value:
            raise InputError(
                f"{condition!r:.80} has a comma: give each value a condition of its own, "
                "write a number as 1.5, or quote the value"
            )
    return key if key == ADDED_KEY else key_among(key, schemas), operator, value[1:-1] if in_quotes else value


def key_among(typed: str, schemas: Schemas) -> str:
    """A field whose name has dots or spaces needs no quotes, and one in a list of objects no brackets."""
    for key in (quoted(typed), typed):
        if f"metadata.{key}" in schemas:
            return key
    listed = (key for key in schemas if key.replace("[]", "") == f"metadata.{typed}")
    return next(listed, f"metadata.{typed}").removeprefix("metadata.")


def _condition(key: str, operator: str, value: str, schemas: Schemas) -> Json:
    schema = schemas.get(f"metadata.{key}")
    if key == ADDED_KEY:
        schema = "datetime"
        if _NUMBER.fullmatch(value) or not (operator in _BOUNDS or is_date(value)):
            raise InputError(f"{key} compares with a date such as 2024-01-31, not with {value!r:.60}")
        if operator not in _BOUNDS:  # no one knows the microsecond, so a date stands for its day
            span = {bound: _bound(key, bound, value, schema) for bound in ("gte", "lte")}
            return {"must_not" if operator in _NEGATIONS else "must": [{"key": key, "range": span}]}
    if operator in _BOUNDS:
        return {"key": key, "range": {_BOUNDS[operator]: _bound(key, _BOUNDS[operator], value, schema)}}
    if schema in ("integer", "float") and _GROUPED.fullmatch(value):
        raise InputError(f"{key} holds numbers: write {value!r:.60} in the form 1234.5")
    tests = _equalities(value)
    # Only the field's own type, where known: one unindexed alternative would make the engine scan.
    readings = [tests[schema]] if schema in tests else tests.values()
    if schema == "integer" and schema not in tests and "float" in tests and float(value).is_integer():
        readings = [tests["float"]]
    elif schema == "datetime" and is_date(value):
        readings = [same_moment(value)]
    return {"must_not" if operator in _NEGATIONS else "should": [{"key": key, **test} for test in readings]}


def same_moment(date: str) -> Json:
    return {"range": {"gte": date, "lte": date}}


def _equalities(value: str) -> dict[str | None, Json]:
    tests: dict[str | None, Json] = {"keyword": {"match": {"value": value}}}
    if value.lower() in ("true", "false"):
        tests["bool"] = {"match": {"value": value.lower() == "true"}}
    if _INTEGER.fullmatch(value) and -(2**63) <= int(value) < 2**63:
        tests["integer"] = {"match": {"value": int(value)}}
    # As a float, a long integer would also equal its neighbours.
    long_integer = re.fullmatch(r"[-+]?[0-9]+", value) and abs(float(value)) >= _EXACT_IN_A_FLOAT
    if _NUMBER.fullmatch(value) and not _CODE.match(value) and not long_integer:
        least, most = _as_stored(float(value))
        tests["float"] = {"range": {"gte": least, "lte": most}}
    return tests


def _as_stored(number: float) -> tuple[float, float]:
    """The least and the most that an engine may make of a number. Its JSON parser rounds long ones twice."""
    _, digits, exponent = Decimal(repr(number)).as_tuple()
    exact = (len(digits) <= 15 and abs(int(exponent)) <= 22) or (
        number.is_integer() and abs(number) <= _EXACT_IN_A_FLOAT
    )
    drift = 0 if exact else _DRIFT * math.ulp(number)
    return number - drift, number + drift


def _bound(key: str, bound: str, value: str, schema: str | None) -> float | str:
    if _NUMBER.fullmatch(value):
        if schema in ("keyword", "datetime"):
            raise InputError(
                f"{key} holds text, so it compares with a date such as 2024-01-31, not with {value}"
            )
        least, most = _as_stored(float(value))
        return least if bound in ("gte", "lt") else most
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise InputError(
            f"{key} must compare with a number or a date such as 2024-01-31, not {value!r}"
        ) from None
    if schema in ("integer", "float"):  # such as a spreadsheet's count of days
        raise InputError(f"{key} holds numbers, so it does not compare with the date {value}")
    whole_day = len(value) <= len("2024-01-31") and bound in ("lte", "gt")
    return (datetime.combine(moment, time.max) if whole_day else moment).isoformat()
