"""Take images out of an index. Their files are never touched."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from roi_qdrant.errors import InputError
from roi_qdrant.ingest.wanted import canonical
from roi_qdrant.search.examples import Stored
from roi_qdrant.store.engine import Json
from roi_qdrant.store.filters import over_metadata
from roi_qdrant.store.ids import key_of
from roi_qdrant.store.layout import Store
from roi_qdrant.store.where import Where, split_where


def remove(store: Store, targets: Any, filter: Json | None, where: Where) -> int:
    """Text is an id if some image has that id, and otherwise a path. A `Path` is always a path."""
    several = isinstance(targets, Iterable) and not isinstance(targets, str | bytes)
    if targets is None and filter is None:
        raise InputError("say what to remove: ids, files, folders or a filter")
    for key, _, _ in split_where(where, store.manifest.indexes):
        # Every image would pass `!=` on a misspelt key.
        holders = over_metadata({"must_not": {"is_empty": {"key": key}}})
        if store.engine.count("images") and not any(store.engine.scroll("images", (), holders, 1)):
            raise InputError(f"no image has the field {key!r}; nothing was removed")
    if targets is None:
        records = [*store.scan(filter)]
    else:
        named = [*targets] if several else [targets]
        paths: list[Any] = [one for one in named if isinstance(one, os.PathLike)]
        texts = {one: None for one in named if isinstance(one, str)}
        keys = [
            key_of(one.id if isinstance(one, Stored) else one)
            for one in named
            if not isinstance(one, str | os.PathLike)
        ]
        text_keys = {}
        for text in texts:
            with suppress(InputError):  # too long for an id, or not UTF-8
                text_keys[text] = key_of(text)
        found = store.get([*keys, *text_keys.values()])
        unknown = [text for text in texts if text_keys.get(text) not in found]
        found |= {record.key: record for record in store.under(map(canonical, [*paths, *unknown]))}
        passing = store.engine.retrieve("images", [*found], (), filter) if filter and found else found
        records = [found[key] for key in passing]
    store.delete(records)
    return len(records)
