"""Users' filters over their metadata, checked and rewritten for our payloads."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from roi_qdrant.errors import InputError
from roi_qdrant.store.engine import Json, wire_id
from roi_qdrant.store.ids import key_of
from roi_qdrant.store.plain import plain_value

_CLAUSES = ("must", "should", "must_not")
_BOUNDS = {"gt", "gte", "lt", "lte"}
_TEST_FIELDS: dict[str, set[str] | None] = {
    "match": {"value", "text", "text_any", "phrase", "prefix", "substring", "any", "except"},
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
        plain = json.loads(text, object_hook=_without_nulls, parse_constant=_refuse)
        json.dumps(plain, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the filter is not valid JSON: {error}") from None
    if not isinstance(plain, dict):
        raise InputError('a filter is an object such as {"must": [{"key": "a", "match": {"value": 1}}]}')
    return plain


def _without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")


def over_metadata(filter: Any) -> Json | None:
    """The user's filter with its keys under `metadata`, its ids as point ids, and every clause a list."""
    plain = as_json(filter)
    return _filter(plain, "metadata.", 0) if plain else None


def _filter(filter: Any, prefix: str, depth: int) -> Json:
    if depth > _MAX_DEPTH:
        raise InputError(f"the filter is nested more than {_MAX_DEPTH} deep")
    _check_fields(filter, {*_CLAUSES, "min_should"}, "filter")

    def conditions(body: Any) -> list[Json]:
        return [_condition(one, prefix, depth + 1) for one in (body if isinstance(body, list) else [body])]

    # Qdrant reads an empty clause as no clause.
    scoped: Json = {clause: conditions(filter[clause]) for clause in _CLAUSES if filter.get(clause, []) != []}
    match filter.get("min_should"):
        case None:
            pass
        case {"conditions": body, "min_count": int(least), **rest} if least > 0 and not rest:
            scoped["min_should"] = {"conditions": conditions(body), "min_count": least}
        case _:
            raise InputError("min_should needs `conditions` and a `min_count` of 1 or more")
    return scoped


def _condition(condition: Any, prefix: str, depth: int) -> Json:
    match condition:
        case {"key": str(key)}:
            tests = {name: test for name, test in condition.items() if name != "key"}
            _check_tests(key, tests)
            return {"key": prefix + _path(key), **tests}
        case {"is_empty": {"key": str(key)}} | {"is_null": {"key": str(key)}} if len(condition) == 1:
            return {next(iter(condition)): {"key": prefix + _path(key)}}
        case {"has_id": list(ids)} if len(condition) == 1 and prefix:
            return {"has_id": [wire_id(key_of(one)) for one in ids]}
        case {"nested": {"key": str(key), "filter": inner}} if len(condition) == 1:
            return {"nested": {"key": prefix + _path(key), "filter": _filter(inner, "", depth)}}
        case {"has_vector": str()} | {"slice": dict()} if len(condition) == 1:
            return condition
    return _filter(condition, prefix, depth)


def _check_tests(key: str, tests: Json) -> None:
    _check_fields(tests, set(_TEST_FIELDS), f"condition on {key!r}")
    if not tests:
        raise InputError(f"the condition on {key!r} tests nothing: add `match` or `range`")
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


def _path(key: str) -> str:
    return ".".join(quoted(name) + brackets for name, brackets in key_steps(key))


def negations(filter: Json) -> Iterator[str | None]:
    """The conditions of a scoped filter that a misspelling widens: the key, if lacking it passes, or None."""
    for condition, negated in _leaves(filter):
        if negated != bool(condition.get("is_empty")):
            yield condition.get("key")
        elif "except" in condition.get("match", ()):
            yield None


def for_regions(filter: Json, bulky: Sequence[str]) -> tuple[Json | None, bool]:
    """The part of a scoped filter that region points can answer, and whether that is all of it."""
    parts = [{"must": [one]} for one in filter.get("must", [])]
    parts += [{clause: body} for clause, body in filter.items() if clause != "must"]
    kept = [part for part in parts if all(name is not None and name not in bulky for name in _fields(part))]
    return ({"must": kept} if kept else None), len(kept) == len(parts)


def _fields(filter: Json) -> Iterator[str | None]:
    """The top-level metadata fields that a filter reads; None for a test of the point itself."""
    return (key_steps(one["key"])[1][0] if "key" in one else None for one, _ in _leaves(filter))


def _leaves(condition: Json, negated: bool = False) -> Iterator[tuple[Json, bool]]:
    """Each test of a key or of the point, and whether it is negated, as `is_empty` negates its key."""
    if "key" in condition:
        yield condition, negated
        return
    for name, body in condition.items():
        if name in ("is_empty", "is_null", "nested"):
            yield from _leaves(body, negated != (name == "is_empty"))
        elif name in (*_CLAUSES, "min_should"):
            for inner in body["conditions"] if name == "min_should" else body:
                yield from _leaves(inner, negated != (name == "must_not"))
        else:
            yield {name: body}, negated
