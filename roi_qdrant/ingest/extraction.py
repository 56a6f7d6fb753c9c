"""What a worker does with one image. This is all that a worker process imports."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from roi_qdrant.errors import ImageError, InputError, RoiQdrantError
from roi_qdrant.images.decode import Page, check_box, count_pages, decode, read_file
from roi_qdrant.models import Box, Picture
from roi_qdrant.profiles.parts import Known, Parts
from roi_qdrant.store.schema import Encoded


class Earlier(NamedTuple):
    """What a reindex need not extract again, so long as the content has this hash."""

    hash: str
    pages: Mapping[int, Known]


class Task(NamedTuple):
    source: str | bytes | Picture
    boxes: tuple[Box, ...] = ()  # on the first page
    every_page: bool = False
    earlier: Earlier | None = None


class Done(NamedTuple):
    hash: str
    extractions: dict[int, Encoded]  # by page, from 1, which is always there
    pages: int = 1
    failures: tuple[str, ...] = ()  # of later pages


Outcome = Done | ImageError


def content_hash(content: bytes | Picture) -> str:
    if isinstance(content, Picture):
        content = repr((content.size, content.pixels.shape)).encode() + content.pixels.tobytes()
    return hashlib.sha256(content).hexdigest()[:32]


def run_tasks(parts: Parts, tasks: Sequence[Task]) -> list[Outcome]:
    return [_run(parts, task) for task in tasks]


def _run(parts: Parts, task: Task) -> Outcome:
    try:
        content = read_file(task.source) if isinstance(task.source, str) else task.source
        pages = count_pages(content) if task.every_page and isinstance(content, bytes) else 1
        digest = content_hash(content)
        known = task.earlier.pages if task.earlier and task.earlier.hash == digest else {}
        extractions, failures = {1: _extract(parts, content, task.boxes, known.get(1, {}))}, []
    except ImageError as error:
        return ImageError(error.reason)
    for page in range(2, pages + 1):
        assert isinstance(content, bytes)
        try:
            extractions[page] = _extract(parts, Page(content, page), (), known.get(page, {}))
        except ImageError as error:
            failures.append(f"page {page}: {error.reason}")
    return Done(digest, extractions, pages, tuple(failures))


def _extract(parts: Parts, content: bytes | Page | Picture, boxes: Sequence[Box], known: Known) -> Encoded:
    try:
        picture = content if isinstance(content, Picture) else decode(content, parts.side)
        return parts.encode(picture, [check_box(box, picture.size) for box in boxes], known)
    except InputError as error:
        raise ImageError(getattr(error, "reason", str(error))) from None
    except RoiQdrantError:
        raise
    except Exception as error:  # one odd image must not end a long run
        reason = f"extraction failed: {type(error).__name__}: {' '.join(str(error).split())}"
        raise ImageError(reason) from None
