"""How a point of an attached collection names its image, and whether that is still the image we indexed."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from roi_qdrant.engines.base import Json
from roi_qdrant.filters.qdrant import key_steps
from roi_qdrant.store.metadata import field_in


def value_at(payload: Json, key: str) -> Any:
    """None if there is none."""
    if key in payload:
        return payload[key]
    value: Any = payload
    for name, brackets in key_steps(key):
        value = field_in(value, name)
        for place in map(int, brackets[1:-1].split("][")) if brackets else ():
            value = value[place] if isinstance(value, list) and place < len(value) else None
    return value


def names_other_image(live: Json, copy: Json, key: str, path: str | None, whole: bool) -> bool:
    """`copy` is the payload as it was attached. Unless `live` is `whole`, what it omits tells nothing."""
    if live == copy:
        return False
    if key:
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
