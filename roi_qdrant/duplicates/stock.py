"""The images among which duplicates are sought: those of the index, and then any new files."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from roi_qdrant.batching import batched
from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.filters.tree import Filter
from roi_qdrant.ids import Key
from roi_qdrant.images.discover import images_at
from roi_qdrant.ingest.extraction import Task
from roi_qdrant.ingest.pool import Workers, run_jobs
from roi_qdrant.ingest.wanted import canonical
from roi_qdrant.models import FIRST, Array
from roi_qdrant.profiles import resolve_parts
from roi_qdrant.profiles.library import Library
from roi_qdrant.profiles.parts import PACKED
from roi_qdrant.progress import Progress
from roi_qdrant.search.copies import Copies, Shot
from roi_qdrant.search.pool import Pool, ranking_blobs
from roi_qdrant.store.records import StoredImage
from roi_qdrant.store.schema import Blobs

NewFile = str | os.PathLike[str] | bytes


class Stock:
    """Images are known by their number. The first `len(keys)` are the index's."""

    def __init__(self, library: Library, filter: Filter | None, progress: Progress) -> None:
        self._library, self._progress = library, progress
        self.keys: list[Key] = []
        self.shots: list[Shot] = []
        self.bytes: list[int] = []
        self._thumbnails: list[Array] = []
        self._sizes: list[Array] = []
        self._new_keypoints: dict[int, Blobs] = {}
        for page in batched(library.store.stream(ranking_blobs(library), filter), 1000):
            pool = Pool.of(library, [*page])
            self.keys += [image.key for image in page]
            self.shots += map(Shot.of, page)
            self.bytes += [image.bytes for image in page]
            self._thumbnails.append(pool.thumbnails.copy())  # a view would keep every vector alive
            self._sizes.append(pool.sizes.copy())
            progress("Reading the index", len(self.keys), None)

    def is_new(self, image: int) -> bool:
        return image >= len(self.keys)

    def add(
        self, files: Sequence[NewFile], workers: Workers, unreadable: Callable[[ImageError], object]
    ) -> list[int]:
        """Returns the numbers of these files. One that is indexed is not added again."""
        sources = [*dict.fromkeys(_sources(files, unreadable))]
        wanted = {*sources}
        numbers = [number for number, shot in enumerate(self.shots) if shot.source in wanted]
        indexed = {self.shots[number].source for number in numbers}
        jobs = [(source, Task(source, every_page=True)) for source in sources if source not in indexed]
        # Any part's thumbnail will do, so none that needs a network is run.
        keypoints = self._library.parts.keypoints
        parts = resolve_parts(keypoints or "visual")
        for done, (source, outcome) in enumerate(run_jobs(workers, parts, jobs), 1):
            self._progress("Reading the new files", done, len(jobs))
            if isinstance(outcome, ImageError):
                unreadable(ImageError(outcome.reason, source if isinstance(source, str) else None))
                continue
            for page, encoded in outcome.extractions.items():
                stack, thumbnails = parts.scorers[FIRST].packer.unpack([encoded.blobs[PACKED]])
                numbers.append(len(self.shots))
                self.shots.append(Shot(outcome.hash, page if outcome.pages > 1 else None, source))
                self.bytes.append(os.path.getsize(source) if isinstance(source, str) else len(source))  # noqa: PTH202
                self._thumbnails.append(thumbnails.copy())
                self._sizes.append(stack.sizes.copy())
                if keypoints:
                    self._new_keypoints[numbers[-1]] = keypoints.own_blobs(encoded.blobs)
        return numbers

    def copies(self) -> tuple[Copies, Array]:
        """The test, and each image's width and height."""
        sizes, keypoints = (
            np.concatenate(self._sizes),
            self.keypoints if self._library.parts.keypoints else None,
        )
        return Copies(self.shots, np.concatenate(self._thumbnails), sizes, keypoints), sizes

    def records(self, images: Iterable[int]) -> dict[int, StoredImage]:
        numbers = {self.keys[image]: image for image in images if not self.is_new(image)}
        pages = (self._library.store.get(keys) for keys in batched(numbers, 1000))
        return {numbers[key]: record for page in pages for key, record in page.items()}

    def keypoints(self, images: Sequence[int]) -> Mapping[int, Blobs]:
        part = self._library.parts.keypoints
        assert part is not None
        numbers = {self.keys[image]: image for image in images if not self.is_new(image)}
        stored = self._library.store.blobs([*numbers], [*map(part.qualified, part.blob_names)])
        new = {image: self._new_keypoints[image] for image in images if self.is_new(image)}
        return {numbers[key]: part.own_blobs(blobs) for key, blobs in stored.items()} | new


def _sources(files: Sequence[NewFile], unreadable: Callable[[ImageError], object]) -> Iterator[str | bytes]:
    for file in files:
        if isinstance(file, bytes):
            yield file
        elif isinstance(file, str | os.PathLike):
            yield from images_at(canonical(file), unreadable)
        else:
            raise InputError(f"new files are given as paths, folders or bytes, not as {file!r:.60}")
