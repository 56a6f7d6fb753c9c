"""Take images out of an index. Their files are never touched."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from roi_qdrant.errors import InputError
from roi_qdrant.fetching.urls import is_url, unsigned
from roi_qdrant.filters.tree import Filter
from roi_qdrant.ids import key_of
from roi_qdrant.ingest.pages import with_pages
from roi_qdrant.ingest.wanted import canonical
from roi_qdrant.search.examples import Stored
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.store import Store


def remove(store: Store, targets: Any, filter: Filter | None, dry_run: bool) -> int:
    if targets is None and filter is None:
        raise InputError("say what to remove: ids, files, folders or a filter")
    records = [*store.scan(filter)] if targets is None else _named(store, targets, filter)
    if records and filter and filter.negates and len(records) == store.count():
        raise InputError(
            "the filter spares no image, as with a misspelt value; nothing was removed. "
            "To empty the index, name its folders and give no filter"
        )
    records = with_pages(store, records)
    if not dry_run:
        store.delete(records)
    return len(records)


def _named(store: Store, targets: Any, filter: Filter | None) -> list[StoredImage]:
    """Text is an id or a path, whichever the index knows. A `Path` is always a path."""
    several = isinstance(targets, Iterable) and not isinstance(targets, str | bytes)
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
    _refuse_ambiguous(store, {text: found[key] for text, key in text_keys.items() if key in found})
    if store.manifest.host:
        found |= {record.key: record for record in store.later_images([*keys, *text_keys.values()])}
    found |= {record.key: record for record in store.under(map(_place, [*paths, *unknown]))}
    passing = store.existing([*found], filter) if filter else found
    return [found[key] for key in passing]


def _place(name: Any) -> str:
    return unsigned(name).rstrip("/") if is_url(name) else canonical(name)


def _refuse_ambiguous(store: Store, by_id: dict[str, StoredImage]) -> None:
    paths = {canonical(text): text for text in by_id if "\0" not in text}
    for record in store.under(paths):
        for path in (str(one) for one in (Path(record.path or ""), *Path(record.path or "").parents)):
            if (text := paths.get(path)) and by_id[text].path != record.path:
                raise InputError(
                    f"{text!r} is both an id and an indexed path, so nothing was removed: write {path} for "
                    f"the path, or give the id with --id (in Python, as Stored({text!r}))"
                )
