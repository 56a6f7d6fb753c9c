"""How each of some images is related to a better one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from roi_qdrant.images.decode import Page
from roi_qdrant.models import Array
from roi_qdrant.search.copies.pixels import files_agree
from roi_qdrant.search.copies.thumbnails import Thumbnails
from roi_qdrant.store.records import Found
from roi_qdrant.store.schema import Blobs

if TYPE_CHECKING:
    from roi_qdrant.search.copies.edits import Overlap

Relation = Literal["best", "same bytes", "re-encoded or resized", "turned or mirrored", "cropped or edited"]

_PATIENCE = 3  # pages of text all look alike at a glance, and reading every pair would never end


class Shot(NamedTuple):
    hash: str
    page: int | None
    source: str | bytes | None

    @classmethod
    def of(cls, image: Found) -> Shot:
        return cls(image.hash, image.page, image.path)

    @property
    def content(self) -> tuple[str, int | None]:
        return self.hash, self.page


class Kin(NamedTuple):
    relation: Relation
    is_framed: bool = False  # whether the better one is only this one with a plain border


class Copies:
    """Among N images. `keypoints` fetches that part's blobs of some of them, if the index has it."""

    def __init__(
        self,
        shots: Sequence[Shot],
        thumbnails: Array,
        sizes: Array,
        keypoints: Callable[[Sequence[int]], Mapping[int, Blobs]] | None,
    ) -> None:
        self.thumbnails = Thumbnails(thumbnails, sizes)
        self._shots, self._sizes, self._keypoints = shots, sizes, keypoints
        self._cells = thumbnails

    def case(self, best: int, others: Sequence[int]) -> Callable[[], dict[int, Kin]]:
        """`of`, with all that it needs fetched, for another process to run."""
        images = [best, *others]
        shots, blobs = [self._shots[one] for one in images], self._keypoints and self._keypoints(images)
        return partial(_solve, images, shots, self._cells[images], self._sizes[images], blobs)

    def of(self, best: int, others: Sequence[int]) -> dict[int, Kin]:
        """Those of the others that are copies of `best`, in the order given."""
        kin = {
            one: Kin("same bytes") for one in others if self._shots[one].content == self._shots[best].content
        }
        rest = [one for one in others if one not in kin]
        glances = self.thumbnails.glance(best, np.array(rest, int))
        misses = 0
        for one, glance in glances.items():
            if glance.is_sure or misses < _PATIENCE:
                agree = self._files_agree(best, one, glance.orientation)
                if agree or (agree is None and glance.is_sure):
                    kin[one] = Kin("turned or mirrored" if glance.orientation else "re-encoded or resized")
                misses += one not in kin
        for one, overlap in self._overlaps(best, [one for one in rest if one not in kin]).items():
            # In the same frame, and with nothing laid over it, it may be the next shot from a tripod.
            is_edit = overlap.orientation is None or overlap.is_overlaid
            if is_edit or self._files_agree(best, one, overlap.orientation or 0, retoned=True) is not False:
                kin[one] = Kin("cropped or edited", overlap.is_frame)
        return {one: kin[one] for one in others if one in kin}

    def _files_agree(self, best: int, other: int, orientation: int, retoned: bool = False) -> bool | None:
        ours, theirs = self._shots[best], self._shots[other]
        if not (ours.source and theirs.source):
            return None
        files = Page(ours.source, ours.page), Page(theirs.source, theirs.page)
        return files_agree(files, self._sizes[[best, other]], orientation, retoned)

    def _overlaps(self, best: int, others: list[int]) -> dict[int, Overlap]:
        if not (self._keypoints and others):
            return {}
        from roi_qdrant.search.copies.edits import overlaps

        blobs = dict(self._keypoints([best, *others]))
        return dict(overlaps(blobs.pop(best), blobs, self._sizes, best)) if best in blobs else {}


def _solve(
    images: list[int], shots: list[Shot], thumbnails: Array, sizes: Array, blobs: Mapping[int, Blobs] | None
) -> dict[int, Kin]:
    def keypoints(places: Sequence[int]) -> dict[int, Blobs]:
        return {place: blobs[images[place]] for place in places if blobs and images[place] in blobs}

    kin = Copies(shots, thumbnails, sizes, keypoints if blobs else None).of(0, range(1, len(images)))
    return {images[place]: one for place, one in kin.items()}
