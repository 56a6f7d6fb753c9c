"""A key that is bound to a filter sees a service that holds nothing else."""

import json
import re
from contextlib import ExitStack, closing
from itertools import product

import pytest
from qdrant_client import QdrantClient, models

from roi_qdrant import ImageIndex, ImageRecord, InputError
from roi_qdrant.web import Settings, create_app
from roi_qdrant.web.settings import read_keys
from tests.host.shop import QUERY, ids, matching, names, open_shop, point
from tests.photos import scene
from tests.serving import encoded, serving

KEYS = {"key-a": matching("tenant", "a"), "key-b": json.dumps(matching("tenant", "b"))}
AS_A, AS_B, AS_OWNER = ({"X-API-Key": key} for key in ("key-a", "key-b", "owner"))
OURS = [point(n, images=names(n, n + 2), tenant="a", title="oak chair" if n else "lamp") for n in (0, 1, 4)]
THEIRS = [
    point(n, images=names(n, 1), tenant="b", title="oak secret", secret_price=n) for n in (5, 7, 8, 9)
]  # each has a copy of one of our photos
EXTRAS = [
    {},
    {"box": "20,20,90,70"},
    {"text": "oak"},
    {"fold_copies": True},
    {"group_by": "title"},
    {"group_by": "tenatn"},
    {"negative_id": 7},
    {"after": 0},
    {"where": "tenant=b"},
    {"where": "secret_pric>0"},
    {"filter": json.dumps({"should": [{"has_id": [5, 7]}, {"key": "tenant", "match": {"value": "b"}}]})},
    {"filter": json.dumps({"must": [{"key": "secret_price", "range": {"gt": 0}}]})},
]
REQUIRED = {
    "/rerank": {"candidates": json.dumps([{"id": n} for n in range(10)])},
    "/hybrid": {"query": json.dumps(QUERY)},
}


def operations(service):
    """Each route's method, path and fields. Those that delete come last."""
    document = service.get("/openapi.json").json()
    found = []
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            fields = {one["name"] for one in operation.get("parameters", ())}
            for body in operation.get("requestBody", {}).get("content", {}).values():
                fields |= {
                    *document["components"]["schemas"][body["schema"]["$ref"].split("/")[-1]]["properties"]
                }
            found.append((method, path, fields))
    return sorted(found, key=lambda one: one[0] == "delete")


def requests(method, path, fields, photo):
    subjects = [{"image": photo}, {"id": 7}, {"id": "7#image=2"}, {"id": 1}, {}, {"image": photo, "id": 7}]
    asked = [*product(subjects[:1] if "image" in fields else [{}], EXTRAS), *product(subjects, EXTRAS[:2])]
    for subject, extra in asked:
        if (given := subject | extra).keys() <= fields:
            given |= REQUIRED.get(path, {})
            files = {"image": given.pop("image")} if "image" in given else None
            yield {"data": given, "files": files} if method == "post" else {"params": given}


def test_no_route_can_tell_that_other_tenants_exist(place, photos, tmp_path):
    with ExitStack() as stack:
        services, indexes = [], []
        for where, points in ((place, OURS + THEIRS), (place | {"collection": "alone"}, OURS)):
            host = stack.enter_context(closing(QdrantClient(":memory:")))
            open_shop(host, points)
            indexes.append(index := stack.enter_context(ImageIndex.open(**where)))
            index.attach("products", "images[]", photos, client=host, workers=0)
            settings = {
                "bound_keys": KEYS,
                "allow_hybrid": True,
                "source": host,
                "uploads": tmp_path / "kept",
            }
            services.append(stack.enter_context(serving(index, **settings)))
        theirs, walked = [*indexes[0].images(where="tenant=b")], operations(services[0])
        answered = set()
        for method, path, fields in walked:
            for request in requests(method, path, fields, (photos / "007.jpg").read_bytes()):
                shared, alone = (one.request(method, path, headers=AS_A, **request) for one in services)
                seen = [
                    (one.status_code, re.sub(r'"added":"[^"]*"', "", one.text)) for one in (shared, alone)
                ]
                assert seen[0] == seen[1] and shared.status_code < 500, (path, request.get("data", request))
                answered |= {(method, path)} if shared.is_success else set()
        assert {(method, path) for method, path, _ in walked} - answered == {("post", "/images")}
        assert [*indexes[0].images(where="tenant=b")] == theirs


def test_every_route_of_the_app_is_walked_or_reads_no_image(tmp_path):
    with ImageIndex.open(tmp_path) as index:
        app = create_app(index)
    assert {route.path for route in app.routes} - app.openapi()["paths"].keys() == {
        *("/", "/docs", "/openapi.json", "/static")
    }


@pytest.fixture
def service(tmp_path):
    with (
        ImageIndex.open(tmp_path / "store") as index,
        serving(index, key="owner", bound_keys=KEYS, uploads=tmp_path / "kept") as service,
    ):
        yield service


def add(service, headers, id, metadata, seed=0):
    data = {"id": id or "", "metadata": "" if metadata is None else json.dumps(metadata)}
    return service.post("/images", files={"image": encoded(scene(seed))}, data=data, headers=headers)


def test_a_key_writes_only_within_its_filter(service, tmp_path):
    theirs = add(service, AS_B, "theirs", {"tenant": "b"}).json()
    assert add(service, AS_A, "ours", {"tenant": "a"}).is_success
    for id, metadata in (
        ("theirs", {"tenant": "a"}),
        ("theirs", None),
        ("ours", {"tenant": "b"}),
        ("new", {"tenant": ["a", "b"]}),
        (None, {}),
    ):
        assert add(service, AS_A, id, metadata, 1).status_code == 403
    assert add(service, AS_A, "ours", {"tenant": "a", "size": 2}, 2).is_success
    assert service.get("/info", headers=AS_A).json()["fields"] == {"tenant": "keyword", "size": "integer"}
    assert service.get("/info", headers=AS_B).json()["fields"] == {"tenant": "keyword"}
    assert service.get("/info", headers=AS_OWNER).json()["images"] == 2
    removed = [service.delete("/image", params={"id": id}, headers=AS_A).json() for id in ("theirs", "ours")]
    assert removed == [{"removed": 0}, {"removed": 1}]
    assert service.get("/images", headers=AS_OWNER).json()["images"] == [theirs]
    assert [str(path) for path in (tmp_path / "kept").iterdir()] == [theirs["path"]]


def test_a_request_has_one_key(service):
    assert service.get("/info").status_code == 401
    assert service.get("/info", headers=AS_A | {"Authorization": "Bearer owner"}).status_code == 401
    assert service.get("/info", headers=AS_A | {"Authorization": "Bearer key-a"}).is_success


def test_the_filter_outlives_a_reindex_and_strict_mode(server, photos):
    server.strict = models.StrictModeConfig(
        enabled=True, unindexed_filtering_retrieve=False, condition_max_size=4
    )
    with server.open() as index, serving(index, bound_keys=KEYS) as service:
        index.ingest(
            [ImageRecord(photos / f"00{n}.jpg", n, {"tenant": "ab"[n % 2]}) for n in range(10)], workers=0
        )
        for profile in ("paper", None):
            hits = service.post("/search", data={"id": 0, "text": "a"}, headers=AS_A).json()["hits"]
            assert {hit["id"] for hit in hits} == {0, 2, 4, 6, 8}
            assert service.get("/info", headers=AS_A).json()["images"] == 5
            if profile:
                with ImageIndex.open(server.url) as other:
                    other.reindex(profile, workers=0)


@pytest.mark.parametrize("filter", [None, {}, {"must": [{}]}, "tenant=a", {"must": [{"has_id": [1]}]}])
def test_a_filter_that_binds_nothing_is_refused(filter):
    with pytest.raises(InputError, match="bound key 1: ") as refusal:
        Settings(bound_keys={"key-a": filter})
    assert "key-a" not in str(refusal.value) + repr(Settings(bound_keys=KEYS))


def test_a_misspelt_field_cannot_widen_a_key(filled):
    with pytest.raises(InputError, match="nearest field is 'kind'"):
        create_app(filled, Settings(bound_keys={"key-a": {"must_not": matching("knd", "odd")["must"]}}))


def test_the_file_of_keys(tmp_path):
    file = tmp_path / "keys"
    file.write_text('\ufeff# tenants\r\n\r\nkey-a\t{"must": []}\r\n')
    assert read_keys(file) == {"key-a": '{"must": []}'}
    for text, cause in {"key-a": "line 1: write a key", "key-a {}\nkey-a {}": "line 2", "": "no key"}.items():
        file.write_text(text)
        with pytest.raises(InputError, match=cause) as refusal:
            read_keys(file)
        assert "key-a" not in str(refusal.value)


@pytest.fixture
def hybrid(client, photos):
    open_shop(client, OURS + THEIRS)
    with (
        ImageIndex.open(client) as index,
        serving(index, key="owner", bound_keys=KEYS, allow_hybrid=True) as service,
    ):
        index.attach("products", "images[]", photos, workers=0)

        def ask(query, headers=AS_OWNER, **fields):
            data = {"query": query if isinstance(query, str) else json.dumps(query), **fields}
            return service.post(
                "/hybrid", files={"image": (photos / "009.jpg").read_bytes()}, data=data, headers=headers
            )

        ask.index = index
        yield ask


def test_hybrid_answers_as_it_does_in_python(hybrid, photos, service):
    fused = {"prefetch": [QUERY | {"limit": 2}], "query": {"fusion": "rrf"}}
    for query in (QUERY | {"filter": matching("tenant", "b")}, fused, {"query": 4}):
        hits = hybrid(query, share=0.8, limit=3).json()["hits"]
        typed = models.QueryRequest.model_validate(query)
        due = hybrid.index.hybrid(
            photos / "009.jpg", limit=3, share=0.8, **{one: getattr(typed, one) for one in query}
        )
        assert [(hit["id"], hit["score"]) for hit in hits] == [
            (hit.id, hit.score) for hit in due
        ] and 9 in ids(due)
    refusal = service.post("/hybrid", data={"id": 0, "query": "{}"}, headers=AS_OWNER)
    assert (refusal.status_code, "--allow-hybrid" in refusal.text) == (403, True)


def test_a_bound_hybrid_follows_the_live_collection(hybrid, client):
    client.set_payload("products", {"tenant": "b"}, [0])
    client.set_payload("products", {"tenant": "a"}, [9])
    for query in (QUERY, {"prefetch": [QUERY], "query": {"fusion": "rrf"}, "with_payload": False}):
        hits = hybrid(query, AS_A).json()["hits"]
        assert {hit["id"]: bool(hit["path"]) for hit in hits} == {1: True, 4: True, 9: False}


def test_what_a_request_may_not_ask_of_the_collection(hybrid):
    by_anyone = {
        "never names a collection": {"prefetch": {"query": 4, "lookup_from": {"collection": "other"}}},
        "to be embedded": {"query": {"nearest": {"image": "photo.jpg", "model": "any"}}},
        "cannot hold 'offset'": QUERY | {"offset": 5},
        "collection_name": QUERY | {"collection_name": "other"},
        "up to 2,000": {"prefetch": [QUERY | {"limit": 10**6}]},
        "up to 16": {"prefetch": [QUERY] * 17},
        "tests nothing": QUERY | {"filter": {"must": [{}]}},
        "one JSON object": "[1, 0]",
        "absent": QUERY | {"using": "absent"},
    }
    for cause, query in by_anyone.items():
        answer = hybrid(query)
        assert (answer.status_code, cause in answer.text) == (422, True), answer.text
    for query in (7, {"nearest": 7}, {"recommend": {"positive": [7]}}):
        for whole in ({"query": query}, {"prefetch": {"query": query}} | QUERY):
            assert "query by vectors" in hybrid(whole, AS_A).text
