"""The stand-in's gRPC port: each call becomes its REST twin, by the client's own conversions."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from qdrant_client import grpc as pb
from qdrant_client import models
from qdrant_client.conversions.conversion import GrpcToRest as In
from qdrant_client.conversions.conversion import RestToGrpc as Out
from qdrant_client.conversions.conversion import grpc_field_type_to_payload_schema

from roi_qdrant.engines.server.wire import fitted
from tests.standin import Dropped, Refusal, Request

CODES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 409: "ALREADY_EXISTS"}
CODES |= {408: "DEADLINE_EXCEEDED", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 503: "UNAVAILABLE"}
CODES |= {403: "PERMISSION_DENIED", 507: "RESOURCE_EXHAUSTED"}


def _field(message, name, convert=lambda value: value):
    return convert(getattr(message, name)) if message.HasField(name) else None


def _creation(message):
    return models.CreateCollection(
        vectors=In.convert_vectors_config(message.vectors_config),
        sparse_vectors=_field(message, "sparse_vectors_config", In.convert_sparse_vector_config),
        strict_mode_config=_field(message, "strict_mode_config", In.convert_strict_mode_config),
        metadata=In.convert_payload(message.metadata),
        shard_number=_field(message, "shard_number"),
        replication_factor=_field(message, "replication_factor"),
    )


def _index(message):
    schema = In.convert_payload_schema_type(grpc_field_type_to_payload_schema(message.field_type))
    params = _field(message, "field_index_params", In.convert_payload_schema_params)
    return models.CreateFieldIndex(field_name=message.field_name, field_schema=params or schema)


def _upsert(message):
    return models.PointsList(
        points=[*map(In.convert_point_struct, message.points)],
        update_filter=_field(message, "update_filter", In.convert_filter),
    )


def _new_payload(message):
    filter = In.convert_filter(message.points_selector.filter)
    return models.SetPayload(payload=In.convert_payload(message.payload), filter=filter)


def _payload_deletion(message):
    return models.DeletePayload(
        keys=[*message.keys], filter=In.convert_filter(message.points_selector.filter)
    )


def _vector_deletion(message):
    points = In.convert_points_selector(message.points_selector).points
    return models.DeleteVectors(vector=[*message.vectors.names], points=points)


def _retrieval(message):
    return models.PointRequest(
        ids=[*map(In.convert_point_id, message.ids)],
        with_payload=In.convert_with_payload_interface(message.with_payload),
    )


def _scroll(message):
    return models.ScrollRequest(
        filter=_field(message, "filter", In.convert_filter),
        offset=_field(message, "offset", In.convert_point_id),
        limit=message.limit,
        with_payload=In.convert_with_payload_interface(message.with_payload),
    )


def _each(model, name, field, convert):
    return lambda message: model(**{name: [*map(convert, getattr(message, field))]})


def _nothing(message):
    return None


def _records(records):
    for record in records:  # a server sends an integer past 63 bits as a float
        record.payload = fitted(record.payload or {}, grpc=True)
    return [*map(Out.convert_retrieved_point, records)]


def _page(page):
    after = page.next_page_offset
    offset = None if after is None else Out.convert_extended_point_id(after)
    return {"result": _records(page.points), "next_page_offset": offset}


def _scored(answer):
    return {"result": [*map(Out.convert_scored_point, answer.points)]}


def _result(convert=lambda value: value):
    return lambda answer: {"result": convert(answer)}


_updated = _result(Out.convert_update_result)

# Method: the stand-in's operation, how to read the request, and the fields of the response.
CALLS = {
    "Qdrant": {"HealthCheck": ("info", _nothing, lambda info: info.model_dump(exclude_none=True))},
    "Collections": {
        "CollectionExists": ("exists", _nothing, _result(vars)),
        "Create": ("create_collection", _creation, _result()),
        "Get": ("get_collection", _nothing, _result(Out.convert_collection_info)),
        "Update": ("update_collection", In.convert_update_collection, _result()),
        "Delete": ("delete_collection", _nothing, _result()),
        "List": ("list_collections", _nothing, lambda answer: answer.model_dump()),
        "ListAliases": ("list_aliases", _nothing, lambda answer: answer.model_dump()),
        "UpdateAliases": (
            "update_aliases",
            _each(models.ChangeAliasesOperation, "actions", "actions", In.convert_alias_operations),
            _result(),
        ),
    },
    "Points": {
        "CreateFieldIndex": ("create_index", _index, _updated),
        "DeleteFieldIndex": ("delete_index", lambda message: message.field_name, _updated),
        "Upsert": ("upsert", _upsert, _updated),
        "SetPayload": ("set_payload", _new_payload, _updated),
        "DeletePayload": ("delete_payload", _payload_deletion, _updated),
        "DeleteVectors": ("delete_vectors", _vector_deletion, _updated),
        "UpdateVectors": (
            "update_vectors",
            _each(models.UpdateVectors, "points", "points", In.convert_point_vectors),
            _updated,
        ),
        "UpdateBatch": (
            "batch_update",
            _each(models.UpdateOperations, "operations", "operations", In.convert_points_update_operation),
            _result(lambda results: [*map(Out.convert_update_result, results)]),
        ),
        "Delete": ("delete", lambda message: In.convert_points_selector(message.points), _updated),
        "Get": ("retrieve", _retrieval, _result(_records)),
        "Scroll": ("scroll", _scroll, _page),
        "Count": (
            "count",
            lambda one: models.CountRequest(filter=_field(one, "filter", In.convert_filter), exact=one.exact),
            _result(Out.convert_count_result),
        ),
        "Query": ("query", In.convert_query_points, _scored),
        "QueryBatch": (
            "query_batch",
            _each(models.QueryRequestBatch, "searches", "query_points", In.convert_query_points),
            _result(lambda answers: [*map(_scored, answers)]),
        ),
    },
}


def _handler(standin, method, operation, read, write):
    request_type, response_type = method.input_type._concrete_class, method.output_type._concrete_class

    def answer(message, context):
        collection = getattr(message, "collection_name", None)
        request = Request(operation, collection, read(message), message.ByteSize(), "grpc")
        try:
            result = standin.handle(request, dict(context.invocation_metadata()).get("api-key"))
        except Refusal as refusal:
            if refusal.retry_after:
                context.set_trailing_metadata([("retry-after", str(refusal.retry_after))])
            if refusal.status == 507:
                context.set_trailing_metadata([("qdrant-insufficient-storage", "1")])
            context.abort(grpc.StatusCode[CODES[refusal.status]], refusal.message)
        except Dropped:
            context.abort(grpc.StatusCode.UNAVAILABLE, "Socket closed")
        return response_type(**write(result))

    return grpc.unary_unary_rpc_method_handler(
        answer, request_type.FromString, response_type.SerializeToString
    )


@contextmanager
def serve_grpc(standin):
    """Yields the port."""
    server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", -1)])
    for name, calls in CALLS.items():
        service = pb.PointId.DESCRIPTOR.file.pool.FindServiceByName(f"qdrant.{name}")
        handlers = {
            method: _handler(standin, service.methods_by_name[method], *call)
            for method, call in calls.items()
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        standin.released.set()
        server.stop(0).wait()
