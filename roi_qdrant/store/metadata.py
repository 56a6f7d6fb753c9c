"""Users' metadata: what may be stored, which fields get payload indexes, and what BM25 reads."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from roi_qdrant.dates import is_date
from roi_qdrant.engines.base import Json, Sparse
from roi_qdrant.errors import InputError
from roi_qdrant.filters.plain import plain_value
from roi_qdrant.filters.qdrant import quoted

MAX_METADATA_BYTES = 1 << 20
MAX_INDEXED_FIELDS = 32
_BULKY_CHARACTERS = 256
_MAX_DEPTH = 32
_NODE = "_node_content"
_SCHEMAS = {bool: "bool", int: "integer", float: "float", str: "keyword"}
_WIDER = {frozenset({"integer", "float"}): "float", frozenset({"datetime", "keyword"}): "keyword"}


def clean_metadata(metadata: Any) -> Json:
    """A copy that either engine stores unchanged."""
    if not isinstance(metadata, Mapping):
        raise InputError(f"metadata must be a mapping, not {type(metadata).__name__}")
    try:
        text = json.dumps(dict(metadata), ensure_ascii=False, default=plain_value).encode()
        if len(text) > MAX_METADATA_BYTES:
            raise ValueError(f"it is over {MAX_METADATA_BYTES >> 20} MiB")
        clean = json.loads(text, parse_int=_int64, parse_constant=_finite)
        if _depth(clean) > _MAX_DEPTH:
            raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the metadata cannot be stored: {error}") from None
    return clean


def _finite(constant: str) -> None:
    if constant != "NaN":  # which is how NumPy and pandas write a missing value
        raise ValueError(f"it holds {constant}")


def _int64(digits: str) -> int:
    if not -(2**63) <= int(digits) < 2**64:
        raise ValueError(f"{digits} needs more than 64 bits; store it as text")
    return int(digits)


def _depth(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, inner), default=0)


def bulky_fields(metadata: Json) -> set[str]:
    return {name for name, value in metadata.items() if len(str(value)) > _BULKY_CHARACTERS}


def field_schemas(metadata: Json) -> Iterator[tuple[str, str]]:
    """(payload key, index type) for every value within that an index can hold."""
    for key, value in _values(metadata, "metadata"):
        if isinstance(value, dict) and value:
            yield key, "geo"
        elif is_date(value):
            yield key, "datetime"
        elif type(value) in _SCHEMAS and not (isinstance(value, str) and len(value) > _BULKY_CHARACTERS):
            yield key, _SCHEMAS[type(value)]


def keys_within(metadata: Json) -> Iterator[str]:
    """The payload key of every field, even one that is null, empty or long."""
    return (key for key, _ in _values(metadata, "metadata"))


def _values(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    """Each innermost value under the key that a filter reads it by. A place on the globe is one value."""
    if value and isinstance(value, dict) and value.keys() != {"lat", "lon"}:
        for name, inner in value.items():
            if name and '"' not in name:
                yield from _values(inner, f"{key}.{quoted(name)}")
    elif value and isinstance(value, list):
        for inner in value:
            if isinstance(inner, dict) and inner.keys() != {"lat", "lon"}:
                yield from _values(inner, f"{key}[]")
            else:
                yield key, None if isinstance(inner, list) else inner
    else:
        yield key, value


def merge_schemas(known: str | None, seen: str) -> str | None:
    """An index answers for its own type alone, so a field of mixed types must go without."""
    return seen if known == seen else _WIDER.get(frozenset({known or "", seen}))


def text_vector(metadata: Json, fields: Sequence[str] | None) -> Sparse | None:
    if fields is None:
        if _NODE in metadata:  # the rest of it is LlamaIndex's own keys and templates
            metadata = metadata | {_NODE: field_in(metadata[_NODE], "text")}
        words = [word for word in _scalars(metadata) if isinstance(word, str)]
    else:
        words = [str(word) for name in fields for word in _scalars(_field(metadata, name))]
    return _sparse(_bm25().embed_document(" ".join(words))) if words else None


def query_vector(text: str) -> Sparse | None:
    return _sparse(_bm25().embed_query(text.encode(errors="replace").decode()))


def field_in(value: Any, name: str) -> Any:
    """Of an object, or of one kept as JSON text, as LlamaIndex keeps its nodes."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value.get(name) if isinstance(value, dict) else None


def _field(metadata: Any, name: str) -> Any:
    if not isinstance(metadata, dict):
        return None
    first, _, rest = name.partition(".")
    return metadata[name] if name in metadata else _field(metadata.get(first), rest)


def _scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _scalars(inner)
    elif value is not None:
        yield value


def _sparse(vector: Any) -> Sparse | None:
    return (vector.indices, vector.values) if vector.indices else None


@cache
def _bm25() -> Any:
    from qdrant_edge import Bm25, Bm25Config

    return Bm25(Bm25Config(avg_len=24, ascii_folding=True))  # titles and captions, not articles
