"""The user's own Qdrant query, fused with our region candidates, all under the user's filter."""

from dataclasses import replace

from roi_qdrant.errors import InputError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.fetching.urls import masked, with_urls
from roi_qdrant.filters.tree import Filter, both
from roi_qdrant.host.collection import Host, HostQuery
from roi_qdrant.host.rerank import rerank
from roi_qdrant.host.results import HostResult, read_results
from roi_qdrant.ids import Key, key_of
from roi_qdrant.profiles.library import Library
from roi_qdrant.search.candidates import Given, Indexed
from roi_qdrant.search.groups import groups_under
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.options import MAX_LIMIT, Options
from roi_qdrant.search.pipeline import Search
from roi_qdrant.search.pool import Source, ranking_blobs
from roi_qdrant.search.scoring import Intent
from roi_qdrant.store.conditions import field_key, in_shards, user_filter

Results = dict[Key, HostResult]

LISTED = 1000  # if their filter keeps no more points than this, their collection says which


def hybrid(
    library: Library, intent: Intent, host: Host, query: HostQuery, limit: int, depth: int, options: Options
) -> list[Hit]:
    depth = max(depth, limit)
    if library.store.scope:
        query = query.bound_to(library.store.scope.over_payload)
    if options.group_by is not None:
        options = replace(options, group_by=field_key(library.store, options.group_by))
    search = Search(library.parts, intent, replace(options, min_score=0))
    theirs = _theirs(host, query, depth, options.group_by, limit)
    ours = _admitted(library, search, host, query, max(depth // 2, limit))
    only_ours = _with_live(host, query, {key: result for key, result in ours.items() if key not in theirs})
    results = theirs | only_ours
    hits = rerank(library, intent, results, limit, options, only_if_indexed=only_ours)
    if any(with_urls(hit.metadata, masked) != hit.metadata for hit in hits):
        access = library.store.url_access()
        for hit in hits:
            hit.metadata, hit.group = access.without_secrets([hit.metadata, hit.group])
    return hits


def _theirs(host: Host, query: HostQuery, depth: int, group_by: str | None, limit: int) -> Results:
    """With `group_by`, it asks for more until their results alone could fill the page."""
    while True:
        results = _with_live(host, query, read_results(host.query(query, depth)))
        if group_by is None or len(results) < depth:
            return results
        groups_of, deeper = groups_under(group_by), host.deepest(min(4 * depth, MAX_LIMIT))
        groups = {group for result in results.values() for group in groups_of(result.live or {})}
        if len(groups) >= limit or deeper <= depth:
            return results
        depth = deeper


def _with_live(host: Host, query: HostQuery, results: Results) -> Results:
    """A bound filter is checked once more, since not every kind of query is sure to apply it."""
    if query.arguments.get("with_payload", True) is True and not query.is_bound:
        return {key: result._replace(live=result.payload or {}) for key, result in results.items()}
    live = {key_of(point.id): point.payload or {} for point in host.admit(query, [*results], True)}
    return {key: result._replace(live=live[key]) for key, result in results.items() if key in live}


def _admitted(library: Library, search: Search, host: Host, query: HostQuery, wanted: int) -> Results:
    """Our best matches among the points that the query allows now. Our copy of them may be stale."""
    listed = host.passing(query, LISTED) if query.filter or query.shard_keys else None
    admitted: Results = {}
    asked: set[Key] = set()
    limit = wanted
    while True:
        if listed is None:
            best = _best_in_copy(library, search, query, limit)
        else:
            found = library.store.fetch_points(listed, ranking_blobs(library, search.intent.parts))
            images = [image for some in found.values() for image in some]
            best = _best(library, search, Given(library, images, search.intent.parts), limit)
        new = [key for key in dict.fromkeys(best) if key not in asked]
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
        except StoreBusyError, StoreUnreachableError:
            raise
        except InputError, StoreError:
            pass  # a condition that only their server knows, or that strict mode allows only on their indexes
    return under(None)


def _best(library: Library, search: Search, source: Source, limit: int) -> list[Key]:
    with library.turn(library.store.is_folder):
        ranking = search.run(source, limit)
    return [ranking.pool.images[entry.image].point_key for entry in ranking.page] if ranking else []
