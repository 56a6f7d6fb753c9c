"""A stand-in for a Qdrant server on loopback, which the real client reaches over REST or gRPC.

The client's local mode holds the points. This adds what only a server does: the API key, strict mode,
aliases, shard settings, a version, and faults on demand. It has no graphs, no float16 and no cluster.
"""

import threading
from collections import deque
from typing import Any, NamedTuple

from qdrant_client import models
from qdrant_client.local.qdrant_local import QdrantLocal

from tests.live import Server

DONE = models.UpdateResult(operation_id=0, status=models.UpdateStatus.COMPLETED)
WRITES = {"upsert", "delete", "batch_update", "update_vectors", "create_index", "delete_index"}
WRITES |= {"set_payload", "delete_payload", "delete_vectors"}
WRITES |= {"create_collection", "update_collection", "delete_collection", "update_aliases"}


class Refusal(Exception):
    def __init__(self, status, message="injected", retry_after=None):
        self.status, self.message, self.retry_after = status, message, retry_after


class Dropped(Exception):
    """The connection closes with no answer."""


class Request(NamedTuple):
    operation: str
    collection: str | None
    body: Any
    size: int
    protocol: str


class StandIn(Server):
    def __init__(self):
        self.version = "1.19.1"
        self.requests, self.settings = [], {}
        self.data, self._indexes, self._faults = QdrantLocal(":memory:"), {}, {}
        self._lock, self.released = threading.Lock(), threading.Event()

    def fail(self, operation, *faults):
        """The next such requests meet these: a `Refusal`, "drop", "lose answer", "stall", or None."""
        self._faults[operation] = deque(faults)

    def seen(self, operation):
        return [request for request in self.requests if request.operation == operation]

    def handle(self, request, api_key):
        self.requests.append(request)
        if self.api_key and api_key != self.api_key and request.operation != "info":
            raise Refusal(401, f"Invalid API key {api_key}")  # echoed, as a careless proxy might
        queue = self._faults.get(request.operation)
        fault = queue.popleft() if queue else None
        if isinstance(fault, Refusal):
            raise fault
        if fault == "stall":
            self.released.wait(30)
        elif fault == "drop":
            raise Dropped
        with self._lock:
            try:
                answer = getattr(self, f"_{request.operation}")(self._resolve(request), request.body)
            except (ValueError, KeyError, AssertionError) as error:
                raise Refusal(400, f"Wrong input: {error}") from error
        if fault == "lose answer":
            raise Dropped
        return answer

    def _resolve(self, request):
        name = request.collection
        if name is None or request.operation in ("exists", "create_collection", "delete_collection"):
            return name
        if not self.data.collection_exists(name):
            raise Refusal(404, f"Not found: Collection `{name}` doesn't exist!")
        return self.data.aliases.get(name, name)

    def _rule(self, name, setting):
        strict = self.settings[name].strict_mode_config
        return getattr(strict, setting) if strict and strict.enabled else None

    def _at_most(self, name, setting, value):
        if (most := self._rule(name, setting)) is not None and value > most:
            raise Refusal(400, f"Limit exceeded {value} > {most} for {setting}")

    def _within_rate(self, name, setting, cost):
        """Only a request that could never pass: nothing here is counted over time."""
        if cost > (self._rule(name, setting) or cost):
            raise Refusal(429, "request larger than rate limiter capacity, please try to split your request")

    def _check_filter(self, name, filter, setting="unindexed_filtering_retrieve"):
        for part in _objects(filter.model_dump(exclude_none=True) if filter else {}):
            self._at_most(name, "condition_max_size", len(part.get("has_id") or part.get("any") or ()))
            if (
                "key" in part
                and self._rule(name, setting) is False
                and part["key"] not in self._indexes[name]
            ):
                raise Refusal(400, f'Index required but not found for "{part["key"]}"')

    def _check_write(self, name, points):
        if not points:
            raise Refusal(400, "Empty update request")
        self._at_most(name, "upsert_max_batchsize", len(points))
        self._within_rate(name, "write_rate_limit", len(points))

    def _info(self, name, body):
        return models.VersionInfo(title="qdrant - vector search engine", version=self.version)

    def _list_collections(self, name, body):
        return self.data.get_collections()

    def _list_aliases(self, name, body):
        return self.data.get_aliases()

    def _update_aliases(self, name, body):
        for action in body.actions:
            if hasattr(action, "create_alias") and action.create_alias.alias_name in self.data.collections:
                raise Refusal(409, f"Collection `{action.create_alias.alias_name}` already exists!")
        return self.data.update_collection_aliases(body.actions)

    def _exists(self, name, body):
        return models.CollectionExistence(exists=self.data.collection_exists(name))

    def _create_collection(self, name, body):
        if name in self.data.collections:
            raise Refusal(409, f"Wrong input: Collection `{name}` already exists!")
        self.data.create_collection(name, body.vectors, body.sparse_vectors, body.metadata)
        self.settings[name], self._indexes[name] = body, {}
        return True

    def _get_collection(self, name, body):
        info, settings = self.data.get_collection(name), self.settings[name]
        for setting in ("shard_number", "replication_factor", "write_consistency_factor"):
            setattr(info.config.params, setting, getattr(settings, setting) or 1)
        if strict := settings.strict_mode_config:
            info.config.strict_mode_config = models.StrictModeConfigOutput(**strict.model_dump())
        info.payload_schema = {
            field: models.PayloadIndexInfo(data_type=schema.type.value, params=schema, points=0)
            if hasattr(schema, "type")
            else models.PayloadIndexInfo(data_type=schema, points=0)
            for field, schema in self._indexes[name].items()
        }
        return info

    def _update_collection(self, name, body):
        if body.strict_mode_config:
            self.settings[name].strict_mode_config = body.strict_mode_config
        if body.params and body.params.write_consistency_factor:
            self.settings[name].write_consistency_factor = body.params.write_consistency_factor
        self.data.update_collection(name, metadata=body.metadata)
        return True

    def _delete_collection(self, name, body):
        return self.data.delete_collection(name)

    def _create_index(self, name, body):
        if (most := self._rule(name, "max_payload_index_count")) and len(self._indexes[name]) >= most:
            raise Refusal(400, f"Collection already has the maximum number of payload indices ({most})")
        self._indexes[name][body.field_name] = body.field_schema
        return DONE

    def _delete_index(self, name, field):
        self._indexes[name].pop(field, None)
        return DONE

    def _upsert(self, name, body):
        self._check_write(name, body.points)
        if (most := self._rule(name, "max_points_count")) and self.data.count(name).count >= most:
            raise Refusal(400, f"Max points count limit of {most} reached!")
        return self.data.upsert(name, body.points, update_filter=body.update_filter)

    def _update_vectors(self, name, body):
        self._check_write(name, body.points)
        return self.data.update_vectors(name, body.points)

    def _delete_vectors(self, name, body):
        return self.data.delete_vectors(name, body.vector, body.points)

    def _delete(self, name, body):
        self._within_rate(name, "write_rate_limit", len(body.points))
        return self.data.delete(name, body)

    def _set_payload(self, name, body):
        self._check_filter(name, body.filter, "unindexed_filtering_update")
        return self.data.set_payload(name, body.payload, body.filter)

    def _delete_payload(self, name, body):
        return self.data.delete_payload(name, body.keys, body.filter)

    def _batch_update(self, name, body):
        for operation in body.operations:
            self._check_filter(name, operation.set_payload.filter, "unindexed_filtering_update")
        return self.data.batch_update_points(name, body.operations)

    def _retrieve(self, name, body):
        self._within_rate(name, "read_rate_limit", len(body.ids))
        return self.data.retrieve(name, body.ids, body.with_payload, body.with_vector or False)

    def _scroll(self, name, body):
        self._at_most(name, "max_query_limit", body.limit)
        self._check_filter(name, body.filter)
        points, after = self.data.scroll(
            name, body.filter, limit=body.limit, offset=body.offset, with_payload=body.with_payload
        )
        return models.ScrollResult(points=points, next_page_offset=after)

    def _count(self, name, body):
        if body.exact and self._rule(name, "search_allow_exact") is False:
            raise Refusal(400, "Exact search disabled!")
        self._check_filter(name, body.filter)
        return self.data.count(name, body.filter)

    def _query(self, name, body):
        self._at_most(name, "max_query_limit", body.limit or 10)
        self._check_filter(name, body.filter)
        body.with_payload, body.with_vector = body.with_payload or False, body.with_vector or False
        params = models.SearchParams(idf=body.params.idf) if body.params and body.params.idf else None
        return self.data.query_batch_points(name, [body.model_copy(update={"params": params})])[0]

    def _query_batch(self, name, body):
        self._at_most(name, "search_max_batchsize", len(body.searches))
        return [self._query(name, one) for one in body.searches]


def _objects(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(inner)
