"""Which payload indexes an index keeps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from roi_qdrant.engines.base import LEVELS, IndexType, Json, Level
from roi_qdrant.filters.qdrant import ADDED
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.metadata import MAX_INDEXED_FIELDS, bulky_fields, field_schemas, merge_schemas
from roi_qdrant.store.records import StoredImage

OWN_INDEXES = {"missing": "bool", "places": "integer", "bytes": "integer", "host": "keyword"}
SHARD_KEY = "shard_key"


def covering(manifest: Manifest, records: Sequence[StoredImage]) -> Manifest:
    """The manifest with a type for each metadata field that fits every value so far."""
    indexes: dict[str, str | None] = {**OWN_INDEXES, ADDED: "datetime", **manifest.indexes}
    if any(record.shard_key for record in records):
        indexes[SHARD_KEY] = "keyword"
    metadata = [record.metadata for record in records]
    adopted = manifest.adopted_indexes()
    room = MAX_INDEXED_FIELDS - len(indexes.keys() - {*OWN_INDEXES, ADDED, SHARD_KEY} - adopted.keys())
    for key, schema in (field for one in metadata for field in field_schemas(one)):
        if key not in indexes and key not in adopted:
            if room <= 0:
                continue
            room -= 1
        indexes[key] = merge_schemas(indexes.get(key, schema), schema)
    bulky = set(manifest.bulky_fields).union(*map(bulky_fields, metadata))
    several = manifest.several_images or any(record.image_number for record in records)
    return replace(manifest, indexes=indexes, bulky_fields=sorted(bulky), several_images=several)


def index_changes(old: Manifest, new: Manifest) -> Iterator[tuple[Level, str, IndexType | None]]:
    """What `Engine.index_field` must be told to get from one manifest to the other."""
    before = _schemas(old) if old.indexes else {}  # a new index has not even our own yet
    after = _schemas(new)
    for key in before | after:
        if after.get(key) != before.get(key):
            for level in LEVELS if key == "missing" or key not in OWN_INDEXES else LEVELS[1:]:
                yield level, key, after.get(key)


def _schemas(manifest: Manifest) -> dict[str, IndexType | None]:
    own = {key: _without_links(kind) for key, kind in OWN_INDEXES.items()}
    if ADDED in manifest.indexes:  # an index of the first release gets it with its next write
        own[ADDED] = _without_links("datetime")
    return {**manifest.indexes, **own, **manifest.adopted_indexes()}


def _without_links(kind: str) -> Json:
    """Further links in the graph for each value of our own fields would cost more than they gain."""
    return {"type": kind, "enable_hnsw": False} | (
        {"lookup": True, "range": False} if kind == "integer" else {}
    )


def is_ours(manifest: Manifest, field: str, index: IndexType) -> bool:
    """Whether a payload index is as roi-qdrant made it, and not the owner's work."""
    return field in (*OWN_INDEXES, ADDED) or index == manifest.indexes.get(field)
