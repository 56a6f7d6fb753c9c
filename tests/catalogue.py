"""Images with ids and metadata."""

from roi_qdrant import ImageRecord
from roi_qdrant.ids import region_keys


def records(photos, count):
    return [
        ImageRecord(photos / f"{n:03}.jpg", n, {"shop": n % 2, "title": "oak chair" if n % 3 else "lamp"})
        for n in range(count)
    ]


def assert_no_region_astray(index):
    """Every image has all its region points, and there is no other."""
    store = index._store
    owned = {key for record in store.scan() for key in region_keys(record.key, record.regions)}
    assert {key for key, _ in store._engine.scroll("regions", ())} == owned
    assert store._engine.count("regions") == len(owned)
