"""From suspects to groups. Each member is a copy of its group's best, so no chain joins two pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from roi_qdrant.duplicates.stock import NewFile, Stock
from roi_qdrant.errors import ImageError
from roi_qdrant.filters.tree import Filter
from roi_qdrant.ingest.pool import Workers
from roi_qdrant.models import ImageId
from roi_qdrant.profiles.library import Library
from roi_qdrant.progress import Progress
from roi_qdrant.search.copies import Relation
from roi_qdrant.store.finder import Finder

_LOOKED_UP = 48
_LEAST_SHARED = 0.04  # of an image's score against itself: about four of the words that are looked up
Group = dict[int, Relation]


@dataclass(frozen=True)
class Duplicate:
    id: ImageId | None  # None for a new file
    path: str | None
    relation: Relation  # to the first of its group
    size: tuple[int, int]
    bytes: int
    page: int | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    hash: str = field(default="", repr=False)

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "page" or value}


def find_duplicates(
    library: Library,
    files: Sequence[NewFile] | None,
    filter: Filter | None,
    workers: Workers,
    progress: Progress,
    unreadable: Callable[[ImageError], object],
) -> list[list[Duplicate]]:
    stock = Stock(library, filter, progress)
    wanted = None if files is None else stock.add(files, workers, unreadable)
    if not stock.shots:
        return []
    grouping = _Grouping(library, stock, filter, progress)
    groups = [*(grouping.of_all() if wanted is None else grouping.around(wanted))]
    records = stock.records(image for group in groups for image in group)

    def member(image: int, relation: Relation) -> Duplicate:
        (hash, page, source), record = stock.shots[image], records.get(image)
        width, height = grouping.sizes[image].tolist()
        id, metadata = (record.id, record.metadata) if record else (None, {})
        path = source if isinstance(source, str) else None
        return Duplicate(id, path, relation, (width, height), stock.bytes[image], page, metadata, hash)

    # The rest of a group is no longer a set of spares if one of it was removed meanwhile.
    whole = [group for group in groups if all(image in records or stock.is_new(image) for image in group)]
    return [[member(*one) for one in group.items()] for group in whole]


class _Grouping:
    def __init__(self, library: Library, stock: Stock, filter: Filter | None, progress: Progress) -> None:
        self._stock, self._progress = stock, progress
        self._copies, self.sizes = stock.copies()
        self._part, self._finder = library.parts.keypoints, Finder(library.store, filter)
        self._numbers = {key: number for number, key in enumerate(stock.keys)}
        self._twins: dict[object, list[int]] = defaultdict(list)
        for number, shot in enumerate(stock.shots):
            self._twins[shot.content].append(number)

    def of_all(self) -> Iterator[Group]:
        return self._groups(range(len(self.sizes)), self._suspects)

    def around(self, wanted: Sequence[int]) -> Iterator[Group]:
        """The groups that hold any of these."""
        relatives: dict[int, set[int]] = defaultdict(set)
        for done, image in enumerate(wanted, 1):
            family = {image, *self._copies.of(image, sorted(self._suspects(image) - {image}))}
            for one in family:
                relatives[one] |= family
            self._progress("Looking for copies", done, len(wanted))
        asked = {*wanted}
        return (group for group in self._groups(relatives, relatives.__getitem__) if asked & group.keys())

    def _groups(self, images: Iterable[int], suspects_of: Callable[[int], set[int]]) -> Iterator[Group]:
        order = sorted(images, key=self._worth)
        left = {image: place for place, image in enumerate(order)}
        frames: dict[int, set[int]] = defaultdict(set)
        for done, best in enumerate(order, 1):
            self._progress("Comparing", done, len(order))
            if best not in left:
                continue
            suspects = [one for one in suspects_of(best) | frames[best] if one in left and one != best]
            kin = self._copies.of(best, sorted(suspects, key=left.__getitem__))
            # A picture with bars or a caption has more pixels than its original, yet should follow it.
            inner = [one for one in kin if kin[one].is_framed and left[one] > left[best]]
            if inner:
                frames[inner[0]].add(best)
                continue
            group: Group = {best: "best"}
            group |= {one: kin[one].relation for one in kin}
            for image in group:
                del left[image]
            if kin:
                yield group

    def _worth(self, image: int) -> tuple[Any, ...]:
        """Lower is better. Of equal files, the one that is indexed and has no "copy" in its name."""
        stock, source = self._stock, self._stock.shots[image].source
        name = source if isinstance(source, str) else ""
        return -int(np.prod(self.sizes[image])), -stock.bytes[image], stock.is_new(image), len(name), name

    def _suspects(self, image: int) -> set[int]:
        twins = self._twins[self._stock.shots[image].content]
        return {*twins, *self._copies.thumbnails.neighbours(image), *self._sharing_words(image)}

    def _sharing_words(self, image: int) -> list[int]:
        if self._part is None or not (blobs := self._stock.keypoints([image])):
            return []
        from roi_qdrant.profiles.keypoints import short_probe
        from roi_qdrant.profiles.keypoints.codec import KEYPOINTS
        from roi_qdrant.profiles.keypoints.profile import WORDS

        probe = short_probe(blobs[image][KEYPOINTS])
        scores = self._finder.matching(self._part.qualified(WORDS), probe, _LOOKED_UP) if probe[0] else {}
        least = _LEAST_SHARED * max(scores.values(), default=0)
        return [self._numbers[key] for key, one in scores.items() if one >= least and key in self._numbers]
