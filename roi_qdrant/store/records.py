"""An image point's payload, and a region point's."""

import json
import os
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from roi_qdrant.engines.base import Json
from roi_qdrant.fetching.urls import folders_of, unsigned
from roi_qdrant.ids import Key, key_of, owner_of, point_id_in, short_hash
from roi_qdrant.models import Array, Box, Features, ImageId

FOUND_FIELDS = (
    "id",
    "path",
    "raw_path",
    "metadata",
    "raw_metadata",
    "missing",
    "hash",
    "page",
    "host",
    "path_key",
    "key_digest",
    "image_number",
)
_FOR_SYNCING = ("bytes", "stamp", "regions", "boxes", "shard_key", "auto_id", "pages", "depth", "homes")
RECORD_FIELDS = (*FOUND_FIELDS, *_FOR_SYNCING, "absence", "last_hash", "image_count", "added", "url")
Absence = Literal["gone", "unreachable", "unreadable"]


@dataclass(frozen=True)
class StoredImage:
    id: ImageId
    path: str | None = None
    metadata: Json = field(default_factory=dict)
    hash: str = ""  # of the content; empty when the record has no features
    bytes: int = 0
    stamp: str = ""  # while it stays the same, the content is taken to be the same
    regions: int = 0
    boxes: tuple[Box, ...] = ()  # the user's own, kept for a reindex
    missing: bool = False
    host: str | None = None  # the collection that it was attached from
    auto_id: bool = False
    path_key: str = ""  # where in the metadata, a copy of that point's payload, the image is named
    shard_key: str | None = None  # that point's, as text
    page: int | None = None  # from 1, in a file of several
    pages: int = 0  # on a file's first page, how many it has
    depth: int = 0  # how many steps below the ingested folder the file lies; 0 if it was named alone
    homes: tuple[int, ...] = ()  # marks of the files that it was taken from while they were out of reach
    absence: Absence = "gone"  # why it is missing, if it is
    last_hash: str = ""  # of the content that a record without features stood for
    added: str | None = None  # in UTC, as ISO text; None if it was stored by a release that did not note it
    url: str | None = field(default=None, repr=False)  # whole, secrets included; `path` is fit to be shown
    key_digest: str = ""  # of the value under `path_key`, if the metadata may show URLs without their secrets
    image_number: int | None = None  # from 1, among an attached point's several images
    image_count: int = 0  # how many that point has, if several

    @property
    def key(self) -> Key:
        return key_of(self.id)

    @property
    def content(self) -> str:
        return self.hash or self.last_hash

    @property
    def is_later_page(self) -> bool:
        return (self.page or 1) > 1

    @property
    def point_id(self) -> ImageId:
        """That of the attached point which it is an image of; for any other image, its own."""
        return point_id_in(self.id) if (self.image_number or 1) > 1 else self.id

    @classmethod
    def from_payload(cls, key: Key, payload: Json) -> StoredImage:
        values = {name: payload[name] for name in cls.__dataclass_fields__ if name in payload}
        found = Found(key, payload)
        values.update(id=found.id, path=found.path, boxes=tuple(map(tuple, payload.get("boxes", ()))))
        values["homes"] = tuple(payload.get("homes", ()))
        if payload.get("raw_metadata"):
            values["metadata"] = found.metadata
        return cls(**values)

    def payload(self) -> Json:
        payload = {name: getattr(self, name) for name in self.__dataclass_fields__}
        payload |= {"boxes": [list(box) for box in self.boxes], "raw_path": None, "places": []}
        payload["homes"] = [*self.homes]
        payload["raw_metadata"] = json.dumps(self.metadata) if _is_fragile(self.metadata) else None
        if self.url:
            payload["places"] = [*map(place_of, dict.fromkeys([unsigned(self.url), *folders_of(self.url)]))]
        elif self.path is not None:
            raw = os.fsencode(self.path)
            payload["path"] = raw.decode(errors="replace")
            # JSON cannot hold a name that is not UTF-8.
            payload["raw_path"] = None if payload["path"] == self.path else raw.hex()
            payload["places"] = [place_of(self.path), *_places_of_folder(os.path.dirname(self.path))]  # noqa: PTH120
        if (self.image_number or 1) > 1:
            payload["places"].append(place_of_point(key_of(self.point_id)))
        return payload


class Found:
    """An image as a search fetches it. Most never become hits, so each field is read only when asked for."""

    __slots__ = ("_payload", "key")

    def __init__(self, key: Key, payload: Json) -> None:
        self.key, self._payload = key, payload

    @property
    def id(self) -> ImageId:
        """Over gRPC, and between nodes, an integer past 63 bits becomes a float."""
        return int(self.key) if isinstance(id := self._payload["id"], float) else id

    @property
    def point_id(self) -> ImageId:
        return point_id_in(self.id) if (self.image_number or 1) > 1 else self.id

    @property
    def point_key(self) -> Key:
        return key_of(self.point_id) if self.image_number else self.key

    @property
    def path(self) -> str | None:
        raw = self._payload.get("raw_path")
        return os.fsdecode(bytes.fromhex(raw)) if raw else self._payload.get("path")

    @property
    def metadata(self) -> Json:
        """The caller's own to change: an engine may keep the payload."""
        return deepcopy(shared) if (shared := self.shared_metadata) else {}

    @property
    def shared_metadata(self) -> Json:
        """Only to be read."""
        raw = self._payload.get("raw_metadata")
        return json.loads(raw) if raw else self._payload["metadata"]

    def has_metadata(self, metadata: Json) -> bool:
        return self._payload["metadata"] == metadata

    bytes = property(lambda self: self._payload["bytes"])
    hash = property(lambda self: self._payload["hash"])
    page = property(lambda self: self._payload.get("page"))
    image_number = property(lambda self: self._payload.get("image_number"))
    key_digest = property(lambda self: self._payload.get("key_digest", ""))
    host = property(lambda self: self._payload.get("host"))
    path_key = property(lambda self: self._payload.get("path_key", ""))


def owner_in(region: Key, payload: Json) -> Key:
    return key_of(payload["image"]) if (owner := owner_of(region)) is None else owner


def _is_fragile(value: Any) -> bool:
    """Qdrant rounds the last digit of a long float, and between nodes an integer past 63 bits is a float."""
    if isinstance(value, dict | list):
        return any(map(_is_fragile, value.values() if isinstance(value, dict) else value))
    if isinstance(value, float):
        return len(text := repr(value)) > 15 or "e" in text
    return isinstance(value, int) and value >= 2**63


def place_of(path: str) -> int:
    """A record holds this of its path and of each folder above, so one index finds a file or a folder's."""
    return short_hash(os.fsencode(path)) >> 11


def place_of_point(key: Key | str) -> int:
    """An attached point's later images hold this, so the same index finds them."""
    return place_of(f"\0{key}")


@lru_cache(1024)
def _places_of_folder(folder: str) -> tuple[int, ...]:
    return tuple(place_of(str(path)) for path in (Path(folder), *Path(folder).parents))


def region_payloads(features: Features, shared: Json) -> list[Json]:
    def rounded(column: Array, digits: int = 3) -> list[object]:
        return column.astype(np.float64).round(digits).tolist()

    columns = zip(
        features.kinds,
        rounded(features.weights, 4),
        rounded(features.centroids),
        features.boxes.tolist(),
        rounded(features.colors),
        rounded(features.textures),
        strict=True,
    )
    return [
        dict(shared, kind=kind, weight=weight, centroid=centroid, box=box, color=color, texture=texture)
        for kind, weight, centroid, box, color, texture in columns
    ]
