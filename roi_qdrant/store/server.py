"""The engine for a Qdrant server or cluster, through `qdrant-client`."""

from __future__ import annotations

import heapq
import json
import logging
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from pydantic import ValidationError
from qdrant_client import models

from roi_qdrant.batching import batched, batched_by_weight
from roi_qdrant.errors import InputError, StoreError
from roi_qdrant.store.engine import (
    GRAPHS,
    PARTS,
    TEXT_VECTOR,
    Json,
    Nearest,
    Part,
    Point,
    Schema,
    Sparse,
    VectorShape,
    all_of,
    wire_id,
    with_keys,
)
from roi_qdrant.store.ids import Key
from roi_qdrant.store.remote import Remote
from roi_qdrant.store.strict import Limits
from roi_qdrant.store.wire import entry_of, fitted, key_from, point_struct, sparse_vector, wire_bytes

OLDEST_SERVER = (1, 16)  # the first with collection metadata, which holds the manifest
BATCH_BYTES = 8 << 20  # a REST request may hold 32 MiB
_MARK = "roi_qdrant"

log = logging.getLogger(__name__)


class ServerEngine:
    in_process = False

    def __init__(self, remote: Remote, name: str, generation: int | None = None) -> None:
        self.remote, self._name, self._generation = remote, name, generation
        self.location = remote.location
        self.names = {part: f"{name}_{part}" + (f"_v{generation}" if generation else "") for part in PARTS}
        self._call, self._writer = remote.call, threading.RLock()
        self._known_limits: dict[Part, Limits] = {}
        self._inherited: dict[Part, Any] = {}  # the settings of the collections that these will replace

    def check_version(self) -> None:
        version = self._call("info").version
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_SERVER:
            oldest = ".".join(map(str, OLDEST_SERVER))
            raise StoreError(f"{self.location} is version {version}: roi-qdrant needs {oldest} or newer")

    def _mark(self, part: Part) -> Json | None:
        """Our entry in a collection's metadata; None if there is no such collection."""
        if not self._call("collection_exists", self.names[part]):
            return None
        config = self._call("get_collection", self.names[part]).config
        if _MARK not in (config.metadata or {}):
            raise StoreError(
                f"{self.location} has a collection {self.names[part]!r} that roi-qdrant did not make: "
                "choose another name for the index"
            )
        self._known_limits[part] = Limits(config.strict_mode_config)
        return json.loads(config.metadata[_MARK])

    def _config(self, part: Part) -> Any:
        return self._call("get_collection", self.names[part]).config

    def _limits(self, part: Part) -> Limits:
        limits = self._known_limits.get(part) or Limits(self._config(part).strict_mode_config)
        self._known_limits[part] = limits
        return limits

    def read_manifest(self) -> Json | None:
        self._known_limits.pop("regions", None)  # strict mode may have changed since
        mark = self._mark("images")
        if mark is None and self._generation is None:
            # A first reindex deletes the collections before aliases can take their names.
            successor = ServerEngine(self.remote, self._name, 2)
            mark = successor._mark("images")
            if not (mark and mark.get("finished")):
                return None
            self._take_names(successor)
        return mark["manifest"] if mark else None

    def write_manifest(self, manifest: Json, finished: bool = False) -> None:
        self._call("update_collection", self.names["images"], metadata=_metadata(manifest, finished))

    def create(self, manifest: Json, shapes: Mapping[Part, VectorShape]) -> None:
        # A creation or a deletion that was cut short leaves regions alone. Another process may be
        # creating them right now, so they stay unless they are in the way.
        if self._mark("regions") is not None:
            found, wanted = self._config("regions").params.vectors, _vectors(shapes["regions"])
            if (found.size, found.distance) != (wanted.size, wanted.distance) or self.count("regions"):
                self._call("delete_collection", self.names["regions"])
        text = {TEXT_VECTOR: models.SparseVectorParams(modifier=models.Modifier.IDF)}
        for part in PARTS:
            if self._mark(part) is None:
                self._call(
                    "create_collection",
                    self.names[part],
                    vectors_config=_vectors(shapes[part]),
                    sparse_vectors_config=text if part == "images" else None,
                    hnsw_config=models.HnswConfigDiff(m=GRAPHS[part][0], ef_construct=GRAPHS[part][1]),
                    metadata=_metadata(manifest if part == "images" else {}),
                    **self._placement(part),
                )
        if (self.read_manifest() or {}).get("signature") != manifest["signature"]:
            raise StoreError(f"another process is creating {self._name!r} with another profile")

    def _placement(self, part: Part) -> Json:
        options, old = self.remote.options, self._inherited.get(part)
        if old is None:
            return {"shard_number": options.shards, "replication_factor": options.replicas}
        replicas = options.replicas or old.params.replication_factor
        strict = old.strict_mode_config
        return {
            "shard_number": options.shards or old.params.shard_number,
            "replication_factor": replicas,
            "write_consistency_factor": min(old.params.write_consistency_factor or 1, replicas or 1),
            "strict_mode_config": strict and models.StrictModeConfig(**strict.model_dump(exclude_none=True)),
        }

    @contextmanager
    def writing(self, activity: str) -> Iterator[None]:
        with self._writer:
            yield

    def upsert(self, part: Part, points: Sequence[Point]) -> None:
        for batch in batched_by_weight(
            points, wire_bytes, BATCH_BYTES, self._limits(part).points_a_write(2000)
        ):
            self._call("upsert", self.names[part], [point_struct(one, self.remote.grpc) for one in batch])

    def set_payloads(self, part: Part, changes: Sequence[tuple[Sequence[Key], Json]]) -> None:
        limits = self._limits(part)
        operations = [
            models.SetPayloadOperation(
                # By filter, since a list of ids fails on one that is absent.
                set_payload=models.SetPayload(
                    payload=fitted(payload, self.remote.grpc), filter=client_filter(with_keys(some))
                )
            )
            for keys, payload in changes
            for some in batched(keys, limits.most(1000, "condition_max_size"))
        ]
        for batch in batched_by_weight(operations, _json_bytes, BATCH_BYTES, limits.points_a_write(500)):
            self._call("batch_update_points", self.names[part], batch)

    def set_texts(self, texts: Mapping[Key, Sparse]) -> None:
        changes = (
            models.PointVectors(id=wire_id(key), vector={TEXT_VECTOR: sparse_vector(text)})
            for key, text in texts.items()
        )
        most = self._limits("images").points_a_write(1000)
        for points in batched_by_weight(changes, _json_bytes, BATCH_BYTES, most):
            self._call("update_vectors", self.names["images"], points)

    def delete(self, part: Part, keys: Sequence[Key]) -> None:
        for some in batched(keys, self._limits(part).most(10_000, "write_rate_limit")):
            self._call("delete", self.names[part], models.PointIdsList(points=[*map(wire_id, some)]))

    def index_field(self, part: Part, field: str, schema: Schema | None) -> None:
        if self.remote.local:  # it has no payload indexes, and warns of that
            return
        name, most = self.names[part], self._limits(part).payload_indexes
        indexed = {} if most is None else self._call("get_collection", name).payload_schema
        if not schema or field in indexed:  # a full collection refuses even a replacement
            self._call("delete_payload_index", name, field)
        if schema and most is not None and len(indexed.keys() - {field}) >= most:
            log.warning("%s is not indexed: strict mode allows %s only %d indexes", field, name, most)
        elif schema:
            self._call(
                "create_payload_index",
                name,
                field,
                models.CreateFieldIndex(field_name=field, field_schema=schema).field_schema,
            )

    def retrieve(
        self, part: Part, keys: Sequence[Key], fields: Sequence[str], filter: Json | None = None
    ) -> dict[Key, Json]:
        found: dict[Key, Json] = {}
        for some in batched(keys, self._limits(part).most(2000, "condition_max_size") if filter else 2000):
            if filter:
                found.update(self.scroll(part, fields, all_of(with_keys(some), filter), len(some)))
            else:
                ids = [*map(wire_id, some)]
                records = self._call("retrieve", self.names[part], ids, with_payload=[*fields] or False)
                found.update(map(entry_of, records))
        return found

    def scroll(
        self,
        part: Part,
        fields: Sequence[str],
        filter: Json | None = None,
        page: int = 1000,
        start: Key | None = None,
    ) -> Iterator[tuple[Key, Json]]:
        limits, payload = self._limits(part), [*fields] or False
        page = limits.most(page, "max_query_limit")
        streams = [
            map(entry_of, scroll_all(self.remote, self.names[part], payload, one, page, start))
            for one in limits.split(filter)
        ]
        merged = heapq.merge(*streams, key=lambda entry: (not isinstance(entry[0], int), int(entry[0])))
        return (next(same) for _, same in groupby(merged, key=lambda entry: entry[0]))

    def count(self, part: Part, filter: Json | None = None) -> int:
        exact = self._limits(part).exact_counts
        return self._call("count", self.names[part], count_filter=client_filter(filter), exact=exact).count

    def nearest(self, requests: Sequence[Nearest]) -> list[list[Key]]:
        found: list[list[Key]] = [[] for _ in requests]
        for part in PARTS:
            queries = [
                (number, self._nearest_query(one), one.limit)
                for number, one in enumerate(requests)
                if one.part == part
            ]
            for number, point in self._query(part, queries):
                found[number].append(key_from(point.id))
        return found

    def _nearest_query(self, request: Nearest) -> Json:
        ef = self._limits(request.part).most(request.breadth, "search_max_hnsw_ef")
        params = None if self.remote.local else models.SearchParams(hnsw_ef=ef)  # local mode warns of them
        return {"query": request.vector, "filter": client_filter(request.filter), "params": params}

    def match_text(
        self, text: Sparse, limit: int, filter: Json | None, corpus: Json | None
    ) -> dict[Key, float]:
        queries = [
            (0, {"query": sparse_vector(text), "using": TEXT_VECTOR, "filter": client_filter(one)}, limit)
            for one in self._limits("images").split(filter)
        ]
        scores = {key_from(point.id): point.score for _, point in self._query("images", queries)}
        return dict(heapq.nlargest(limit, scores.items(), key=lambda entry: entry[1]))

    def _query(self, part: Part, queries: Sequence[tuple[int, Json, int]]) -> Iterator[tuple[int, Any]]:
        """Each (number, query, limit)'s points, with its number."""
        limits = self._limits(part)
        pages = (
            (number, models.QueryRequest(**query, offset=offset, limit=size, with_payload=False))
            for number, query, limit in queries
            for offset, size in limits.pages(limit)
        )
        for batch in batched(pages, limits.most(64, "search_max_batchsize")):
            answers = self._call("query_batch_points", self.names[part], [page for _, page in batch])
            for (number, _), answer in zip(batch, answers, strict=True):
                yield from ((number, point) for point in answer.points)

    def optimize(self, midway: bool = False) -> None:
        """A server builds its graphs by itself."""

    def _aliases(self) -> dict[str, str]:
        aliases = self._call("get_aliases").aliases
        return {
            one.alias_name: one.collection_name for one in aliases if one.alias_name in self.names.values()
        }

    def successor(self) -> ServerEngine:
        current = re.search(r"_v(\d+)$", self._aliases().get(self.names["images"], ""))
        successor = ServerEngine(self.remote, self._name, int(current[1]) + 1 if current else 2)
        successor._inherited = {part: self._config(part) for part in PARTS}
        return successor

    def adopt(self, successor: ServerEngine) -> None:
        successor.write_manifest(successor.read_manifest() or {}, finished=True)
        self._take_names(successor)

    def _take_names(self, successor: ServerEngine) -> None:
        replaced = self._aliases()
        if not replaced:
            self.drop()
        changes: list[Any] = [
            models.DeleteAliasOperation(delete_alias=models.DeleteAlias(alias_name=name)) for name in replaced
        ]
        for part, name in self.names.items():
            alias = models.CreateAlias(collection_name=successor.names[part], alias_name=name)
            changes.append(models.CreateAliasOperation(create_alias=alias))
        self._call("update_collection_aliases", changes)
        for name in set(replaced.values()) - set(successor.names.values()):
            self._call("delete_collection", name)

    def drop(self) -> None:
        for part in reversed(PARTS):
            if self._mark(part) is not None:
                self._call("delete_collection", self.names[part])

    def release(self) -> None:
        """A server is always open to others."""

    def close(self) -> None:
        if self._generation is None:
            self.remote.close()


def scroll_all(
    remote: Remote, collection: str, payload: Any, filter: Json | None, page: int, start: Key | None = None
) -> Iterator[Any]:
    converted, offset = client_filter(filter), None if start is None else wire_id(start)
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


def _metadata(manifest: Json, finished: bool = False) -> Json:
    # As text, because a server merges nested metadata and would keep what we mean to remove.
    return {_MARK: json.dumps({"manifest": manifest, "finished": finished})}


def _vectors(shape: VectorShape) -> models.VectorParams:
    distance = models.Distance(shape.distance.title())
    return models.VectorParams(size=shape.size, distance=distance, datatype=models.Datatype.FLOAT16)


def _json_bytes(model: Any) -> int:
    return len(model.model_dump_json(exclude_none=True).encode())
