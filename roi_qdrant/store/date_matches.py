"""`match` on a field of dates, whose one payload index answers only ranges."""

from typing import Any

from roi_qdrant.dates import is_date
from roi_qdrant.engines.base import Engine, Json, all_of, with_keys
from roi_qdrant.errors import StoreError
from roi_qdrant.filters.qdrant import nested_prefix
from roi_qdrant.filters.where import Schemas, same_moment


def indexed_date_matches(engine: Engine, filter: Json, schemas: Schemas) -> Json:
    """The scoped filter, with each such match narrowed to its moment by the index.

    A server in strict mode refuses the comparison of text that would follow, so there the moment decides.
    """
    exact = _rewritten(filter, "", schemas, as_text=True)
    if exact != filter:
        try:
            any(engine.scroll("images", (), all_of(with_keys([0]), exact), 1))
        except StoreError as error:
            if type(error) is not StoreError:
                raise
            return _rewritten(filter, "", schemas, as_text=False)
    return exact


def _rewritten(part: Any, prefix: str, schemas: Schemas, as_text: bool) -> Any:
    match part:
        case {"key": key, "match": {"value": str(texts)} | {"any": [str(), *_] as texts}} if (
            schemas.get(prefix + key) == "datetime"
        ):
            dates = filter(is_date, [texts] if isinstance(texts, str) else texts)
            if moments := [{"key": key, **same_moment(date)} for date in dates]:
                return {"must": [{"should": moments}, *([part] if as_text else [])]}
        case {"key": key, "filter": inner}:
            return {"key": key, "filter": _rewritten(inner, nested_prefix(prefix + key), schemas, as_text)}
        case dict() if "key" not in part and "has_id" not in part:
            return {name: _rewritten(inner, prefix, schemas, as_text) for name, inner in part.items()}
        case list():
            return [_rewritten(inner, prefix, schemas, as_text) for inner in part]
    return part
