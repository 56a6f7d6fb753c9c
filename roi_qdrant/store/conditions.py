"""What a caller asked of the metadata, as one filter that this index can answer."""

import re
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from roi_qdrant.errors import InputError, StoreError
from roi_qdrant.filters.qdrant import ADDED, over_metadata, quoted
from roi_qdrant.filters.tree import Absence, FieldTest, Filter, PointTest, both
from roi_qdrant.filters.where import Schemas, Where, key_among, parse_where
from roi_qdrant.store.date_matches import indexed_date_matches
from roi_qdrant.store.indexes import SHARD_KEY
from roi_qdrant.store.metadata import MAX_INDEXED_FIELDS, keys_within
from roi_qdrant.store.records import place_of_point
from roi_qdrant.store.store import Store

_SAMPLE = 100  # images whose fields are offered in place of a misspelt one, besides the indexed fields
_found: WeakKeyDictionary[Store, Schemas] = WeakKeyDictionary()
"""Fields that a handle's own manifest lacks: those with no index, and those that another process added."""


def user_filter(store: Store, filter: Any, where: Where) -> Filter | None:
    """A field that no image has is an error: misspelt, it would pass every image or none."""
    given = over_metadata(filter)
    if given and store.manifest.host:
        given = given.with_ids_as(_with_later_images)

    def read() -> tuple[Filter | None, list[str]]:
        schemas = _fields(store)
        whole = both(given, over_metadata(parse_where(where, schemas)))
        return whole, _unknown(whole.keys() if whole else (), {ADDED: None, **schemas})

    whole, unknown = read()
    if unknown:
        if (sampled := _sampled_fields(store)) is None:
            return whole
        if store.scope:
            store.catch_up()
        _remember(store, sampled if store.scope else {**sampled, **store.latest_manifest().indexes})
        for key in read()[1]:
            _require_field(store, key)
        whole, _ = read()
    if whole and ADDED in whole.keys() and not _dates_records(store):  # noqa: SIM118
        whole = whole.rewritten(lambda test, key: PointTest("has_id", []) if key == ADDED else test)
    return indexed_date_matches(store._engine, whole, _fields(store)) if whole and given else whole


def field_types(store: Store) -> dict[str, str | None]:
    """The indexed metadata. Within a scope, only the fields that its own images hold."""
    types = store.manifest.field_types()
    if store.scope is None:
        return types
    seen = store.scope.fields | {*(_sampled_fields(store) or ())}
    return {
        name: kind
        for name, kind in types.items()
        if f"metadata.{name}" in seen or (kind and _is_held(store, f"metadata.{name}"))
    }


def _sampled_fields(store: Store) -> Schemas | None:
    """None if there is no image."""
    sample = [*islice(store._engine.scroll("images", ["metadata"], None, _SAMPLE), _SAMPLE)]
    return {key: None for _, one in sample for key in keys_within(one["metadata"])} if sample else None


def _dates_records(store: Store) -> bool:
    """Until it does, the field has no index, and a server in strict mode would refuse to look in it."""
    return ADDED in store.manifest.indexes or ADDED in store.latest_manifest().indexes


def _with_later_images(test: PointTest) -> Filter:
    """The id of an attached point stands for all its images."""
    places = [*map(place_of_point, test.body)]
    return Filter(should=(test, FieldTest("places", "match", {"any": places})) if places else (test,))


def in_shards(store: Store, shard_keys: Sequence[str]) -> Filter | None:
    """The images of an attached collection's points under these shard keys, or under keys not yet noted."""
    if not (shard_keys and SHARD_KEY in store.manifest.indexes):
        return None
    return Filter(
        should=(FieldTest(SHARD_KEY, "match", {"any": [*shard_keys]}), Absence(SHARD_KEY, "is_empty"))
    )


def field_key(store: Store, typed: str) -> str:
    """A metadata key as `where` would read it. One that no image has is an error."""
    key = key_among(typed, _fields(store))
    user_filter(store, {"must": [{"is_empty": {"key": key}}]}, None)
    return key_among(typed, _fields(store))


def with_other_value(store: Store, key: str, values: Collection[Any]) -> Filter | None:
    """Images that have a value besides these. None unless the field's index can tell which."""
    kind = {"keyword": str, "integer": int}.get(_fields(store).get(f"metadata.{key}") or "")
    if kind is None or not all(type(value) is kind for value in values):
        return None
    return over_metadata({"must": [{"key": key, "match": {"except": [*values]}}]})


def may_have_field(store: Store, name: str) -> bool:
    fields = _fields(store)
    return len(fields) >= MAX_INDEXED_FIELDS or not _unknown(
        [f"metadata.{quoted(name.partition('.')[0])}"], fields
    )


def _fields(store: Store) -> Schemas:
    bulky = {f"metadata.{quoted(name)}": None for name in store.manifest.bulky_fields}
    fields = {**bulky, **_found.get(store, {}), **store.manifest.indexes}
    for key, index in store.manifest.adopted_indexes().items():  # a host decides how its dates are indexed
        if {fields.get(key), index["type"]} == {"datetime", "keyword"}:
            fields[key] = index["type"]
    # Even the names of other tenants' fields are not this one's to learn.
    return {key: fields.get(key) for key in store.scope.fields} if store.scope else fields


def _remember(store: Store, fields: Schemas) -> None:
    if store.scope:
        store.scope.fields = store.scope.fields | {*fields}  # a new set, as other threads may be reading it
    else:
        _found[store] = {**_found.get(store, {}), **fields}


def _unknown(keys: Iterable[str], fields: Schemas) -> list[str]:
    """Those keys that name neither one of the fields nor an object that holds one."""
    return [
        key
        for key in map(_field_of, keys)
        if key not in fields and not any(field.startswith((f"{key}.", f"{key}[")) for field in fields)
    ]


def _field_of(key: str) -> str:
    """parts[0].tags[] reads the field parts[].tags."""
    any_place = re.sub(r'("[^"]*")|\[\d+\]', lambda found: found[1] or "[]", key)
    return re.sub(r"(\[\])+$", "", any_place)


def _require_field(store: Store, key: str) -> None:
    name = key.removeprefix("metadata.")
    try:
        held = _is_held(store, key)
    except StoreError as error:  # as from a server in strict mode, which looks in no field without an index
        raise type(error)(f"{error}{_nearest(store, name)}") from None
    if not held:
        raise InputError(f"no image has the field {name!r}{_nearest(store, name)}")
    _remember(store, {key: None})


def _is_held(store: Store, key: str) -> bool:
    holding = {"should": [{"must_not": [{"is_empty": {"key": key}}]}, {"is_null": {"key": key}}]}
    return any(store._engine.scroll("images", (), holding, 1))


def _nearest(store: Store, name: str) -> str:
    """The end of a message that names the field most like this one."""
    names = sorted(key.removeprefix("metadata.") for key in _fields(store) if key.startswith("metadata."))
    by_lower_case = {one.lower(): one for one in names}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    return f"; the nearest field is {by_lower_case[nearest[0]]!r}" if nearest else ""
