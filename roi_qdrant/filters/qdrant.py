"""Users' filters over their metadata, checked and read into a tree over our payloads."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from roi_qdrant.engines.base import Json, wire_id
from roi_qdrant.errors import InputError
from roi_qdrant.filters.plain import plain_value
from roi_qdrant.filters.tree import Absence, Condition, FieldTest, Filter, Nested, PointTest
from roi_qdrant.ids import key_of

METADATA = "metadata."
ADDED, ADDED_KEY = "added", "@added"
"""When a record was added: our field, and its key in a filter. A user's field of that name takes quotes."""
_CLAUSES = ("must", "should", "must_not")
_BOUNDS = {"gt", "gte", "lt", "lte"}
_TEXT_MATCHES = {"text", "text_any", "phrase", "prefix", "substring"}
_TEST_FIELDS: dict[str, set[str] | None] = {
    "match": {"value", "any", "except", *_TEXT_MATCHES},
    "range": _BOUNDS,
    "values_count": _BOUNDS,
    "geo_bounding_box": {"top_left", "bottom_right"},
    "geo_radius": {"center", "radius"},
    "geo_polygon": {"exterior", "interiors"},
    "is_empty": None,
    "is_null": None,
}
_MAX_DEPTH = 16
_SEGMENT = re.compile(r'("[^"]*"|[^."\[\]]+)((?:\[\d*\])*)(?:\.(?=.)|$)')


def as_json(filter: Any) -> Json | None:
    """A `qdrant_client.models.Filter`, a mapping, or JSON text, as plain JSON without its nulls."""
    if filter is None:
        return None
    try:
        text = filter if isinstance(filter, str) else json.dumps(filter, default=plain_value, allow_nan=False)
        plain = json.loads(text, object_pairs_hook=_without_nulls, parse_constant=_refuse)
        json.dumps(plain, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the filter is not valid JSON: {error}") from None
    if not isinstance(plain, dict):
        raise InputError('a filter is an object such as {"must": [{"key": "a", "match": {"value": 1}}]}')
    return plain


def _without_nulls(fields: list[tuple[str, Any]]) -> Json:
    if len(dict(fields)) < len(fields):
        [(name, _)] = Counter(name for name, _ in fields).most_common(1)
        raise ValueError(f"{name!r} comes twice in one object")
    return {name: value for name, value in fields if value is not None}


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")


def checked_filter(filter: Any) -> Json | None:
    """As `as_json`, once each condition is seen to test one thing. What it tests is left to the engine."""
    if plain := as_json(filter):
        _check_condition(plain, 0)
    return plain


def _check_condition(condition: Any, depth: int) -> None:
    """Qdrant lets every point pass a condition with no test, and reads one with two in several ways."""
    if depth > _MAX_DEPTH:
        raise InputError(f"the filter is nested more than {_MAX_DEPTH} deep")
    match condition:
        case {"nested": {"filter": inner}}:
            _check_condition(inner, depth + 1)
        case {"key": key, **tests}:
            if len(both := sorted(name for name in _TEST_FIELDS if name in tests)) > 1:
                raise InputError(
                    f"the condition on {key!r} has both `{both[0]}` and `{both[1]}`: "
                    "write one condition for each, under `must` or `should`"
                )
            if all(map(_is_blank, tests.values())):
                raise InputError(f"the condition on {key!r} tests nothing: give a value or a bound, not null")
        case dict() if condition.keys() <= {*_CLAUSES, "min_should"}:
            if not (members := [one for clause in condition for one in _members(condition, clause)]):
                raise InputError(
                    f"{json.dumps(condition)} in the filter tests nothing: fill it, or leave it out"
                )
            for member in members:
                _check_condition(member, depth + 1)


def _is_blank(test: Any) -> bool:
    """Whether it has no bound, or looks for no text."""
    return isinstance(test, dict) and all(
        name in _TEXT_MATCHES and not str(text).strip() for name, text in test.items()
    )


def _members(filter: Json, clause: str) -> list[Any]:
    body = filter.get(clause, [])
    if clause == "min_should" and isinstance(body, dict):
        body = body.get("conditions", [])
    return body if isinstance(body, list) else [body]


def over_metadata(filter: Any) -> Filter | None:
    """The user's filter with its keys under `metadata`, and its ids as point ids."""
    plain = checked_filter(filter)
    return _filter(plain, METADATA) if plain else None


def _filter(filter: Any, prefix: str) -> Filter:
    _check_fields(filter, {*_CLAUSES, "min_should"}, "filter")
    must, should, must_not, some = (
        tuple(_condition(one, prefix) for one in _members(filter, clause))
        for clause in (*_CLAUSES, "min_should")
    )
    match filter.get("min_should"):
        case None:
            return Filter(must, should, must_not)
        case {"conditions": body, "min_count": int(least), **rest} if body and least > 0 and not rest:
            return Filter(must, should, must_not, some, least)
    raise InputError("min_should needs `conditions` and a `min_count` of 1 or more")


def _condition(condition: Any, prefix: str) -> Condition:
    match condition:
        case {"key": str(key)}:
            tests: Json = {name: test for name, test in condition.items() if name != "key"}
            _check_tests(key, tests)
            [(kind, body)] = tests.items()
            return FieldTest(_path(prefix, key), kind, body)
        case {"is_empty": {"key": str(key)}} | {"is_null": {"key": str(key)}} if len(condition) == 1:
            return Absence(_path(prefix, key), next(iter(condition)))
        case {"has_id": list(ids)} if len(condition) == 1 and prefix:
            return PointTest("has_id", [wire_id(key_of(one)) for one in ids])
        case {"nested": {"key": str(key), "filter": inner}} if len(condition) == 1:
            return Nested(_path(prefix, key), _filter(inner, ""))
        case {"has_vector": str()} | {"slice": dict()} if len(condition) == 1:
            return PointTest(*next(iter(condition.items())))
    return _filter(condition, prefix)


def _check_tests(key: str, tests: Json) -> None:
    _check_fields(tests, set(_TEST_FIELDS), f"condition on {key!r}")
    for name, test in tests.items():
        if allowed := _TEST_FIELDS[name]:
            _check_fields(test, allowed, f"`{name}` on {key!r}")
    if len(tests.get("match", [0])) != 1:
        raise InputError(f"`match` on {key!r} takes exactly one of value, any, except or text")
    for name in tests.get("match", {}).keys() & {"any", "except"}:
        values = tests["match"][name]
        if not isinstance(values, list) or {type(value) for value in values} not in ({str}, {int}, set()):
            raise InputError(f"`{name}` on {key!r} takes a list of texts or of integers, not {values!r:.60}")
    for bound in tests.get("range", {}).values():
        if isinstance(bound, str) and not re.match(r"\d{4}-\d\d-\d\d", bound):
            raise InputError(f"`range` on {key!r} takes numbers without quotes, or dates, not {bound!r:.60}")
    if isinstance(tests.get("match", {}).get("value"), float):
        raise InputError(f"`match` on {key!r} takes text, an integer or a boolean: use `range` for a float")


def _check_fields(value: Any, allowed: set[str], what: str) -> None:
    if not isinstance(value, dict):
        raise InputError(f"a {what} must be an object, not {value!r:.60}")
    if unknown := value.keys() - allowed:
        raise InputError(f"the {what} cannot hold {min(unknown)!r}: it takes {', '.join(sorted(allowed))}")


def quoted(name: str) -> str:
    """One field name as a step of a Qdrant key."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else f'"{name}"'


def key_steps(key: str) -> list[tuple[str, str]]:
    """A dotted key as (field name, any brackets after it) pairs."""
    steps = list(_SEGMENT.finditer(key))
    if not steps or "".join(step[0] for step in steps) != key:
        raise InputError(f"{key!r} is not a key: write names joined by dots, in double quotes if need be")
    return [(step[1].strip('"'), step[2]) for step in steps]


def _path(prefix: str, key: str) -> str:
    if prefix and key == ADDED_KEY:
        return ADDED
    return prefix + ".".join(quoted(name) + brackets for name, brackets in key_steps(key))


def for_regions(filter: Filter | None, bulky: Sequence[str]) -> tuple[Filter | None, bool]:
    """The part of a filter that region points can answer, and whether that is all of it."""

    def is_shared(test: Condition) -> bool:
        key = getattr(test, "key", None)  # none for a test of the point itself
        return key == ADDED or (key is not None and key_steps(key.removeprefix(METADATA))[0][0] not in bulky)

    parts = filter.conjuncts() if filter else []
    kept = tuple(part for part in parts if all(is_shared(test) for test, _ in part.tests()))
    return (Filter(kept) if kept else None), len(kept) == len(parts)


def values_at(payload: Any, steps: Sequence[tuple[str, str]]) -> list[Any]:
    """What Qdrant would test under a key with these `key_steps`. A list at the end gives its values."""
    values = [payload]
    for name, brackets in steps:
        values = [one[name] for one in values if isinstance(one, dict) and name in one]
        for place in brackets[1:-1].split("][") if brackets else ():
            chosen = slice(int(place), int(place) + 1) if place else slice(None)
            values = [inner for one in values if isinstance(one, list) for inner in one[chosen]]
    return [inner for one in values for inner in (one if isinstance(one, list) else [one])]
