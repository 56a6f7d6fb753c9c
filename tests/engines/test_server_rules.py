"""Each rule of the stand-in, tried on it and on a live server."""

import re

import grpc
import pytest
from qdrant_client import models
from qdrant_client.http.exceptions import UnexpectedResponse

from tests.live import KEY
from tests.standin_grpc import CODES

VECTORS = models.VectorParams(size=2, distance=models.Distance.DOT)
UNINDEXED = models.Filter(must=[models.FieldCondition(key="n", match=models.MatchValue(value=1))])


def points(*ids, **payload):
    return [models.PointStruct(id=n, vector=[1, n], payload=payload) for n in ids]


def having(*ids):
    return [models.HasIdCondition(has_id=[*ids])]


def alias(name, collection):
    create = models.CreateAlias(collection_name=collection, alias_name=name)
    return [models.CreateAliasOperation(create_alias=create)]


def index_twice(client):
    for _ in range(2):
        client.create_payload_index("c", "n", models.PayloadSchemaType.INTEGER)


def set_unindexed(client):
    change = models.SetPayload(payload={"a": 1}, filter=UNINDEXED)
    client.batch_update_points("c", [models.SetPayloadOperation(set_payload=change)])


def fill_quota(client):
    for _ in range(40):  # a server counts only now and then
        client.upsert("c", points(9))


def empty_text(client):
    nothing = {"text": models.SparseVector(indices=[], values=[])}
    client.update_vectors("c", [models.PointVectors(id=1, vector=nothing)])


def alias_over_a_collection(client):
    client.create_collection("d", VECTORS)
    client.update_collection_aliases(alias("d", "c"))


OVER_RATE = 429, "larger than rate limiter capacity"
# The strict mode, the request, and the refusal's status and words.
RULES = {
    "no collection": ({}, lambda client: client.count("none"), 404, "doesn't exist"),
    "made twice": ({}, lambda client: client.create_collection("c", VECTORS), 409, "already exists"),
    "alias over a collection": ({}, alias_over_a_collection, 409, "already exists"),
    "no points": ({}, lambda client: client.upsert("c", []), 400, "Empty update request"),
    "batch": ({"upsert_max_batchsize": 1}, lambda client: client.upsert("c", points(1, 2)), 400, "2 > 1"),
    "write rate": ({"write_rate_limit": 2}, lambda client: client.upsert("c", points(1, 2, 3)), *OVER_RATE),
    "delete rate": ({"write_rate_limit": 2}, lambda client: client.delete("c", [1, 2, 3]), *OVER_RATE),
    "read rate": ({"read_rate_limit": 2}, lambda client: client.retrieve("c", [1, 2, 3]), *OVER_RATE),
    "scroll": ({"max_query_limit": 2}, lambda client: client.scroll("c", limit=3), 400, "3 > 2"),
    "query": ({"max_query_limit": 2}, lambda client: client.query_points("c", [1, 0], limit=3), 400, "3 > 2"),
    "queries": (
        {"search_max_batchsize": 1},
        lambda client: client.query_batch_points("c", [models.QueryRequest(query=[1, 0])] * 2),
        400,
        "2 > 1",
    ),
    "condition": (
        {"condition_max_size": 2},
        lambda client: client.scroll("c", models.Filter(must=having(1, 2, 3))),
        400,
        "(?i)limit",
    ),
    "exact": ({"search_allow_exact": False}, lambda client: client.count("c"), 400, "Exact search disabled"),
    "unindexed read": (
        {"unindexed_filtering_retrieve": False},
        lambda client: client.scroll("c", UNINDEXED),
        400,
        "Index required",
    ),
    "unindexed write": ({"unindexed_filtering_update": False}, set_unindexed, 400, "Index required"),
    "replacing the last index": ({"max_payload_index_count": 1}, index_twice, 400, "maximum number"),
    "quota": ({"max_points_count": 2}, fill_quota, 400, "Max points count limit of 2 reached"),
}


@pytest.fixture(params=["standin", "node"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def client(either, protocol):
    client = either.client(protocol=protocol)
    client.create_collection("c", VECTORS, sparse_vectors_config={"text": models.SparseVectorParams()})
    client.upsert("c", points(1, 2, 3, n=1))
    return client


def assert_refused(request, status, words):
    with pytest.raises((UnexpectedResponse, grpc.RpcError)) as refusal:
        request()
    if isinstance(error := refusal.value, UnexpectedResponse):
        assert error.status_code == status
    else:
        assert error.code().name == CODES[status]
    said = error.content.decode() if isinstance(error, UnexpectedResponse) else error.details()
    assert re.search(words, said), said


@pytest.mark.parametrize("rule", RULES)
def test_a_refusal(client, rule):
    strict, request, status, words = RULES[rule]
    client.update_collection("c", strict_mode_config=models.StrictModeConfig(enabled=True, **strict))
    assert_refused(lambda: request(client), status, words)


def test_an_empty_vector_is_refused_over_rest(client, protocol):
    if protocol == "rest":
        assert_refused(lambda: empty_text(client), 422, "must specify vectors to update")
    else:
        empty_text(client)


@pytest.mark.parametrize("protocol", ["rest"])
def test_a_request_holds_32_mib(client):
    assert_refused(lambda: client.upsert("c", points(1, text="x" * (32 << 20))), 400, "larger than allowed")


def test_an_integer_past_63_bits_is_a_float_over_grpc(either, client, protocol):
    either.client().upsert("c", points(1, big=2**63 + 1, within={"big": [2**63 + 1]}))
    big = 2**63 + 1 if protocol == "rest" else float(2**63)
    assert client.retrieve("c", [1])[0].payload == {"big": big, "within": {"big": [big]}}


def test_a_conditional_upsert_adds_but_does_not_replace(client):
    client.upsert("c", points(1, 4, n=2), update_filter=models.Filter(must_not=having(1, 4)))
    assert [point.payload["n"] for point in client.retrieve("c", [1, 4])] == [1, 2]


def test_an_alias_is_replaced_and_goes_with_its_collection_but_deletes_none(either, client):
    client.create_collection("d", VECTORS)
    for name in ("d", "c"):
        client.update_collection_aliases(alias("a", name))
    client.delete_collection("a")
    assert (client.count("a").count, either.collections()) == (3, ["c", "d"])
    client.delete_collection("c")
    assert either.aliases() == {}


@pytest.mark.parametrize("kind", ["standin", "start_node"])
def test_a_key_is_needed_for_all_but_the_version(request, kind, protocol):
    server = request.getfixturevalue(kind)
    server = server(service__api_key=KEY) if kind == "start_node" else server
    server.api_key = KEY
    assert server.client(protocol=protocol).info().version
    assert_refused(
        server.client(protocol=protocol, api_key="another").get_collections, 401, "Invalid API key"
    )
    assert server.client(protocol=protocol, api_key=KEY).get_collections().collections == []
