"""What a caller asked of the metadata, as one filter that this index can answer."""

from typing import Any

from roi_qdrant.store.engine import Json, all_of
from roi_qdrant.store.filters import over_metadata
from roi_qdrant.store.layout import Store
from roi_qdrant.store.where import Where, parse_where


def user_filter(store: Store, filter: Any, where: Where) -> Json | None:
    return all_of(over_metadata(filter), over_metadata(parse_where(where, store.manifest.indexes)))
