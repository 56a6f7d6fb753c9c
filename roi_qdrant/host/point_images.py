"""From a point of an attached collection to its images: by a key of its payload, or by the user's loader."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.fetching.access import UrlAccess
from roi_qdrant.fetching.urls import is_url, masked, unsigned, with_urls
from roi_qdrant.filters.qdrant import key_steps
from roi_qdrant.host.image_key import value_at
from roi_qdrant.ingest.extraction import content_hash
from roi_qdrant.ingest.loader import HostPoint, Loader, load_with
from roi_qdrant.ingest.wanted import Wanted, is_gone
from roi_qdrant.store.records import StoredImage

MAX_IMAGES = 256
Image = Wanted | InputError  # one image that fails leaves the point's others alone
Numbered = Mapping[int, StoredImage]


class PointImages:
    def __init__(
        self,
        key: str | None,
        root: str | os.PathLike[str] | None,
        loader: Loader | None,
        access: UrlAccess | None,
    ) -> None:
        if loader is None and (key is None or (root is None and access is None)):
            raise InputError(
                "attach needs a path_key with a root folder or allowed URLs, or a loader function"
            )
        if loader and access:
            raise InputError("give either a loader or allowed URLs: with a loader, nothing else is fetched")
        if key is not None:
            key_steps(key)
        self.key, self.access, self._loader = key, access, loader
        self._root = None if root is None else Path(root).expanduser().resolve()
        if self._root and not (self._root.is_dir() and any(self._root.iterdir())):
            raise InputError(f"the root {root} is absent or empty; nothing was changed")

    def of(self, point: HostPoint, old: Numbered, side: int) -> list[Image]:
        """In the order of their numbers. `old` holds the point's stored images."""
        value = point.payload if self.key is None else value_at(point.payload, self.key)
        if value is None:
            raise InputError(f"its payload has no {self.key!r}, only {', '.join(point.payload) or 'nothing'}")
        if self._loader:
            return self._loaded(self._loader, point, value, old, side)
        names = _within_limit(value if isinstance(value, list) else [value])
        distinct = [name for place, name in enumerate(names) if name not in names[:place]]
        placed = _in_old_places([_tried(self._named, name) for name in distinct], old)
        return [
            one.continuing(old.get(n)) if isinstance(one, Wanted) else one for n, one in enumerate(placed, 1)
        ]

    def may_pass(self, error: ImageError) -> bool:
        """A loader's failure may, and so may that of a file which is there but cannot be reached."""
        return bool(self._loader) or not is_gone(error.path or "")

    def _loaded(self, loader: Loader, point: HostPoint, value: Any, old: Numbered, side: int) -> list[Image]:
        stamp = content_hash(json.dumps(value, sort_keys=True, default=str).encode())
        count = (old[1].image_count or 1) if 1 in old else 1
        same = [one for n in range(1, count + 1) if (one := old.get(n)) and one.stamp == stamp and one.hash]
        if len(same) == count:
            return [Wanted(b"", one.bytes, stamp, one.hash) for one in same]  # so they are never extracted

        def stamped(image: Any) -> Wanted:
            found = Wanted.of(image, side)
            return found if found.path else replace(found, stamp=stamp)

        return [_tried(stamped, image) for image in _within_limit(load_with(loader, point))]

    def _named(self, name: Any) -> Wanted:
        if not isinstance(name, str) or not name or "\0" in name:
            raise InputError(
                f"{self.key!r} must hold a path or a list of paths, not {with_urls(name, masked)!r:.60}"
            )
        if is_url(name):
            if self.access is None:
                raise ImageError(
                    "to fetch a URL, name its prefix with --allow-url or allow_urls", masked(name)
                )
            self.access.address(name)
            return Wanted.linked(name)
        if self._root is None:
            raise InputError(f"{name.partition('?')[0]!r:.80} is not a URL, so it needs a root folder")
        if name.startswith("file://"):
            name = unquote(urlsplit(name).path)
        path = os.path.realpath(self._root / name)
        if not path.startswith(str(self._root).rstrip(os.sep) + os.sep):
            raise InputError(f"{name!r:.80} lies outside the root {self._root}")
        return Wanted.at(path)


def _within_limit(images: list[Any]) -> list[Any]:
    if not 0 < len(images) <= MAX_IMAGES:
        raise InputError(f"it has {len(images):,} images, and a point may have from 1 to {MAX_IMAGES}")
    return images


def _tried(find: Callable[[Any], Wanted], image: Any) -> Image:
    try:
        return find(image)
    except InputError as error:
        return error


def _name_of(image: Image | StoredImage) -> str:
    return unsigned(url) if (url := getattr(image, "url", None)) else getattr(image, "path", None) or ""


def _in_old_places(images: list[Image], old: Numbered) -> list[Image]:
    """An image keeps its number where it can, so that adding, removing or moving one reads no other again."""
    numbers = {name: n for n, record in old.items() if n <= len(images) and (name := _name_of(record))}
    kept: dict[int, Image] = {}
    others = []
    for image in images:
        if number := numbers.pop(_name_of(image), None):
            kept[number] = image
        else:
            others.append(image)
    return [kept.get(number) or others.pop(0) for number in range(1, len(images) + 1)]
