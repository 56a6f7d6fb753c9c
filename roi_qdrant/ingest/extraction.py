"""What a worker does with one image. This is all that a worker process imports."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from roi_qdrant.errors import ImageError, InputError, RoiQdrantError
from roi_qdrant.ids import MAX_REGIONS
from roi_qdrant.images.decode import Page, check_box, count_pages, decode, read_file
from roi_qdrant.models import KINDS, Box, Features, Picture
from roi_qdrant.profiles import Profile, Space
from roi_qdrant.search.copies import THUMBNAIL_SIDE
from roi_qdrant.store.records import Extraction

_LARGEST = 60_000  # float16, in which servers keep vectors, overflows just above


class Task(NamedTuple):
    source: str | bytes | Picture
    boxes: tuple[Box, ...] = ()  # on the first page
    every_page: bool = False


class Done(NamedTuple):
    hash: str
    extractions: dict[int, Extraction]  # by page, from 1, which is always there
    pages: int = 1
    failures: tuple[str, ...] = ()  # of later pages


Outcome = Done | ImageError


def content_hash(content: bytes | Picture) -> str:
    if isinstance(content, Picture):
        content = repr((content.size, content.pixels.shape)).encode() + content.pixels.tobytes()
    return hashlib.sha256(content).hexdigest()[:32]


def run_tasks(profile: Profile, tasks: Sequence[Task]) -> list[Outcome]:
    return [_run(profile, task) for task in tasks]


def _run(profile: Profile, task: Task) -> Outcome:
    try:
        content = read_file(task.source) if isinstance(task.source, str) else task.source
        pages = count_pages(content) if task.every_page and isinstance(content, bytes) else 1
        extractions, failures = {1: _extract(profile, content, task.boxes)}, []
    except ImageError as error:
        return ImageError(error.reason)
    for page in range(2, pages + 1):
        assert isinstance(content, bytes)
        try:
            extractions[page] = _extract(profile, Page(content, page), ())
        except ImageError as error:
            failures.append(f"page {page}: {error.reason}")
    return Done(content_hash(content), extractions, pages, tuple(failures))


def _extract(profile: Profile, content: bytes | Page | Picture, boxes: Sequence[Box]) -> Extraction:
    try:
        picture = content if isinstance(content, Picture) else decode(content, profile.side)
        features = profile.extract(picture, [check_box(box, picture.size) for box in boxes])
        check_features(profile, features)
    except InputError as error:
        raise ImageError(getattr(error, "reason", str(error))) from None
    except RoiQdrantError:
        raise
    except Exception as error:  # one odd image must not end a long run
        reason = f"extraction failed: {type(error).__name__}: {' '.join(str(error).split())}"
        raise ImageError(reason) from None
    return Extraction(features, _thumbnail(picture))


def _thumbnail(picture: Picture) -> np.ndarray:
    # In two steps, because OpenCV averages quickly only by whole factors.
    even = cv2.resize(picture.pixels, (16 * THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(even, (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA).ravel()


def check_features(profile: Profile, features: Features) -> None:
    """Edge stores whatever it is given, and some of it leaves a shard that cannot be opened."""
    count, spaces = len(features.kinds), (profile.global_space, profile.region_space)
    if not 1 <= count <= MAX_REGIONS or not set(features.kinds) <= set(KINDS):
        raise ImageError(f"the profile gave {count} regions: it must give 1 to {MAX_REGIONS}, of known kinds")
    indexed = profile.index_vectors(features)
    expected = {
        "vector": (features.vector, (spaces[0].size,)),
        "vectors": (features.vectors, (count, spaces[1].size)),
        "indexed vector": (indexed[0], (_indexed_size(spaces[0]),)),
        "indexed vectors": (indexed[1], (count, _indexed_size(spaces[1]))),
        "weights": (features.weights, (count,)),
        "centroids": (features.centroids, (count, 2)),
        "colors": (features.colors, (count, features.colors.shape[-1])),
        "textures": (features.textures, (count, features.textures.shape[-1])),
        "boxes": (features.boxes / max(features.size), (count, 4)),
        "sketch": (features.sketch, (profile.sketch_size,)),
    }
    for name, (array, shape) in expected.items():
        if array.shape != shape:
            raise ImageError(f"the profile gave {name} of shape {array.shape}, not {shape}")
    if not np.abs(np.concatenate([array.ravel() for array, _ in expected.values()])).max() < _LARGEST:
        raise ImageError("the profile gave a number that is not finite, or too large to store")


def _indexed_size(space: Space) -> int:
    return space.indexed_size or space.size
