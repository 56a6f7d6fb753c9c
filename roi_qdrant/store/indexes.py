"""Which payload indexes an index keeps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from roi_qdrant.engines.base import PARTS, Json, Part, Schema
from roi_qdrant.store.manifest import Manifest
from roi_qdrant.store.metadata import MAX_INDEXED_FIELDS, bulky_fields, field_schemas, merge_schemas
from roi_qdrant.store.records import OWN_INDEXES


def covering(manifest: Manifest, metadata: Sequence[Json]) -> Manifest:
    """The manifest with a type for each metadata field that fits every value so far."""
    indexes: dict[str, str | None] = {**OWN_INDEXES, **manifest.indexes}
    adopted = manifest.adopted_indexes()
    room = MAX_INDEXED_FIELDS - len(indexes.keys() - OWN_INDEXES.keys() - adopted.keys())
    for key, schema in (field for one in metadata for field in field_schemas(one)):
        if key not in indexes and key not in adopted:
            if room <= 0:
                continue
            room -= 1
        indexes[key] = merge_schemas(indexes.get(key, schema), schema)
    bulky = set(manifest.bulky_fields).union(*map(bulky_fields, metadata))
    return replace(manifest, indexes=indexes, bulky_fields=sorted(bulky))


def index_changes(old: Manifest, new: Manifest) -> Iterator[tuple[Part, str, Schema | None]]:
    """What `Engine.index_field` must be told to get from one manifest to the other."""
    before = _schemas(old) if old.indexes else {}  # a new index has not even our own yet
    after = _schemas(new)
    for key in before | after:
        if after.get(key) != before.get(key):
            for part in PARTS if key == "missing" or key not in OWN_INDEXES else PARTS[1:]:
                yield part, key, after.get(key)


def _schemas(manifest: Manifest) -> dict[str, Schema | None]:
    return {**manifest.indexes, **manifest.adopted_indexes()}
