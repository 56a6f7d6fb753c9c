"""Someone else's collection. Nothing here can write to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from roi_qdrant.batching import batched
from roi_qdrant.errors import InputError, StoreError
from roi_qdrant.models import ImageId
from roi_qdrant.store.engine import Json, all_of, with_keys
from roi_qdrant.store.filters import as_json
from roi_qdrant.store.ids import Key

if TYPE_CHECKING:
    from roi_qdrant.store.remote import Remote

_PAGE = 256
_QUERY_ARGUMENTS = {
    "query",
    "using",
    "prefetch",
    "query_filter",
    "search_params",
    "score_threshold",
    "with_payload",
    "lookup_from",
    "consistency",
    "shard_key_selector",
    "timeout",
}


class HostPoint(NamedTuple):
    id: ImageId
    payload: Json


class HostQuery:
    """Arguments of `QdrantClient.query_points`."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.arguments = dict(arguments)
        if "filter" in self.arguments:
            if "query_filter" in self.arguments:
                raise InputError("give either filter or query_filter: they are two names for one argument")
            self.arguments["query_filter"] = self.arguments.pop("filter")
        # A misspelt filter must never be passed over.
        if unknown := self.arguments.keys() - _QUERY_ARGUMENTS:
            known = ", ".join(sorted(_QUERY_ARGUMENTS))
            raise InputError(f"a hybrid query cannot take {min(unknown)!r}: it takes {known}")
        self.filter = _binding(self.arguments.get("query_filter"), self.arguments.get("prefetch"))


def _binding(filter: Any, prefetch: Any) -> Json | None:
    """What every result of a query satisfies: its own filter, and that of one of its prefetches."""
    stages = [] if prefetch is None else prefetch if isinstance(prefetch, list | tuple) else [prefetch]
    fields = [stage if isinstance(stage, Mapping) else vars(stage) for stage in stages]
    branches = [_binding(stage.get("filter"), stage.get("prefetch")) for stage in fields]
    return all_of(as_json(filter), {"should": branches} if branches and all(branches) else None)


class Host:
    def __init__(self, remote: Remote, collection: str) -> None:
        self._remote, self.collection = remote, collection

    def points(self) -> tuple[int | None, Iterator[HostPoint]]:
        """About how many points there are, and all of them."""
        from roi_qdrant.store.server import scroll_all

        if not self._remote.call("collection_exists", self.collection):
            raise StoreError(f"{self._remote.location} has no collection {self.collection!r}")
        info = self._remote.call("get_collection", self.collection)
        strict = info.config.strict_mode_config
        page = min(_PAGE, (strict and strict.enabled and strict.max_query_limit) or _PAGE)
        records = scroll_all(self._remote, self.collection, True, None, page)
        return info.points_count, (HostPoint(record.id, record.payload or {}) for record in records)

    def query(self, query: HostQuery, limit: int) -> list[Any]:
        from roi_qdrant.store.server import client_filter

        arguments = query.arguments | {
            "query_filter": client_filter(as_json(query.arguments.get("query_filter")))
        }
        return self._remote.call("query_points", self.collection, limit=limit, **arguments).points

    def admit(self, query: HostQuery, keys: Sequence[Key]) -> list[Any]:
        """Those of these points that the query's filter and shard keys allow."""
        from roi_qdrant.store.server import client_filter

        passed = {"with_payload", "consistency", "shard_key_selector", "timeout"} & query.arguments.keys()
        return [
            point
            for some in batched(keys, 100)
            for point in self._remote.call(
                "scroll",
                self.collection,
                scroll_filter=client_filter(all_of(with_keys(some), query.filter)),
                limit=len(some),
                **{name: query.arguments[name] for name in passed},
            )[0]
        ]
