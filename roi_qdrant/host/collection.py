"""Someone else's collection. Nothing here can write to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from roi_qdrant.batching import batched
from roi_qdrant.engines.base import Json, ServerOptions, all_of, with_keys
from roi_qdrant.engines.connect import check_client
from roi_qdrant.engines.server.strict import Limits
from roi_qdrant.errors import InputError, StoreError, StoreUnreachableError
from roi_qdrant.filters.qdrant import as_json, checked_filter
from roi_qdrant.ids import Key, key_of

if TYPE_CHECKING:
    from roi_qdrant.engines.server.remote import Remote
    from roi_qdrant.ingest.loader import HostPoint

_PAGE = 256
_SCOPE = ("consistency", "shard_key_selector", "timeout")
_QUERY_ARGUMENTS = {
    "query",
    "using",
    "prefetch",
    "query_filter",
    "search_params",
    "score_threshold",
    "with_payload",
    "lookup_from",
    *_SCOPE,
}


class QueryRefusedError(InputError, StoreError):
    """Their collection can be read, but does not take this query."""


class HostQuery:
    """Arguments of `QdrantClient.query_points`."""

    def __init__(self, arguments: Mapping[str, Any], is_bound: bool = False) -> None:
        self.arguments, self.is_bound = dict(arguments), is_bound
        if "filter" in self.arguments:
            if "query_filter" in self.arguments:
                raise InputError("give either filter or query_filter: they are two names for one argument")
            self.arguments["query_filter"] = self.arguments.pop("filter")
        # A misspelt filter must never be passed over.
        if unknown := self.arguments.keys() - _QUERY_ARGUMENTS:
            known = ", ".join(sorted(_QUERY_ARGUMENTS))
            raise InputError(f"a hybrid query cannot take {min(unknown)!r}: it takes {known}")
        self.filter = _binding(self.arguments.get("query_filter"), self.arguments.get("prefetch"))
        self.shard_keys = _shard_keys(self.arguments.get("shard_key_selector"))
        self.scope = {name: value for name, value in self.arguments.items() if name in _SCOPE}

    def bound_to(self, filter: Json | None) -> HostQuery:
        whole = all_of(as_json(self.arguments.get("query_filter")), filter)
        return HostQuery({**self.arguments, "query_filter": whole}, is_bound=True)


def _binding(filter: Any, prefetch: Any) -> Json | None:
    """What every result of a query satisfies: its own filter, and that of one of its prefetches."""
    stages = [] if prefetch is None else prefetch if isinstance(prefetch, list | tuple) else [prefetch]
    fields = [stage if isinstance(stage, Mapping) else vars(stage) for stage in stages]
    branches = [_binding(stage.get("filter"), stage.get("prefetch")) for stage in fields]
    return all_of(checked_filter(filter), {"should": branches} if branches and all(branches) else None)


def _shard_keys(selector: Any) -> list[str]:
    """As text, with any fallback."""
    if isinstance(selector, list | tuple):
        return [*map(str, selector)]
    if hasattr(selector, "target"):
        return [str(selector.target), str(selector.fallback)]
    return [] if selector is None else [str(selector)]


class Host:
    def __init__(self, remote: Remote, collection: str) -> None:
        self._remote, self.collection = remote, collection

    @cached_property
    def _info(self) -> Any:
        return self._remote.call("get_collection", self.collection)

    def points(self, keys: Sequence[Key] | None) -> tuple[int | None, Iterator[HostPoint]]:
        """About how many points there are, and all of them; with `keys`, only those."""
        from roi_qdrant.ingest.loader import HostPoint

        if not self._remote.call("collection_exists", self.collection):
            raise StoreError(f"{self._remote.location} has no collection {self.collection!r}")
        records = self._among(keys, None, _PAGE, with_payload=True)
        count = self._info.points_count if keys is None else len(keys)
        return count, (HostPoint(record.id, record.payload or {}) for record in records)

    def indexes(self) -> dict[str, Json]:
        """Its payload indexes as Qdrant's JSON, by key."""
        from roi_qdrant.engines.server.settings import schema_of

        schemas = {key: schema_of(index) for key, index in self._info.payload_schema.items()}
        return {key: {"type": one} if isinstance(one, str) else one for key, one in schemas.items()}

    def query(self, query: HostQuery, limit: int) -> list[Any]:
        from roi_qdrant.engines.server.engine import client_filter

        arguments = query.arguments | {
            "query_filter": client_filter(as_json(query.arguments.get("query_filter")))
        }
        self._info  # noqa: B018 - a wrong key or a lost collection fails here, and is no fault of the query
        try:
            return self._remote.call("query_points", self.collection, limit=limit, **arguments).points
        except StoreUnreachableError:
            raise
        except StoreError as error:
            raise QueryRefusedError(str(error)) from None

    def passing(self, query: HostQuery, most: int) -> list[Key] | None:
        """The points that the query's filter and shard keys allow, or None if they are more than `most`."""
        found = self._scroll(query.filter, most + 1, **query.scope, with_payload=False)
        keys = [key_of(point.id) for point in islice(found, most + 1)]
        return keys if len(keys) <= most else None

    def admit(self, query: HostQuery, keys: Sequence[Key], with_payload: Any = None) -> list[Any]:
        """Those of these points that the query allows, by default with the payload that it asks for."""
        payload = query.arguments.get("with_payload", True) if with_payload is None else with_payload
        return [*self._among(keys, query.filter, _PAGE, **query.scope, with_payload=payload)]

    def shard_keys(self, keys: Sequence[Key] | None) -> dict[Key, list[str]]:
        """Of each point. An id is unique only within its key, and a scroll over all keys shows it once."""
        found: dict[Key, list[str]] = {}
        if self._info.config.params.sharding_method == "custom":
            cluster = self._remote.call("collection_cluster_info", self.collection)
            for shard_key in {shard.shard_key for shard in (*cluster.local_shards, *cluster.remote_shards)}:
                for point in self._among(
                    keys, None, 10_000, with_payload=False, shard_key_selector=shard_key
                ):
                    found.setdefault(key_of(point.id), []).append(str(shard_key))
        return found

    def deepest(self, wanted: int) -> int:
        """How many of that many results one query may ask for."""
        return self._limits.most(wanted, "max_query_limit")

    @property
    def _limits(self) -> Limits:
        return Limits(self._info.config.strict_mode_config)

    def _among(
        self, keys: Sequence[Key] | None, filter: Json | None, page: int, **options: Any
    ) -> Iterator[Any]:
        if keys is None:
            yield from self._scroll(filter, page, **options)
        for some in batched(keys, self._limits.most(100, "condition_max_size")) if keys else ():
            yield from self._scroll(all_of(with_keys(some), filter), len(some), **options)

    def _scroll(self, filter: Json | None, page: int, **options: Any) -> Iterator[Any]:
        from roi_qdrant.engines.server.engine import client_filter

        asked: dict[str, Any] = options | {
            "scroll_filter": client_filter(filter),
            "limit": self._limits.most(page, "max_query_limit", "read_rate_limit"),
        }
        offset = None
        while True:
            records, offset = self._remote.call("scroll", self.collection, offset=offset, **asked)
            yield from records
            if offset is None:
                return


class HostConnection:
    """The way to an attached collection: the client last given, or else the index's own server."""

    def __init__(self, own: Remote | None, options: ServerOptions) -> None:
        self._last = own
        self._options = options
        self._by_url: dict[str, Remote] = {}

    def reach(self, collection: str, client: Any) -> Host:
        remote = self._last if client is None else self._remote(client)
        if remote is None:
            raise InputError(
                f"the index is in a folder, so say where {collection!r} is: give its URL or client"
            )
        self._last = remote
        return Host(remote, collection)

    def _remote(self, client: Any) -> Remote:
        from roi_qdrant.engines.server.remote import Remote

        check_client(client)
        if not isinstance(client, str):
            return Remote(client, self._options)
        if client not in self._by_url:
            self._by_url[client] = Remote(client, self._options)
        return self._by_url[client]

    def close(self) -> None:
        while self._by_url:
            self._by_url.popitem()[1].close()
