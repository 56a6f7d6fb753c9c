"""The engine for a Qdrant server or cluster, through `qdrant-client`."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from pydantic import ValidationError
from qdrant_client import models

from roi_qdrant.batching import batched, batched_by_weight
from roi_qdrant.errors import InputError, StoreError
from roi_qdrant.store.engine import (
    PARTS,
    TEXT_VECTOR,
    Json,
    Nearest,
    Part,
    Point,
    Sparse,
    VectorShape,
    all_of,
    wire_id,
    with_keys,
)
from roi_qdrant.store.ids import Key
from roi_qdrant.store.remote import Remote

OLDEST_SERVER = (1, 16)  # the first with collection metadata, which holds the manifest
BATCH_BYTES = 8 << 20  # a REST request may hold 32 MiB
_MARK = "roi_qdrant"


class ServerEngine:
    def __init__(self, remote: Remote, name: str, generation: int | None = None) -> None:
        self.remote, self._name, self._generation = remote, name, generation
        self.location = remote.location
        self.names = {part: f"{name}_{part}" + (f"_v{generation}" if generation else "") for part in PARTS}
        self._call, self._writer = remote.call, threading.RLock()
        self._strict: Any = None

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
        self._strict = config.strict_mode_config
        return json.loads(config.metadata[_MARK])

    def _cap(self, setting: str, wanted: int) -> int:
        """As much as strict mode allows."""
        allowed = self._strict and self._strict.enabled and getattr(self._strict, setting)
        return min(wanted, allowed or wanted)

    def read_manifest(self) -> Json | None:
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
        if self._mark("regions") is not None:  # left by a creation that was cut short
            self._call("delete_collection", self.names["regions"])
        text = {TEXT_VECTOR: models.SparseVectorParams(modifier=models.Modifier.IDF)}
        for part in PARTS:
            self._call(
                "create_collection",
                self.names[part],
                vectors_config=models.VectorParams(
                    size=shapes[part].size,
                    distance=models.Distance(shapes[part].distance.title()),
                    datatype=models.Datatype.FLOAT16,
                ),
                sparse_vectors_config=text if part == "images" else None,
                hnsw_config=models.HnswConfigDiff(m=16, ef_construct=64),
                on_disk_payload=True,
                shard_number=self.remote.options.shards,
                replication_factor=self.remote.options.replicas,
                metadata=_metadata(manifest if part == "images" else {}),
            )
        self._mark("images")

    @contextmanager
    def writing(self, activity: str) -> Iterator[None]:
        with self._writer:
            yield

    def upsert(self, part: Part, points: Sequence[Point]) -> None:
        most = self._cap("upsert_max_batchsize", 2000)
        for batch in batched_by_weight(points, _wire_bytes, BATCH_BYTES, most):
            structs = [
                models.PointStruct(
                    id=wire_id(key),
                    vector={"": vector, TEXT_VECTOR: _sparse(text)} if text else vector,
                    payload=payload,
                )
                for key, vector, payload, text in batch
            ]
            self._call("upsert", self.names[part], structs)

    def set_payloads(self, part: Part, changes: Sequence[tuple[Sequence[Key], Json]]) -> None:
        operations = [
            models.SetPayloadOperation(
                set_payload=models.SetPayload(payload=payload, filter=client_filter(with_keys(some)))
            )
            for keys, payload in changes
            for some in batched(keys, self._cap("condition_max_size", 1000))
        ]
        most = self._cap("upsert_max_batchsize", 500)
        for batch in batched_by_weight(operations, lambda one: len(one.model_dump_json()), BATCH_BYTES, most):
            self._call("batch_update_points", self.names[part], batch)

    def set_texts(self, texts: Mapping[Key, Sparse]) -> None:
        for keys in batched(texts, self._cap("upsert_max_batchsize", 100)):
            points = [
                models.PointVectors(id=wire_id(key), vector={TEXT_VECTOR: _sparse(texts[key])})
                for key in keys
            ]
            self._call("update_vectors", self.names["images"], points)

    def delete(self, part: Part, keys: Sequence[Key]) -> None:
        for some in batched(keys, 10_000):
            self._call("delete", self.names[part], models.PointIdsList(points=[*map(wire_id, some)]))

    def index_field(self, part: Part, field: str, schema: str | None) -> None:
        if self.remote.local:  # it has no payload indexes, and warns of that
            return
        if schema:
            self._call("create_payload_index", self.names[part], field, models.PayloadSchemaType(schema))
        else:
            self._call("delete_payload_index", self.names[part], field)

    def retrieve(
        self, part: Part, keys: Sequence[Key], fields: Sequence[str], filter: Json | None = None
    ) -> dict[Key, Json]:
        found: dict[Key, Json] = {}
        for some in batched(keys, self._cap("condition_max_size", 2000) if filter else 2000):
            if filter:
                found.update(self.scroll(part, fields, all_of(with_keys(some), filter), len(some)))
            else:
                ids = [*map(wire_id, some)]
                records = self._call("retrieve", self.names[part], ids, with_payload=[*fields] or False)
                found.update(map(_entry, records))
        return found

    def scroll(
        self,
        part: Part,
        fields: Sequence[str],
        filter: Json | None = None,
        page: int = 1000,
        start: Key | None = None,
    ) -> Iterator[tuple[Key, Json]]:
        page = self._cap("max_query_limit", page)
        return map(_entry, scroll_all(self.remote, self.names[part], [*fields] or False, filter, page, start))

    def count(self, part: Part, filter: Json | None = None) -> int:
        exact = not (self._strict and self._strict.enabled and self._strict.search_allow_exact is False)
        return self._call("count", self.names[part], count_filter=client_filter(filter), exact=exact).count

    def nearest(self, requests: Sequence[Nearest]) -> list[list[Key]]:
        found: dict[int, list[Key]] = {}
        for part in PARTS:
            queries = {
                number: models.QueryRequest(
                    query=one.vector,
                    limit=self._cap("max_query_limit", one.limit),
                    filter=client_filter(one.filter),
                )
                for number, one in enumerate(requests)
                if one.part == part
            }
            for numbers in batched(queries, self._cap("search_max_batchsize", 64)):
                answers = self._call("query_batch_points", self.names[part], [queries[n] for n in numbers])
                for number, answer in zip(numbers, answers, strict=True):
                    found[number] = [_key(point.id) for point in answer.points]
        return [found[number] for number in range(len(requests))]

    def match_text(self, text: Sparse, limit: int, filter: Json | None) -> dict[Key, float]:
        answer = self._call(
            "query_points",
            self.names["images"],
            query=_sparse(text),
            using=TEXT_VECTOR,
            query_filter=client_filter(filter),
            limit=self._cap("max_query_limit", limit),
            with_payload=False,
        )
        return {_key(point.id): point.score for point in answer.points}

    def optimize(self) -> None:
        """A server builds its graphs by itself."""

    def _aliases(self) -> dict[str, str]:
        aliases = self._call("get_aliases").aliases
        return {
            one.alias_name: one.collection_name for one in aliases if one.alias_name in self.names.values()
        }

    def successor(self) -> ServerEngine:
        current = self._aliases().get(self.names["images"], "_v1")
        return ServerEngine(self.remote, self._name, int(current.rpartition("_v")[2]) + 1)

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
        raise InputError(f"the filter is not valid: {deepest['msg']}: {deepest['input']!r:.60}") from None


def _metadata(manifest: Json, finished: bool = False) -> Json:
    # As text, because a server merges nested metadata and would keep what we mean to remove.
    return {_MARK: json.dumps({"manifest": manifest, "finished": finished})}


def _wire_bytes(point: Point) -> int:
    numbers = len(point.vector) + (2 * len(point.text[0]) if point.text else 0)
    return len(json.dumps(point.payload)) + 24 * numbers + 100


def _sparse(text: Sparse) -> models.SparseVector:
    return models.SparseVector(indices=text[0], values=text[1])


def _key(point_id: int | str | UUID) -> Key:
    return UUID(point_id) if isinstance(point_id, str) else point_id


def _entry(record: Any) -> tuple[Key, Json]:
    return _key(record.id), record.payload or {}
