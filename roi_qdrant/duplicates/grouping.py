"""From suspects to groups. Each member is a copy of its group's best, so no chain joins two pictures."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from roi_qdrant.batching import batched
from roi_qdrant.duplicates.stock import NewFile, Stock
from roi_qdrant.errors import ImageError, RoiQdrantError
from roi_qdrant.filters.tree import Filter
from roi_qdrant.ingest.pool import LocalWorkers, local_workers
from roi_qdrant.models import ImageId
from roi_qdrant.profiles.library import Library
from roi_qdrant.progress import Progress
from roi_qdrant.search.copies import Kin, Relation
from roi_qdrant.store.finder import Finder

_LOOKED_UP = 48
_LEAST_SHARED = 0.04  # of an image's score against itself: about four of the words that are looked up
_WORTH_WORKERS = 200  # images: for fewer, starting the processes takes longer than the work
_AHEAD = 4  # comparisons that wait for each worker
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
    workers: LocalWorkers,
    progress: Progress,
    unreadable: Callable[[ImageError], object],
) -> list[list[Duplicate]]:
    stock = Stock(library, filter, progress)
    wanted = None if files is None else stock.add(files, workers, unreadable)
    if not stock.shots:
        return []
    is_large = len(stock.shots if wanted is None else wanted) >= _WORTH_WORKERS
    grouping = _Grouping(library, stock, filter, workers if is_large else local_workers(0), progress)
    try:
        groups = [*(grouping.of_all() if wanted is None else grouping.around(wanted))]
    except BrokenExecutor:
        raise RoiQdrantError("a worker died, perhaps for lack of memory: try fewer workers") from None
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
    def __init__(
        self, library: Library, stock: Stock, filter: Filter | None, workers: LocalWorkers, progress: Progress
    ) -> None:
        self._stock, self._workers, self._progress = stock, workers, progress
        workers.expect(workers.size)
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
        done = 0
        for batch in batched(wanted, _AHEAD * self._workers.size + 1):
            cases = {image: self._compare(image, sorted(self._suspects(image) - {image})) for image in batch}
            for image, case in cases.items():
                family = {image, *case.result()}
                for one in family:
                    relatives[one] |= family
            self._progress("Looking for copies", done := done + len(batch), len(wanted))
        asked = {*wanted}
        return (group for group in self._groups(relatives, relatives.__getitem__) if asked & group.keys())

    def _groups(self, images: Iterable[int], suspects_of: Callable[[int], set[int]]) -> Iterator[Group]:
        order = sorted(images, key=self._worth)
        left = {image: place for place, image in enumerate(order)}
        frames: dict[int, set[int]] = defaultdict(set)
        pending: deque[tuple[set[int], int, Future[dict[int, Kin]]]] = deque()

        def settle() -> Iterator[Group]:
            _, best, future = pending.popleft()
            kin = future.result()
            # A picture with bars or a caption has more pixels than its original, yet should follow it.
            if inner := [one for one in kin if kin[one].is_framed and left[one] > left[best]]:
                frames[inner[0]].add(best)
                return
            for image in (best, *kin):
                del left[image]
            if kin:
                yield {best: "best", **{one: kin[one].relation for one in kin}}

        def settle_about(images: set[int]) -> Iterator[Group]:
            """Comparisons that share no image run side by side, and end as they would in turn."""
            while any(images & held for held, _, _ in pending):
                yield from settle()

        for done, best in enumerate(order, 1):
            self._progress("Comparing", done, len(order))
            yield from settle_about({best})
            if best not in left:
                continue
            suspects = (suspects_of(best) | frames[best]) - {best}
            yield from settle_about(suspects)
            if not (others := sorted((one for one in suspects if one in left), key=left.__getitem__)):
                del left[best]
                continue
            pending.append(({best, *others}, best, self._compare(best, others)))
            if len(pending) > _AHEAD * self._workers.size:
                yield from settle()
        while pending:
            yield from settle()

    def _compare(self, best: int, others: list[int]) -> Future[dict[int, Kin]]:
        return self._workers.call(self._copies.case(best, others))

    def _worth(self, image: int) -> tuple[Any, ...]:
        """Lower is better. Of equal files, the one that is indexed and has no "copy" in its name."""
        stock, source = self._stock, self._stock.shots[image].source
        name = source if isinstance(source, str) else ""
        return -int(np.prod(self.sizes[image])), -stock.bytes[image], stock.is_new(image), len(name), name

    def _suspects(self, image: int) -> set[int]:
        twins = self._twins[self._stock.shots[image].content]
        return {*twins, *self._copies.thumbnails.alike(image), *self._sharing_words(image)}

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
