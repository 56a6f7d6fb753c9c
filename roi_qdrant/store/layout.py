"""Images as Qdrant points. The image point is the commit record: it is written last and hidden first."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np

from roi_qdrant.batching import batched
from roi_qdrant.errors import InputError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.models import Array, FeatureStack
from roi_qdrant.profiles import DEFAULT_PROFILE, Profile, Space, resolve_profile
from roi_qdrant.store.engine import PARTS, Engine, Json, Point, VectorShape
from roi_qdrant.store.ids import Key, key_of, region_keys
from roi_qdrant.store.indexes import covering, index_changes
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.metadata import bulky_fields, text_vector
from roi_qdrant.store.packing import Packer
from roi_qdrant.store.records import (
    RECORD_FIELDS,
    Extraction,
    StoredImage,
    place_of,
    region_payloads,
)

MISSING: Json = {"key": "missing", "match": {"value": True}}
PRESENT: Json = {"must_not": [MISSING]}


@dataclass(frozen=True)
class Loaded:
    """Stored images, ready for scoring."""

    keys: list[Key]
    payloads: list[Json]
    stack: FeatureStack
    thumbnails: Array

    def __add__(self, more: Loaded) -> Loaded:
        thumbnails = np.concatenate([self.thumbnails, more.thumbnails])
        return Loaded(
            self.keys + more.keys, self.payloads + more.payloads, self.stack + more.stack, thumbnails
        )


class Store:
    def __init__(self, engine: Engine, manifest: Manifest, profile: str | Profile | None = None) -> None:
        self.engine, self.manifest, self._wanted = engine, manifest, profile
        self.has_missing = False  # True once a search has met a missing image
        self.warn_once = lru_cache(64)(logging.getLogger("roi_qdrant").warning)
        self._turn = threading.RLock()

    @classmethod
    def open(cls, engine: Engine, profile: str | Profile | None) -> Store | None:
        content = engine.read_manifest()
        return cls(engine, Manifest.parse(content, engine.location), profile) if content else None

    @classmethod
    def create(cls, engine: Engine, wanted: str | Profile | None, manifest: Manifest | None = None) -> Store:
        profile = resolve_profile(wanted or DEFAULT_PROFILE)
        store = cls(engine, manifest or Manifest.new(profile), wanted)
        with engine.writing("its creation"):
            if existing := cls.open(engine, wanted):  # another process was quicker
                return existing
            shapes = {PARTS[0]: _shape(profile.region_space), PARTS[1]: _shape(profile.global_space)}
            engine.create(store.manifest.as_json(), shapes)
            store._index_fields([])
        return store

    @cached_property
    def profile(self) -> Profile:
        """Resolved on first use, so that `info` and `reindex` work on an index whose profile is gone."""
        return self.manifest.resolve(self._wanted)

    @cached_property
    def extractor(self) -> Profile:
        """The profile, with its model loaded and checked."""
        self.manifest.check_model(self.profile)
        return self.profile

    @cached_property
    def packer(self) -> Packer:
        return Packer(self.profile, self.manifest.signature)

    def turn(self, needed: bool) -> AbstractContextManager[object]:
        """For brief work of many small calls: threads that trade the GIL at each are slower than one."""
        return self._turn if needed else nullcontext()

    @contextmanager
    def writing(self, activity: str) -> Iterator[None]:
        with self.engine.writing(activity):
            current = Store.open(self.engine, None)
            if current is None or current.manifest.signature != self.manifest.signature:
                raise StoreError("the index was rebuilt or deleted while it was open: open it again")
            self.manifest = current.manifest
            yield

    def rebuilt(self, error: StoreError) -> Store | None:
        """The index as it is now, if a reindex may be the cause of `error`."""
        waited = isinstance(error, StoreBusyError | StoreUnreachableError)
        return None if waited else Store.open(self.engine, self._wanted)

    def attached_collection(self) -> str:
        current = self if self.manifest.host else Store.open(self.engine, None)
        if current is None or current.manifest.host is None:
            raise InputError("this index is not attached to a collection: run attach first")
        return current.manifest.host

    def save_manifest(self, **changes: object) -> None:
        manifest = replace(self.manifest, **changes)  # type: ignore[arg-type]
        if manifest != self.manifest:
            self.engine.write_manifest(manifest.as_json())
            self.manifest = manifest

    def get(self, keys: Sequence[Key]) -> dict[Key, StoredImage]:
        found = self.engine.retrieve("images", keys, RECORD_FIELDS)
        return {key: StoredImage.from_payload(payload) for key, payload in found.items()}

    def scan(self, filter: Json | None = None) -> Iterator[StoredImage]:
        return (
            StoredImage.from_payload(one) for _, one in self.engine.scroll("images", RECORD_FIELDS, filter)
        )

    def having(self, field: str, values: Iterable[int | str]) -> list[StoredImage]:
        filters = ({"must": [{"key": field, "match": {"any": some}}]} for some in batched(set(values), 1000))
        return [*{record.id: record for filter in filters for record in self.scan(filter)}.values()]

    def under(self, paths: Iterable[str]) -> list[StoredImage]:
        """The records of these files, and of all files within these folders."""
        return self.having("places", map(place_of, paths))

    def load(self, payloads: dict[Key, Json]) -> Loaded:
        stack, thumbnails = self.packer.unpack([payload["packed"] for payload in payloads.values()])
        return Loaded([*payloads], [*payloads.values()], stack, thumbnails)

    def export(self, records: Sequence[StoredImage]) -> list[tuple[StoredImage, Extraction | None]]:
        """Records with their features, as `put` takes them."""
        whole = [record for record in records if record.hash]
        loaded = self.load(self.engine.retrieve("images", [record.key for record in whole], ["packed"]))
        keys = {
            key: region_keys(key, count)
            for key, count in zip(loaded.keys, np.diff(loaded.stack.starts).tolist(), strict=True)
        }
        points = self.engine.retrieve("regions", [*chain(*keys.values())], ["color", "texture"])
        extractions = {}
        for image, key in enumerate(loaded.keys):
            features = loaded.stack.features(image)
            if all(region in points for region in keys[key]):
                colors, textures = (
                    [points[region][name] for region in keys[key]] for name in ("color", "texture")
                )
                features = replace(features, colors=np.array(colors), textures=np.array(textures))
            extractions[key] = Extraction(features, loaded.thumbnails[image])
        return [(record, extractions.get(record.key)) for record in records]

    def put(self, images: Sequence[tuple[StoredImage, Extraction | None]]) -> None:
        """Write images whole. Each record's `regions` is how many region points it has in the store now."""
        self._index_fields([record.metadata for record, _ in images])
        image_points: list[Point] = []
        region_points: list[Point] = []
        surplus: list[Key] = []
        for record, extraction in images:
            key, count = record.key, len(extraction.features.kinds) if extraction else 0
            payload = record.payload() | {"regions": count}
            if extraction:
                vector, vectors = self.profile.index_vectors(extraction.features)
                payloads = region_payloads(extraction.features, _shared_with_regions(record))
                region_points += map(Point, region_keys(key, count), vectors.tolist(), payloads)
                payload |= {"size": [*extraction.features.size], "packed": self.packer.pack(*extraction)}
                global_vector = vector.tolist()
            else:
                payload |= {"missing": True, "hash": ""}
                global_vector = [0.0] * _shape(self.profile.global_space).size
            surplus += region_keys(key, record.regions, count)
            text = text_vector(record.metadata, self.manifest.text_fields)
            image_points.append(Point(key, global_vector, payload, text))
        if region_points:
            self.engine.upsert("regions", region_points)
        if surplus:
            self.engine.delete("regions", surplus)
        self.engine.upsert("images", image_points)

    def update(self, changes: Sequence[tuple[StoredImage, StoredImage]]) -> None:
        """Change records from old to new, keeping their features."""
        for batch in batched(((old, new) for old, new in changes if old != new), 256):
            described = [new for old, new in batch if old.metadata != new.metadata]
            self._index_fields([record.metadata for record in described])
            regions = [
                (
                    region_keys(new.key, new.regions),
                    {"missing": False, "metadata": {}} | _shared_with_regions(new),
                )
                for old, new in batch
                if (old.metadata, old.missing) != (new.metadata, new.missing)
            ]
            self.engine.set_payloads("regions", regions)
            self._write_texts(described, self.manifest.text_fields)
            self.engine.set_payloads("images", [([new.key], _changed(old, new)) for old, new in batch])

    def delete(self, records: Sequence[StoredImage]) -> None:
        """Hide, strip, then drop: cut short anywhere, it leaves a record that a second try finds."""
        for batch in batched(records, 500):
            keys = [record.key for record in batch]
            self.engine.set_payloads("images", [(keys, {"missing": True, "hash": ""})])
            self.engine.delete("regions", [key for one in batch for key in region_keys(one.key, one.regions)])
            self.engine.delete("images", keys)

    def sweep_regions(self) -> None:
        """Delete the region points that no image owns, which a killed write can leave."""
        counts = {key: one["regions"] for key, one in self.engine.scroll("images", ["regions"])}
        if self.engine.count("regions") > sum(counts.values()):
            strays = [
                key
                for key, one in self.engine.scroll("regions", ["image"])
                if key not in region_keys(owner := key_of(one["image"]), counts.get(owner, 0))
            ]
            self.engine.delete("regions", strays)

    def choose_text_fields(self, fields: Sequence[str] | None) -> None:
        if fields is not None and [*fields] != self.manifest.text_fields:
            for batch in batched(self.scan(), 256):
                self._write_texts(batch, fields)
            self.save_manifest(text_fields=[*fields])

    def _write_texts(self, records: Sequence[StoredImage], fields: Sequence[str] | None) -> None:
        if records:
            self.engine.set_texts({one.key: text_vector(one.metadata, fields) or ([], []) for one in records})

    def adopt_indexes(self, indexes: Mapping[str, Json]) -> None:
        """Index these fields as a host does: its payload keys, each with its index as Qdrant's JSON."""
        self._index_as(replace(self.manifest, host_indexes=dict(indexes)))

    def _index_fields(self, metadata: Sequence[Json]) -> None:
        self._index_as(covering(self.manifest, metadata))

    def _index_as(self, manifest: Manifest) -> None:
        for part, key, schema in index_changes(self.manifest, manifest):
            self.engine.index_field(part, key, schema)
        self.save_manifest(**vars(manifest))


def _shape(space: Space) -> VectorShape:
    return VectorShape(space.indexed_size or space.size, space.distance)


def _shared_with_regions(record: StoredImage) -> Json:
    """Regions repeat their image's short metadata, so that Qdrant can filter while it searches them."""
    shared: Json = {"image": record.id}
    if record.metadata:
        bulky = bulky_fields(record.metadata)
        shared["metadata"] = {name: value for name, value in record.metadata.items() if name not in bulky}
    if record.missing:
        shared["missing"] = True
    return shared


def _changed(old: StoredImage, new: StoredImage) -> Json:
    before = old.payload()
    return {name: value for name, value in new.payload().items() if value != before[name]}
