"""Images as Qdrant points. The image point is the commit record: it is written last and hidden first."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import PARTS, Engine, Json, Point, SharedEngine, StoreFullError, VectorShape
from roi_qdrant.errors import InputError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.ids import Key, key_of, region_keys
from roi_qdrant.models import Array, FeatureStack
from roi_qdrant.profiles import DEFAULT_PROFILE, Profile, Space, resolve_profile
from roi_qdrant.store.indexes import covering, index_changes
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.merging import Change, merged_put, merged_update, still_doomed
from roi_qdrant.store.metadata import bulky_fields, text_vector
from roi_qdrant.store.packing import Packer
from roi_qdrant.store.records import (
    RECORD_FIELDS,
    Extraction,
    StoredImage,
    place_of,
    region_payloads,
)

T = TypeVar("T")
Image = tuple[StoredImage, Extraction | None]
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


class RebuiltError(StoreError):
    """A reindex gave the index another profile, so that this `Store` cannot write to it."""


class Store:
    """Each method that writes is safe beside other processes' writes, though it was planned before them."""

    def __init__(self, engine: Engine, manifest: Manifest, profile: str | Profile | None = None) -> None:
        self.engine, self.manifest, self._wanted = engine, manifest, profile
        self.has_missing = False  # True once a search has met a missing image
        self.warn_once = lru_cache(64)(logging.getLogger("roi_qdrant").warning)
        self._turn = threading.RLock()
        self._shared = engine if isinstance(engine, SharedEngine) else None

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
            store.in_turn(lambda manifest: store._cover(manifest, []))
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
            self._follow(self.engine.read_manifest())
            yield

    def _follow(self, content: Json | None) -> Manifest:
        if content is None:
            raise StoreError(f"the index in {self.engine.location} was deleted while it was open")
        manifest = Manifest.parse(content, self.engine.location)
        if manifest.signature != self.manifest.signature:
            raise RebuiltError("the index was rebuilt under another profile meanwhile: run this again")
        self.manifest = manifest
        return manifest

    def in_turn(self, action: Callable[[Manifest], T]) -> T:
        """Within `writing`: call `action` with the manifest while no one else writes, perhaps twice."""
        if self._shared is None:
            return action(self.manifest)
        return self._shared.in_turn(lambda content: action(self._follow(content)))

    def catch_up(self) -> None:
        """Learn of the fields that other processes have added: a filter is planned by them."""
        with suppress(RebuiltError):  # the search will notice
            if content := self._shared and self._shared.latest_manifest():
                self._follow(content)

    def rebuilt(self, error: StoreError) -> Store | None:
        """The index as it is now, if a reindex may be the cause of `error`."""
        waited = isinstance(error, StoreBusyError | StoreUnreachableError)
        return None if waited else Store.open(self.engine, self._wanted)

    def attached_collection(self) -> str:
        current = self if self.manifest.host else Store.open(self.engine, None)
        if current is None or current.manifest.host is None:
            raise InputError("this index is not attached to a collection: run attach first")
        return current.manifest.host

    def save_manifest(self, **changes: Any) -> None:
        if replace(self.manifest, **changes) != self.manifest:
            self.in_turn(lambda manifest: self._change(manifest, replace(manifest, **changes)))

    def adopt_indexes(self, indexes: Mapping[str, Json]) -> None:
        """Index these fields as a host does: its payload keys, each with its index as Qdrant's JSON."""
        self.save_manifest(host_indexes=dict(indexes))

    def _cover(self, manifest: Manifest, metadata: Sequence[Json]) -> None:
        self._change(manifest, covering(manifest, metadata))

    def _change(self, old: Manifest, new: Manifest) -> None:
        if new != old:
            for part, key, schema in index_changes(old, new):
                self.engine.index_field(part, key, schema)
            self.engine.write_manifest(new.as_json())
            self.manifest = new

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

    def export(self, records: Sequence[StoredImage]) -> list[Image]:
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

    def put(self, images: Sequence[Image], based_on: Iterable[StoredImage] = ()) -> None:
        """Write images whole. Each record's `regions` is how many region points it has in the store now.

        `based_on` holds the stored records that these were made from, if any.
        """
        self.in_turn(partial(self._put, images, {record.key: record for record in based_on}))

    def _put(self, images: Sequence[Image], before: Mapping[Key, StoredImage], manifest: Manifest) -> None:
        if self._shared:
            now = self.get([record.key for record, _ in images])
            images = [(merged_put(one, before.get(one.key), now.get(one.key)), rest) for one, rest in images]
        self._cover(manifest, [record.metadata for record, _ in images])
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
            text = text_vector(record.metadata, manifest.text_fields)
            image_points.append(Point(key, global_vector, payload, text))
        if region_points:
            self.engine.upsert("regions", region_points)
        if surplus:
            self.engine.delete("regions", surplus)
        self.engine.upsert("images", image_points)

    def update(self, changes: Sequence[Change]) -> None:
        """Change records from old to new, keeping their features."""
        for batch in batched(((old, new) for old, new in changes if old != new), 256):
            self.in_turn(partial(self._update, batch))

    def _update(self, batch: list[Change], manifest: Manifest) -> None:
        if self._shared:
            now = self.get([new.key for _, new in batch])
            merged = (merged_update(old, new, now[new.key]) for old, new in batch if new.key in now)
            batch = [(old, new) for old, new in merged if old != new]
        described = [new for old, new in batch if old.metadata != new.metadata]
        self._cover(manifest, [record.metadata for record in described])
        regions = [
            (
                region_keys(new.key, new.regions),
                {"missing": False, "metadata": {}} | _shared_with_regions(new),
            )
            for old, new in batch
            if (old.metadata, old.missing) != (new.metadata, new.missing)
        ]
        self.engine.set_payloads("regions", regions)
        self._write_texts(described, manifest.text_fields)
        self.engine.set_payloads("images", [([new.key], _changed(old, new)) for old, new in batch])

    def delete(self, records: Sequence[StoredImage]) -> None:
        """Hide, strip, then drop: cut short anywhere, it leaves a record that a second try finds."""
        for batch in batched(records, 500):
            self._in_turn_unless_full(partial(self._delete, batch))

    def _delete(self, batch: list[StoredImage]) -> None:
        if self._shared:
            batch = still_doomed(batch, self.get([record.key for record in batch]))
        keys = [record.key for record in batch]
        with suppress(StoreFullError):
            self.engine.set_payloads("images", [(keys, {"missing": True, "hash": ""})])
        self.engine.delete("regions", [key for one in batch for key in region_keys(one.key, one.regions)])
        self.engine.delete("images", keys)

    def _in_turn_unless_full(self, deletion: Callable[[], None]) -> None:
        """A full server takes nothing but deletions, not even a writer's claim, and those cannot clash."""
        try:
            self.in_turn(lambda _: deletion())
        except StoreFullError:
            deletion()

    def sweep_regions(self) -> None:
        """Delete the region points that no image owns, which a killed write can leave."""
        counts = {key: one["regions"] for key, one in self.engine.scroll("images", ["regions"])}
        if self.engine.count("regions") > sum(counts.values()):
            owners = ((key, key_of(one["image"])) for key, one in self.engine.scroll("regions", ["image"]))
            for suspects in batched(_strays(owners, counts).items(), 2000):
                self._in_turn_unless_full(partial(self._delete_strays, suspects))

    def _delete_strays(self, suspects: list[tuple[Key, Key]]) -> None:
        """Some may be of an image that another process was writing."""
        owners = self.engine.retrieve("images", [*{owner for _, owner in suspects}], ["regions"])
        counts = {key: one["regions"] for key, one in owners.items()}
        self.engine.delete("regions", [*_strays(suspects, counts)])

    def choose_text_fields(self, fields: Sequence[str] | None) -> None:
        """The manifest changes first, so that other writers use the new fields from then on."""
        if fields is not None and [*fields] != self.manifest.text_fields:
            self.save_manifest(text_fields=[*fields], texts_pending=True)
        if self.manifest.texts_pending:
            for batch in batched(self.engine.scroll("images", ()), 256):
                self.in_turn(partial(self._rewrite_texts, [key for key, _ in batch]))
            self.save_manifest(texts_pending=False)

    def _rewrite_texts(self, keys: list[Key], manifest: Manifest) -> None:
        self._write_texts([*self.get(keys).values()], manifest.text_fields)

    def _write_texts(self, records: Sequence[StoredImage], fields: Sequence[str] | None) -> None:
        if records:
            self.engine.set_texts({one.key: text_vector(one.metadata, fields) or ([], []) for one in records})


def _strays(regions: Iterable[tuple[Key, Key]], counts: Mapping[Key, int]) -> dict[Key, Key]:
    """Of (region, owner) pairs, those that are past their owner's count of regions."""
    return {key: owner for key, owner in regions if key not in region_keys(owner, counts.get(owner, 0))}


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
