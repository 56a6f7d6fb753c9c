"""Payload indexes, from Qdrant's JSON to Qdrant Edge's classes."""

from collections.abc import Callable
from typing import Any

import qdrant_edge as edge

from roi_qdrant.engines.base import IndexType, Json


def index_params(schema: IndexType) -> Any:
    settings = {"type": schema} if isinstance(schema, str) else dict(schema)
    kind = getattr(edge, f"{settings.pop('type').title()}IndexParams")
    if (
        settings.get("enable_hnsw") is False
    ):  # no graph search needs it, and loading it would slow every opening
        settings.setdefault("memory", "cold")
    return kind(
        **{
            name: _CONVERSIONS[name](value) if name in _CONVERSIONS else value
            for name, value in settings.items()
            if name in _CONVERSIONS or (hasattr(kind, name) and not isinstance(value, dict))
        }
    )


def _member(enumeration: Any) -> Callable[[str], Any]:
    return lambda name: getattr(enumeration, name.title())


def _stopwords(words: str | Json) -> Any:
    listed = {"languages": [words]} if isinstance(words, str) else words
    return edge.StopwordsSet(
        {*map(_member(edge.Language), listed.get("languages", ()))}, {*listed.get("custom", ())}
    )


def _stemmer(stemmer: Json) -> Any:
    language = stemmer.get("language")
    return (
        edge.SnowballParams(_member(edge.SnowballLanguage)(language)) if language else edge.DisabledStemmer()
    )


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "tokenizer": _member(edge.TokenizerType),
    "memory": _member(edge.Memory),
    "stopwords": _stopwords,
    "stemmer": _stemmer,
}
