"""The user's own Qdrant query, fused with our region candidates, all under the user's filter."""

from roi_qdrant.errors import InputError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.filters.tree import Filter, both
from roi_qdrant.host.collection import Host, HostQuery
from roi_qdrant.host.rerank import rerank
from roi_qdrant.host.results import HostResult, read_results
from roi_qdrant.ids import Key, key_of
from roi_qdrant.profiles.library import Library
from roi_qdrant.search.candidates import Given, Indexed
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.options import MAX_LIMIT, Options
from roi_qdrant.search.pipeline import Search
from roi_qdrant.search.pool import Source, ranking_blobs
from roi_qdrant.search.scoring import Intent
from roi_qdrant.store.conditions import in_shards, user_filter

LISTED = 1000  # if their filter keeps no more points than this, their collection says which


def hybrid(
    library: Library, intent: Intent, host: Host, query: HostQuery, limit: int, depth: int, options: Options
) -> list[Hit]:
    depth = max(depth, limit)
    results = read_results(host.query(query, depth))
    ours = _admitted(library, Search(library.parts, intent, options), host, query, max(depth // 2, limit))
    only_ours = {key: result for key, result in ours.items() if key not in results}
    results |= only_ours
    if query.arguments.get("with_payload", True) is True:
        live = {key: result.payload or {} for key, result in results.items()}
    else:
        live = {key_of(point.id): point.payload or {} for point in host.admit(query, [*results], True)}
    results = {key: result._replace(live=live.get(key, {})) for key, result in results.items()}
    return rerank(library, intent, results, limit, options, only_if_indexed=only_ours)


def _admitted(
    library: Library, search: Search, host: Host, query: HostQuery, wanted: int
) -> dict[Key, HostResult]:
    """Our best matches among the points that the query allows now. Our copy of them may be stale."""
    listed = host.passing(query, LISTED) if query.filter or query.shard_keys else None
    admitted: dict[Key, HostResult] = {}
    asked: set[Key] = set()
    limit = wanted
    while True:
        if listed is None:
            best = _best_in_copy(library, search, query, limit)
        else:
            images = library.store.fetch(listed, ranking_blobs(library, search.intent.parts))
            best = _best(library, search, Given(library, images, search.intent.parts), limit)
        new = [key for key in best if key not in asked]
        asked.update(new)
        points = {key_of(point.id): point for point in host.admit(query, new)}
        admitted |= {
            key: HostResult(points[key].id, None, points[key].payload or {}) for key in new if key in points
        }
        if 2 * len(admitted) >= wanted or len(best) < limit or limit >= MAX_LIMIT:
            return admitted
        limit = min(4 * limit, MAX_LIMIT)


def _best_in_copy(library: Library, search: Search, query: HostQuery, limit: int) -> list[Key]:
    def under(filter: Filter | None) -> list[Key]:
        return _best(
            library,
            search,
            Indexed(library, search.intent.parts, both(filter, in_shards(library.store, query.shard_keys))),
            limit,
        )

    if query.filter and "has_vector" not in str(query.filter):
        try:
            return under(user_filter(library.store, query.filter, None))
        except (StoreBusyError, StoreUnreachableError):
            raise
        except (InputError, StoreError):
            pass  # a condition that only their server knows, or that strict mode allows only on their indexes
    return under(None)


def _best(library: Library, search: Search, source: Source, limit: int) -> list[Key]:
    with library.turn(library.store.is_folder):
        ranking = search.run(source, limit)
    return [ranking.pool.images[entry.image].key for entry in ranking.page] if ranking else []
