"""The user's own Qdrant query, fused with our region candidates, all under the user's filter."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from roi_qdrant.engines.base import Json, all_of
from roi_qdrant.errors import InputError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.host.collection import Host, HostQuery
from roi_qdrant.host.rerank import Blend, rerank
from roi_qdrant.host.results import HostResult, read_results
from roi_qdrant.ids import Key, key_of
from roi_qdrant.search.examples import Intent
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.options import MAX_LIMIT, SearchOptions
from roi_qdrant.search.searcher import search
from roi_qdrant.store.conditions import user_filter
from roi_qdrant.store.store import Store

LISTED = 1000  # if their filter keeps no more points than this, their collection says which


def hybrid(
    store: Store, intent: Intent, host: Host, arguments: Mapping[str, Any], blend: Blend, depth: int
) -> list[Hit]:
    query = HostQuery(arguments)
    depth = max(depth, blend.limit or 0)
    results = read_results(host.query(query, depth))
    ours = _admitted(store, intent, host, query, min(max(depth // 2, blend.limit or 1), MAX_LIMIT))
    results |= {key: result for key, result in ours.items() if key not in results}
    if query.arguments.get("with_payload", True) is True:
        live = {key: result.payload or {} for key, result in results.items()}
    else:
        live = {key_of(point.id): point.payload or {} for point in host.admit(query, [*results], True)}
    results = {key: result._replace(live=live.get(key, {})) for key, result in results.items()}
    return rerank(store, intent, results, blend, only_if_indexed=ours.keys() - _scored(results))


def _scored(results: Mapping[Key, HostResult]) -> set[Key]:
    return {key for key, result in results.items() if result.score is not None}


def _admitted(
    store: Store, intent: Intent, host: Host, query: HostQuery, wanted: int
) -> dict[Key, HostResult]:
    """Our best matches among the points that the query allows now. Our copy of them may be stale."""
    listed = host.passing(query, LISTED) if query.filter or query.shard_keys else None
    options = SearchOptions(wanted, among=listed)
    admitted: dict[Key, HostResult] = {}
    asked: set[Key] = set()
    while True:
        hits = (
            search(store, intent, options)
            if listed is not None
            else _search_copy(store, intent, options, query)
        )
        new = [key for hit in hits if (key := key_of(hit.id)) not in asked]
        asked.update(new)
        points = {key_of(point.id): point for point in host.admit(query, new)}
        admitted |= {
            key: HostResult(points[key].id, None, points[key].payload or {}) for key in new if key in points
        }
        if 2 * len(admitted) >= wanted or len(hits) < options.limit or options.limit == MAX_LIMIT:
            return admitted
        options = replace(options, limit=min(4 * options.limit, MAX_LIMIT))


def _search_copy(store: Store, intent: Intent, options: SearchOptions, query: HostQuery) -> list[Hit]:
    shards = _in_shards(query.shard_keys)
    if query.filter and "has_vector" not in str(query.filter):
        try:
            return search(
                store, intent, replace(options, filter=all_of(user_filter(store, query.filter, None), shards))
            )
        except (StoreBusyError, StoreUnreachableError):
            raise
        except (InputError, StoreError):
            pass  # a condition that only their server knows, or that strict mode allows only on their indexes
    return search(store, intent, replace(options, filter=shards))


def _in_shards(shard_keys: list[str]) -> Json | None:
    return None
