"""Reading an index: its records, and the blobs that they hold."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import chain
from typing import Self, cast

import numpy as np

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import Engine
from roi_qdrant.filters.tree import FieldTest, Filter, as_wire, both
from roi_qdrant.ids import Key, key_of, region_keys
from roi_qdrant.store.codec import decode_blobs
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.records import (
    FOUND_FIELDS,
    RECORD_FIELDS,
    Found,
    StoredImage,
    owner_in,
    place_of,
    place_of_point,
)
from roi_qdrant.store.schema import Exported
from roi_qdrant.store.scope import Scope, ScopedEngine

_IS_MISSING = FieldTest("missing", "match", {"value": True})
MISSING, PRESENT = Filter((_IS_MISSING,)), Filter(must_not=(_IS_MISSING,))


class Reader:
    def __init__(self, engine: Engine, manifest: Manifest) -> None:
        self._engine, self.manifest = engine, manifest
        self.location, self.is_folder = engine.location, engine.in_process
        self._met_missing = False  # most indexes hold no missing image, and any filter slows a graph search

    def within(self, scope: Scope) -> Self:
        """For one call, as it has the manifest of this moment. It can only read."""
        scoped = copy(self)
        scoped._engine, scoped._met_missing = cast(Engine, ScopedEngine(self._engine, scope)), True
        return scoped

    @property
    def scope(self) -> Scope | None:
        return self._engine.scope if isinstance(self._engine, ScopedEngine) else None

    def get(self, keys: Sequence[Key]) -> dict[Key, StoredImage]:
        found = self._engine.retrieve("images", keys, RECORD_FIELDS) if keys else {}
        return {key: StoredImage.from_payload(key, payload) for key, payload in found.items()}

    def existing(self, keys: Sequence[Key], filter: Filter | None = None) -> list[Key]:
        return [*self._engine.retrieve("images", keys, (), as_wire(filter))] if keys else []

    def scan(
        self, filter: Filter | None = None, page: int = 1000, start: Key | None = None
    ) -> Iterator[StoredImage]:
        """In the order of their keys. A point that has lost its payload is no record."""
        found = self._engine.scroll("images", RECORD_FIELDS, as_wire(filter), page, start)
        return (StoredImage.from_payload(key, payload) for key, payload in found if payload)

    def present(self, filter: Filter | None, page: int, after: Key | None) -> Iterator[StoredImage]:
        return (one for one in self.scan(both(filter, PRESENT), page + 1, after) if one.key != after)

    def of_sizes(self, sizes: Iterable[int]) -> list[StoredImage]:
        return self._having("bytes", sizes)

    def under(self, paths: Iterable[str]) -> list[StoredImage]:
        """The records of these files, and of all files within these folders."""
        return self._having("places", map(place_of, paths))

    def later_images(self, points: Iterable[Key]) -> list[StoredImage]:
        """Of attached points that have several."""
        return self._having("places", map(place_of_point, points))

    def of_points(self, keys: Sequence[Key]) -> dict[Key, dict[int, StoredImage]]:
        """Each attached point's records, by their numbers."""
        found = {key: {1: record} for key, record in self.get(keys).items()}
        for record in self.later_images(keys):
            found.setdefault(key_of(record.point_id), {})[record.image_number or 1] = record
        return found

    def attached_from(self, collection: str) -> Iterator[StoredImage]:
        return self.scan(Filter((FieldTest("host", "match", {"value": collection}),)))

    def _having(self, field: str, values: Iterable[int]) -> list[StoredImage]:
        return [*{one.id: one for filter in _any_of(field, values) for one in self.scan(filter)}.values()]

    def count(self) -> int:
        """Of records, missing ones included."""
        return self._engine.count("images")

    def counts(self) -> tuple[int, int, int]:
        """Of the images that a search can return, of their regions, and of missing images."""
        missing = self._engine.count("images", MISSING.json)
        hidden_regions = self._engine.count("regions", MISSING.json) if missing else 0
        return self.count() - missing, self._engine.count("regions") - hidden_regions, missing

    def fetch(self, keys: Sequence[Key], blobs: Sequence[str], filter: Filter | None = None) -> list[Found]:
        """Those that pass and are not missing, each with these blobs at hand."""
        fields = (*FOUND_FIELDS, *blobs)
        payloads = self._engine.retrieve("images", keys, fields, as_wire(filter), keep=True) if keys else {}
        found = [Found(key, payload) for key, payload in payloads.items() if not payload["missing"]]
        self._met_missing |= len(found) < len(payloads)
        return found

    def fetch_points(self, keys: Sequence[Key], blobs: Sequence[str]) -> dict[Key, list[Found]]:
        """As `fetch`, with all the images of each attached point. The first tells if there are more."""
        found = {image.key: [image] for image in self.fetch(keys, blobs)}
        may_lack_first = self.manifest.several_images
        unsure = (
            key for key in keys if (found[key][0].image_number == 1 if key in found else may_lack_first)
        )
        filters = _any_of("places", map(place_of_point, unsure))
        later = [key for filter in filters for key, _ in self._engine.scroll("images", (), filter.json)]
        for image in sorted(self.fetch(later, blobs), key=lambda image: image.image_number):
            found.setdefault(image.point_key, []).append(image)
        return found

    def stream(self, blobs: Sequence[str], filter: Filter | None = None) -> Iterator[Found]:
        """As `fetch`, for every image, and with the size of its file."""
        found = self._engine.scroll(
            "images", (*FOUND_FIELDS, "bytes", *blobs), as_wire(both(filter, PRESENT))
        )
        return (Found(key, payload) for key, payload in found)

    def blobs_at_hand(self, images: Sequence[Found], name: str) -> list[bytes]:
        return decode_blobs((image._payload for image in images), name, self.manifest.signature)

    def blobs(self, keys: Sequence[Key], names: Sequence[str]) -> dict[Key, dict[str, bytes]]:
        """In one request. An image that has gone, or has no features, is left out."""
        found = self._engine.retrieve("images", keys, [*names, "hash"]) if keys else {}
        payloads = {key: payload for key, payload in found.items() if payload["hash"]}
        columns = [decode_blobs(payloads.values(), name, self.manifest.signature) for name in names]
        return {key: dict(zip(names, row, strict=True)) for key, *row in zip(payloads, *columns, strict=True)}

    def export(self, records: Sequence[StoredImage], names: Sequence[str]) -> dict[Key, Exported]:
        blobs = self.blobs([record.key for record in records if record.hash], names)
        regions = {one.key: region_keys(one.key, one.regions) for one in records if one.key in blobs}
        points = self._engine.retrieve("regions", [*chain(*regions.values())], ["color", "texture", "space"])

        def readable(keys: list[Key]) -> tuple[np.ndarray, np.ndarray] | None:
            if not all(points.get(key) for key in keys):
                return None
            main = [points[key] for key in keys if "space" not in points[key]]
            colors, textures = ([point[name] for point in main] for name in ("color", "texture"))
            return np.array(colors), np.array(textures)

        return {key: Exported(blobs[key], readable(keys)) for key, keys in regions.items()}

    def lacking_regions(self, records: Sequence[StoredImage]) -> list[StoredImage]:
        regions = {one.key: region_keys(one.key, one.regions) for one in records if one.hash}
        found = self._engine.retrieve("regions", [*chain(*regions.values())], ())
        return [one for one in records if not all(key in found for key in regions.get(one.key, ()))]

    def region_owners(self) -> Iterator[tuple[Key, Key]]:
        """The key of each region, with that of its image."""
        regions = self._engine.scroll("regions", ["image"])
        return ((key, owner_in(key, payload)) for key, payload in regions if payload)


def _any_of(field: str, values: Iterable[int]) -> Iterator[Filter]:
    return (Filter((FieldTest(field, "match", {"any": some}),)) for some in batched(set(values), 1000))
