"""From a ranking to a page: the best images, with copies folded, or the best for each value of a field."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from roi_qdrant.engines.base import Json
from roi_qdrant.filters.qdrant import key_steps, values_at

Group = str | int | float | bool


class Entry(NamedTuple):
    image: int
    copies: tuple[int, ...] = ()
    group: Group | None = None


def groups_under(key: str) -> Callable[[Json], list[Group]]:
    """From metadata to the groups that it belongs to. An image with no such value belongs to none."""
    steps = key_steps(key)
    return lambda metadata: [
        one for one in values_at(metadata, steps) if isinstance(one, Group) and one != ""
    ]


def best_of_each(order: Iterable[int], groups_of: Callable[[int], list[Group]]) -> Iterator[Entry]:
    """The images come best first. One with several values may be the best of each."""
    seen: set[Any] = set()
    for image in order:
        for group in groups_of(image):
            if (mark := (group, isinstance(group, bool))) not in seen:  # True is not 1
                seen.add(mark)
                yield Entry(image, group=group)
