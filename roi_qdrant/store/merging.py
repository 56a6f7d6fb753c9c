"""Changes that were planned from records which another writer has changed since."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from roi_qdrant.ids import Key
from roi_qdrant.store.records import StoredImage

Change = tuple[StoredImage, StoredImage]


def merged_update(old: StoredImage, new: StoredImage, now: StoredImage) -> Change:
    """Only the fields that differ from old to new, on top of the record as it is now."""
    changed = {name: value for name, value in vars(new).items() if value != getattr(old, name)}
    if _shows_another(now, old):  # what we know of the file is no longer about this record
        changed = {"metadata": new.metadata} if "metadata" in changed else {}
    return now, replace(now, **changed)


def merged_put(new: StoredImage, old: StoredImage | None, now: StoredImage | None) -> StoredImage:
    """New features, with the other writer's metadata unless we have new metadata too."""
    if now is None:
        return new
    metadata = now.metadata if old and old.metadata == new.metadata else new.metadata
    return replace(new, metadata=metadata, regions=max(new.regions, now.regions))


def still_doomed(records: Iterable[StoredImage], stored: Mapping[Key, StoredImage]) -> list[StoredImage]:
    """An image that has been replaced or moved since it was chosen counts as added after the deletion."""
    pairs = ((record, stored.get(record.key, record)) for record in records)
    return [now for record, now in pairs if not (now.hash and _shows_another(now, record))]


def _shows_another(now: StoredImage, old: StoredImage) -> bool:
    return (now.hash, now.path) != (old.hash, old.path)
