"""The user's own Qdrant query, fused with our region candidates, all under the user's filter."""

from collections.abc import Mapping
from typing import Any

from roi_qdrant.errors import InputError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.search.examples import Intent
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.host_results import HostResult, read_results
from roi_qdrant.search.options import MAX_LIMIT, SearchOptions
from roi_qdrant.search.rerank import Blend, rerank
from roi_qdrant.search.searcher import search
from roi_qdrant.store.engine import Json
from roi_qdrant.store.filters import over_metadata
from roi_qdrant.store.host import Host, HostQuery
from roi_qdrant.store.ids import key_of
from roi_qdrant.store.layout import Store


def hybrid(
    store: Store, intent: Intent, host: Host, arguments: Mapping[str, Any], blend: Blend, depth: int
) -> list[Hit]:
    query = HostQuery(arguments)
    depth = max(depth, blend.limit or 0)
    results = read_results(host.query(query, depth))
    # Our copy of their payload may be stale: it narrows the search, and their collection has the last word.
    limit = min(max(depth // 2, blend.limit or 1), MAX_LIMIT)
    ours = _search_copy(store, intent, limit, query.filter)
    extra = [key for hit in ours if (key := key_of(hit.id)) not in results]
    admitted = {key_of(point.id): point for point in host.admit(query, extra)}
    for key in filter(admitted.__contains__, extra):
        results[key] = HostResult(admitted[key].id, None, admitted[key].payload or {})
    return rerank(store, intent, results, blend)


def _search_copy(store: Store, intent: Intent, limit: int, host_filter: Json | None) -> list[Hit]:
    if host_filter and "has_vector" not in str(host_filter):
        try:
            return search(store, intent, SearchOptions(limit, over_metadata(host_filter)))
        except (StoreBusyError, StoreUnreachableError):
            raise
        except (InputError, StoreError):
            pass  # a condition that only their server knows, or that strict mode allows only on their indexes
    return search(store, intent, SearchOptions(limit))
