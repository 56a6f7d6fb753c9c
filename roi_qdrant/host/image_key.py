"""How a point of an attached collection names its image, and whether that is still the image we indexed."""

import json
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from roi_qdrant.engines.base import Json
from roi_qdrant.fetching.urls import unsigned, with_urls
from roi_qdrant.filters.qdrant import key_steps
from roi_qdrant.ids import short_hash
from roi_qdrant.store.metadata import field_in
from roi_qdrant.store.records import Found


def value_at(payload: Json, key: str) -> Any:
    """None if there is none. A key with `[]` gives one flat list."""
    if key in payload:
        return payload[key]
    steps: list[str | int | None] = []
    for name, brackets in key_steps(key):
        places = brackets[1:-1].split("][") if brackets else ()
        steps += [name, *(int(place) if place else None for place in places)]
    return _follow(payload, steps)


def _follow(value: Any, steps: Sequence[str | int | None]) -> Any:
    """A step is a field's name, a place in a list, or None for every place."""
    for taken, step in enumerate(steps, 1):
        if isinstance(step, str):
            value = field_in(value, step)
        elif step is not None:
            value = value[step] if isinstance(value, list) and step < len(value) else None
        elif value != []:
            found = [_follow(one, steps[taken:]) for one in (value if isinstance(value, list) else [value])]
            lists = [one if isinstance(one, list) else [one] for one in found if one is not None]
            return [one for some in lists for one in some] if lists else None
        else:
            break
    return value


def digest_of(value: Any) -> str:
    """Of what a key holds. A URL that is signed afresh still names the same image."""
    return str(short_hash(json.dumps(with_urls(value, unsigned), sort_keys=True, default=str).encode()))


def names_other_image(live: Json, image: Found, whole: bool) -> bool:
    """Unless the `live` payload is `whole`, what it omits tells nothing."""
    copy, key, path = image.shared_metadata, image.path_key, image.path
    if image.key_digest:
        value = value_at(live, key)
        pairs = [(None if value is None else digest_of(value), image.key_digest)]
    elif live == copy:
        return False
    elif key:
        pairs = [(value_at(live, key), value_at(copy, key))]
    else:  # the fields that mention the file, or else all that the loader saw
        now, then = dict(_leaves(live)), dict(_leaves(copy))
        name = path and PurePath(path).name
        naming = [steps for steps, value in then.items() if name and name in unquote(str(value))]
        pairs = [(now.get(steps), then.get(steps)) for steps in naming or now.keys() | then.keys()]
    return any(new != old and (whole or None not in (new, old)) for new, old in pairs)


def _leaves(value: Any, steps: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, (*steps, name))
    else:
        yield steps, value
