"""The engine for a Qdrant server or cluster, through `qdrant-client`."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from pydantic import ValidationError
from qdrant_client import models

from roi_qdrant.batching import batched, batched_by_weight
from roi_qdrant.engines.base import (
    LEVELS,
    Json,
    Level,
    Nearest,
    Point,
    Sparse,
    all_of,
    wire_id,
    with_keys,
)
from roi_qdrant.engines.server.control import CONTROL_KEY, IS_CONTROL
from roi_qdrant.engines.server.life import ServerLife
from roi_qdrant.engines.server.remote import Remote, dotted
from roi_qdrant.engines.server.wire import entry_of, fitted, key_from, point_struct, sparse_vector, wire_bytes
from roi_qdrant.errors import InputError
from roi_qdrant.ids import Key

BATCH_BYTES = 8 << 20  # a REST request may hold 32 MiB
_NEWER_CONDITIONS = {"prefix": (1, 19), "slice": (1, 19), "substring": (1, 20)}
_QUERY_COST = 8  # against a rate limit: one for its vector, and one for each condition


class ServerEngine(ServerLife):
    """The points of an index on a server."""

    def _filter(self, filter: Json | None) -> models.Filter | None:
        return client_filter(known_to(self.remote, filter))

    def upsert(self, level: Level, points: Sequence[Point]) -> None:
        most = self._limits(level).points_a_write(2000)
        for batch in batched_by_weight(points, wire_bytes, BATCH_BYTES, most):
            self._write("upsert", level, [point_struct(one, self.remote.grpc) for one in batch])

    def set_payloads(self, level: Level, changes: Sequence[tuple[Sequence[Key], Json]]) -> None:
        limits = self._limits(level)
        most_keys = limits.within_rate(limits.most(1000, "condition_max_size"), "write_rate_limit")
        operations = [
            models.SetPayloadOperation(
                # By filter, since a list of ids fails on one that is absent.
                set_payload=models.SetPayload(
                    payload=fitted(payload, self.remote.grpc), filter=self._filter(with_keys(some))
                )
            )
            for keys, payload in changes
            for some in batched(keys, most_keys)
        ]
        # A server charges for each operation in turn, and a batch that it stops midway is sent again whole.
        most = limits.within_rate(limits.most(500, "upsert_max_batchsize"), "write_rate_limit", most_keys)
        for batch in batched_by_weight(operations, _json_bytes, BATCH_BYTES, most):
            self._write("batch_update_points", level, batch)

    def set_sparse(self, space: str, vectors: Mapping[Key, Sparse]) -> None:
        changes = (
            models.PointVectors(id=wire_id(key), vector={space: sparse_vector(vector)})
            for key, vector in vectors.items()
            if vector[0]
        )
        most = self._limits("images").points_a_write(1000)
        for points in batched_by_weight(changes, _json_bytes, BATCH_BYTES, most):
            self._write("update_vectors", "images", points)
        # A server refuses an empty vector.
        for emptied in batched((wire_id(key) for key, vector in vectors.items() if not vector[0]), most):
            self._write("delete_vectors", "images", [space], emptied)

    def delete(self, level: Level, keys: Sequence[Key]) -> None:
        for some in batched(keys, self._limits(level).within_rate(10_000, "write_rate_limit")):
            self._write("delete", level, models.PointIdsList(points=[*map(wire_id, some)]))

    def retrieve(
        self,
        level: Level,
        keys: Sequence[Key],
        fields: Sequence[str],
        filter: Json | None = None,
        keep: bool = False,
    ) -> dict[Key, Json]:
        limits = self._limits(level)
        # A rate limit charges for each point that is retrieved, but only for each page that is scrolled.
        by_filter = filter or limits.meters_reads
        found: dict[Key, Json] = {}
        for some in batched(keys, limits.most(2000, "condition_max_size") if by_filter else 2000):
            if by_filter:
                found.update(self.scroll(level, fields, all_of(with_keys(some), filter), len(some)))
            else:
                ids = [*map(wire_id, some)]
                records = self._call("retrieve", self.names[level], ids, with_payload=[*fields] or False)
                found.update(map(entry_of, records))
        return found

    def scroll(
        self,
        level: Level,
        fields: Sequence[str],
        filter: Json | None = None,
        page: int = 1000,
        start: Key | None = None,
    ) -> Iterator[tuple[Key, Json]]:
        limits, payload = self._limits(level), [*fields] or False
        page = limits.most(page, "max_query_limit")
        streams = [
            map(entry_of, scroll_all(self.remote, self.names[level], payload, one, page, start))
            for one in limits.split(filter)
        ]
        merged = heapq.merge(*streams, key=lambda entry: (not isinstance(entry[0], int), int(entry[0])))
        entries = (next(same) for _, same in groupby(merged, key=lambda entry: entry[0]))
        return entries if level == "images" else (entry for entry in entries if entry[0] != CONTROL_KEY)

    def count(self, level: Level, filter: Json | None = None) -> int:
        wanted = self._filter(all_of(filter, {"must_not": [IS_CONTROL]} if level == "regions" else None))
        exact = self._limits(level).exact_counts
        return self._call("count", self.names[level], count_filter=wanted, exact=exact).count

    def nearest(self, requests: Sequence[Nearest]) -> list[list[Key]]:
        answers = {
            level: iter(self._query(level, queries))
            for level in LEVELS
            if (queries := [(self._nearest_query(one), one.limit) for one in requests if one.level == level])
        }
        return [[*next(answers[request.level])] for request in requests]

    def _nearest_query(self, request: Nearest) -> Json:
        ef = self._limits(request.level).most(request.breadth, "search_max_hnsw_ef")
        params = None if self.remote.local else models.SearchParams(hnsw_ef=ef)  # local mode warns of them
        return {
            "query": request.vector,
            "using": request.space or None,
            "filter": request.filter,
            "params": params,
        }

    def match_sparse(
        self, space: str, vector: Sparse, limit: int, filter: Json | None, corpus: Json | None
    ) -> dict[Key, float]:
        query: Json = {"query": sparse_vector(vector), "using": space}
        if corpus and self.remote.version >= (1, 19):
            query["params"] = models.SearchParams(idf=models.IdfCorpusParams(corpus=self._filter(corpus)))
        queries = [(query | {"filter": one}, limit) for one in self._limits("images").split(filter)]
        scores = (entry for found in self._query("images", queries) for entry in found.items())
        return dict(heapq.nlargest(limit, scores, key=lambda entry: entry[1]))

    def _query(self, level: Level, queries: Sequence[tuple[Json, int]]) -> list[dict[Key, float]]:
        """Each (query, limit)'s scores."""
        limits, answers = self._limits(level), []
        for (query, _), points in zip(queries, self._pages(level, queries), strict=True):
            found, due = {key_from(point.id): point.score for point in points}, len(points)
            # Points with one score come in another order on each page, so some come twice and others never.
            while points and len(found) < due and (others := limits.excluding(query["filter"], [*found])):
                wanted = limits.most(due - len(found), "max_query_limit")
                [points] = self._pages(level, [(query | {"filter": others}, wanted)])
                found |= {key_from(point.id): point.score for point in points}
            answers.append(found)
        return answers

    def _pages(self, level: Level, queries: Sequence[tuple[Json, int]]) -> list[list[Any]]:
        limits = self._limits(level)
        pages = (
            (number, query | {"filter": self._filter(query["filter"]), "offset": offset, "limit": size})
            for number, (query, limit) in enumerate(queries)
            for offset, size in limits.pages(limit)
        )
        found: list[list[Any]] = [[] for _ in queries]
        most = limits.within_rate(limits.most(64, "search_max_batchsize"), "read_rate_limit", _QUERY_COST)
        for batch in batched(pages, most):
            requests = [models.QueryRequest(**page, with_payload=False) for _, page in batch]
            answers = self._call("query_batch_points", self.names[level], requests)
            for (number, _), answer in zip(batch, answers, strict=True):
                found[number] += answer.points
        return found

    def optimize(self, midway: bool = False) -> None:
        """A server builds its graphs by itself."""


def scroll_all(
    remote: Remote, collection: str, payload: Any, filter: Json | None, page: int, start: Key | None = None
) -> Iterator[Any]:
    converted, offset = client_filter(known_to(remote, filter)), None if start is None else wire_id(start)
    while True:
        records, offset = remote.call(
            "scroll", collection, scroll_filter=converted, limit=page, offset=offset, with_payload=payload
        )
        yield from records
        if offset is None:
            return


def client_filter(filter: Json | None) -> models.Filter | None:
    try:
        return models.Filter.model_validate(filter) if filter else None
    except ValidationError as error:
        deepest = max(error.errors(), key=lambda one: len(one["loc"]))
        part = deepest["loc"][-1] if deepest["type"] == "extra_forbidden" else deepest["input"]
        raise InputError(f"the filter is not valid: {deepest['msg']}: {part!r:.60}") from None


def known_to(remote: Remote, filter: Json | None) -> Json | None:
    """Over gRPC, a server lets every point pass a condition that it is too old to know."""
    for name in _NEWER_CONDITIONS.keys() & _names_in(filter):
        if remote.version < _NEWER_CONDITIONS[name]:
            raise InputError(
                f"a filter with `{name}` needs Qdrant {dotted(_NEWER_CONDITIONS[name])} or newer, "
                f"and {remote.location} is version {dotted(remote.version)}"
            )
    return filter


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for inner in value.values() if isinstance(value, dict) else value or ():
        if isinstance(inner, dict | list):
            yield from _names_in(inner)


def _json_bytes(model: Any) -> int:
    return len(model.model_dump_json(exclude_none=True).encode())
