"""Writing images as points. The image point is the commit record: it is written last and hidden first."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import Engine, Json, Point, SharedEngine, StoreFullError
from roi_qdrant.errors import InputError, StoreError
from roi_qdrant.fetching.access import UrlAccess
from roi_qdrant.filters.qdrant import ADDED
from roi_qdrant.ids import Key, region_keys
from roi_qdrant.store.codec import encode_blob
from roi_qdrant.store.indexes import SHARD_KEY, covering, index_changes
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.merging import Change, merged_put, merged_update, still_doomed
from roi_qdrant.store.metadata import bulky_fields, text_vector
from roi_qdrant.store.reader import Reader
from roi_qdrant.store.records import StoredImage, region_payloads
from roi_qdrant.store.schema import MAIN_SPACE, TEXT_SPACE, Encoded

Image = tuple[StoredImage, Encoded | None]


class RebuiltError(StoreError):
    """A reindex gave the index another profile, so that this `Store` cannot write to it."""


class Store(Reader):
    """Each method that writes is safe beside other processes' writes, though it was planned before them."""

    def __init__(self, engine: Engine, manifest: Manifest) -> None:
        super().__init__(engine, manifest)
        self._shared = engine if isinstance(engine, SharedEngine) else None

    @contextmanager
    def writing(self, activity: str) -> Iterator[None]:
        with self._engine.writing(activity):
            self._follow(self._engine.read_manifest())
            yield

    def _follow(self, content: Json | None) -> Manifest:
        if content is None:
            raise StoreError(f"the index in {self.location} was deleted while it was open")
        manifest = Manifest.parse(content, self.location)
        if manifest.signature != self.manifest.signature:
            raise RebuiltError("the index was rebuilt under another profile meanwhile: run this again")
        self.manifest = manifest
        return manifest

    def in_turn[T](self, action: Callable[[Manifest], T]) -> T:
        """Within `writing`: call `action` with the manifest while no one else writes, perhaps twice."""
        if self._shared is None:
            return action(self.manifest)
        return self._shared.in_turn(lambda content: action(self._follow(content)))

    def catch_up(self) -> None:
        """Learn of the fields that other processes have added: a filter is planned by them."""
        with suppress(RebuiltError):  # the search will notice
            if content := self._shared and self._shared.latest_manifest():
                self._follow(content)

    def latest_manifest(self) -> Manifest:
        content = self._engine.read_manifest()
        return Manifest.parse(content, self.location) if content else self.manifest

    def attached_collection(self) -> str:
        if (host := self.manifest.host or self.latest_manifest().host) is None:
            raise InputError("this index is not attached to a collection: run attach first")
        return host

    def check_same_host(self, collection: str | None) -> None:
        if collection and self.manifest.host not in (None, collection):
            raise InputError(
                f"the index in {self.location} is attached to {self.manifest.host!r}, whose ids could "
                f"clash with those of {collection!r}: use another index name"
            )

    def optimize(self, midway: bool = False) -> None:
        """Build search graphs if enough has been written; `midway`, only if very much. Searches go on."""
        self._engine.optimize(midway)

    def save_manifest(self, **changes: Any) -> None:
        if replace(self.manifest, **changes) != self.manifest:
            self.in_turn(lambda manifest: self._change(manifest, replace(manifest, **changes)))

    def adopt_indexes(self, indexes: Mapping[str, Json]) -> None:
        """Index these fields as a host does: its payload keys, each with its index as Qdrant's JSON."""
        self.save_manifest(host_indexes=dict(indexes))

    def url_access(self) -> UrlAccess:
        """Every prefix that an ingest or an attach has fetched from, with the latest bounds."""
        self.catch_up()
        return UrlAccess(**self.manifest.urls or {"prefixes": []})

    def allow_urls(self, access: UrlAccess) -> None:
        def widened(manifest: Manifest) -> Manifest:
            prefixes = sorted({*manifest.urls.get("prefixes", ()), *access.prefixes})
            return replace(manifest, urls=asdict(access) | {"prefixes": prefixes})

        if widened(self.manifest) != self.manifest:
            self.in_turn(lambda manifest: self._change(manifest, widened(manifest)))

    def index_own_fields(self) -> None:
        self.in_turn(lambda manifest: self._cover(manifest, []))

    def _cover(self, manifest: Manifest, records: Sequence[StoredImage]) -> None:
        wanted = covering(manifest, records)
        if any("[]" in key for key in wanted.indexes.keys() - manifest.indexes.keys()):
            # Format 1 began with no types noted within lists of objects, and an index must fit every value.
            for batch in batched(self.scan(), 1000):
                wanted = covering(wanted, batch)
        self._change(manifest, wanted)

    def _change(self, old: Manifest, new: Manifest) -> None:
        if new != old:
            for level, key, index in index_changes(old, new):
                self._engine.index_field(level, key, index)
            self._engine.write_manifest(new.as_json())
            self.manifest = new

    def put(self, images: Sequence[Image], based_on: Iterable[StoredImage] = ()) -> None:
        """Write images whole. Each record's `regions` is how many region points it has in the store now.

        `based_on` holds the stored records that these were made from, if any.
        """
        self.in_turn(partial(self._put, images, {record.key: record for record in based_on}))

    def _put(self, images: Sequence[Image], before: Mapping[Key, StoredImage], manifest: Manifest) -> None:
        if self._shared:
            now = self.get([record.key for record, _ in images])
            images = [(merged_put(one, before.get(one.key), now.get(one.key)), rest) for one, rest in images]
        self._cover(manifest, [record for record, _ in images])
        image_points: list[Point] = []
        region_points: list[Point] = []
        surplus: list[Key] = []
        for record, encoded in images:
            key, count = record.key, encoded.region_count if encoded else 0
            payload, vectors = record.payload() | {"regions": count}, {}
            if encoded:
                region_points += _region_points(record, encoded)
                payload["size"] = [*encoded.features.size]
                payload |= {
                    name: encode_blob(blob, manifest.signature) for name, blob in encoded.blobs.items()
                }
                vectors = {
                    space: one if isinstance(one, tuple) else one.tolist()
                    for space, one in encoded.vectors.items()
                }
            else:
                payload |= {"missing": True, "hash": ""}
            surplus += region_keys(key, record.regions, count)
            vectors[TEXT_SPACE] = text_vector(record.metadata, manifest.text_fields) or ([], [])
            filled = {space: one for space, one in vectors.items() if not isinstance(one, tuple) or one[0]}
            image_points.append(Point(key, filled, payload))
        if region_points:
            self._engine.upsert("regions", region_points)
        if surplus:
            self._engine.delete("regions", surplus)
        self._engine.upsert("images", image_points)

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
        self._cover(
            manifest,
            [new for old, new in batch if (old.metadata, old.shard_key) != (new.metadata, new.shard_key)],
        )
        regions = [
            (
                region_keys(new.key, new.regions),
                {"missing": False, "metadata": {}} | _shared_with_regions(new),
            )
            for old, new in batch
            if (old.metadata, old.missing, old.shard_key, old.added)
            != (new.metadata, new.missing, new.shard_key, new.added)
        ]
        self._engine.set_payloads("regions", regions)
        self._write_texts(described, manifest.text_fields)
        self._engine.set_payloads("images", [([new.key], _changed(old, new)) for old, new in batch])

    def delete(self, records: Sequence[StoredImage]) -> None:
        """Hide, strip, then drop: cut short anywhere, it leaves a record that a second try finds."""
        for batch in batched(records, 500):
            self._in_turn_unless_full(partial(self._delete, batch))

    def _delete(self, batch: list[StoredImage]) -> None:
        if self._shared:
            batch = still_doomed(batch, self.get([record.key for record in batch]))
        keys = [record.key for record in batch]
        with suppress(StoreFullError):
            self._engine.set_payloads("images", [(keys, {"missing": True, "hash": ""})])
        self._engine.delete("regions", [key for one in batch for key in region_keys(one.key, one.regions)])
        self._engine.delete("images", keys)

    def _in_turn_unless_full(self, deletion: Callable[[], None]) -> None:
        """A full server takes nothing but deletions, not even a writer's claim, and those cannot clash."""
        try:
            self.in_turn(lambda _: deletion())
        except StoreFullError:
            deletion()

    def sweep_regions(self) -> None:
        """Delete the region points that no image owns, which a killed write can leave."""
        counts = {key: one["regions"] for key, one in self._engine.scroll("images", ["regions"])}
        if self._engine.count("regions") > sum(counts.values()):
            for suspects in batched(_strays(self.region_owners(), counts).items(), 2000):
                self._in_turn_unless_full(partial(self._delete_strays, suspects))

    def _delete_strays(self, suspects: list[tuple[Key, Key]]) -> None:
        """Some may be of an image that another process was writing."""
        owners = self._engine.retrieve("images", [*{owner for _, owner in suspects}], ["regions"])
        counts = {key: one["regions"] for key, one in owners.items()}
        self._engine.delete("regions", [*_strays(suspects, counts)])

    def choose_text_fields(self, fields: Sequence[str] | None) -> None:
        """The manifest changes first, so that other writers use the new fields from then on."""
        if fields is not None and [*fields] != self.manifest.text_fields:
            self.save_manifest(text_fields=[*fields], texts_pending=True)
        if self.manifest.texts_pending:
            for batch in batched(self._engine.scroll("images", ()), 256):
                self.in_turn(partial(self._rewrite_texts, [key for key, _ in batch]))
            self.save_manifest(texts_pending=False)

    def _rewrite_texts(self, keys: list[Key], manifest: Manifest) -> None:
        self._write_texts([*self.get(keys).values()], manifest.text_fields)

    def _write_texts(self, records: Sequence[StoredImage], fields: Sequence[str] | None) -> None:
        if records:
            self._engine.set_sparse(
                TEXT_SPACE, {one.key: text_vector(one.metadata, fields) or ([], []) for one in records}
            )


def _strays(regions: Iterable[tuple[Key, Key]], counts: Mapping[Key, int]) -> dict[Key, Key]:
    """Of (region, owner) pairs, those that are past their owner's count of regions."""
    return {key: owner for key, owner in regions if key not in region_keys(owner, counts.get(owner, 0))}


def _region_points(record: StoredImage, encoded: Encoded) -> list[Point]:
    keys, shared = iter(region_keys(record.key, encoded.region_count)), _shared_with_regions(record)
    return [
        Point(next(keys), {space: vector}, payload)
        for space, (features, vectors) in encoded.regions.items()
        for vector, payload in zip(
            vectors.tolist(),
            region_payloads(features, shared if space == MAIN_SPACE else shared | {"space": space}),
            strict=True,
        )
    ]


def _shared_with_regions(record: StoredImage) -> Json:
    """Regions repeat their image's short metadata, so that Qdrant can filter while it searches them."""
    shared: Json = {"image": record.id}
    if record.metadata:
        bulky = bulky_fields(record.metadata)
        shared["metadata"] = {name: value for name, value in record.metadata.items() if name not in bulky}
    if record.missing:
        shared["missing"] = True
    if record.added:
        shared[ADDED] = record.added
    if record.shard_key:
        shared[SHARD_KEY] = record.shard_key
    return shared


def _changed(old: StoredImage, new: StoredImage) -> Json:
    before = old.payload()
    return {name: value for name, value in new.payload().items() if value != before[name]}
