"""Who may ask, and how much."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from qdrant_client import models

from roi_qdrant import ImageIndex, InputError, StoreBusyError, StoreError, StoreUnreachableError
from roi_qdrant.web import Settings
from tests.catalogue import records
from tests.photos import scene
from tests.serving import encoded, eventually, serving, stalled_upload

KEY = "a-key-for-tests"
PHOTO = {"image": encoded(scene(0))}


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    with ImageIndex.open(tmp_path_factory.mktemp("guarded")) as index:
        yield index


@pytest.fixture(scope="module")
def client(empty):
    with serving(empty, hosts=["Search.example"], max_bytes=50_000) as client:
        yield client


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "search.EXAMPLE"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "https://search.example", "Sec-Fetch-Site": "same-origin"}, 200),  # through a proxy
    ],
)
def test_host_and_origin(client, headers, status):
    assert client.post("/search", files=PHOTO, headers=headers).status_code == status
    assert client.get("/images", headers=headers).status_code == status


def test_another_site_may_link_to_the_page_but_not_frame_it(client):
    page = client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_everything_but_health_needs_the_key(empty):
    with serving(empty, key=KEY) as client:
        paths = client.get("/openapi.json").json()["paths"]
        statuses = {
            (method, path): client.request(method, path).status_code
            for path in paths
            for method in paths[path]
        }
        assert statuses.pop(("get", "/healthz")) == statuses.pop(("get", "/readyz")) == 200
        assert set(statuses.values()) == {401}
        assert client.get("/healthz", headers={"Host": "any.example"}).json() == {"status": "ok"}

        for right in ({"Authorization": f"Bearer {KEY}"}, {"X-API-Key": KEY}):
            assert client.get("/info", headers=right).status_code == 200
        for wrong in ({"Authorization": f"Basic {KEY}"}, {"X-API-Key": KEY[:-1]}, {"X-API-Key": b"\xe9"}):
            assert client.get("/info", headers=wrong).status_code == 401


def test_settings_that_could_never_work_are_refused_without_showing_the_key():
    with pytest.raises(InputError, match="without a port"):
        Settings(hosts=["search.example:8000"])
    with pytest.raises(InputError, match="printable") as refusal:
        Settings(key=f"{KEY} é")
    assert KEY not in str(refusal.value) + repr(Settings(key=KEY))


def test_size_is_bounded_whether_declared_or_not(client):
    request = client.build_request("POST", "/search", files={"image": bytes(50_000)})
    kind = {"Content-Type": request.headers["Content-Type"]}
    for body in (request.read(), iter([request.read()])):
        answer = client.post("/search", content=body, headers=kind)
        assert (answer.status_code, answer.json()) == (413, {"detail": "a request may be up to 50,000 bytes"})


def test_past_capacity_it_says_so_and_recovers(empty, caplog):
    with serving(empty, max_pending=1) as client:
        with stalled_upload(client):
            assert client.get("/healthz").is_success
            refusal = client.get("/info")
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "1")
        eventually(lambda: client.get("/info").is_success)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_stalled_upload_loses_its_place(empty):
    with serving(empty, max_pending=1, upload_seconds=0.05) as client, stalled_upload(client) as connection:
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")
        assert client.get("/info").is_success


def test_searches_go_on_while_a_write_waits(tmp_path):
    writing, done = threading.Event(), threading.Event()

    def slowly():
        writing.set()
        done.wait(60)
        yield from ()

    with (
        ImageIndex.open(tmp_path / "store") as index,
        serving(index, uploads=tmp_path / "kept", max_pending=4, threads=1) as client,
        ThreadPoolExecutor(3) as threads,
    ):
        threads.submit(index.ingest, slowly(), workers=0)
        writing.wait(60)
        adds = [threads.submit(client.post, "/images", files=PHOTO) for _ in range(2)]
        try:
            eventually(lambda: any(add.done() for add in adds))
            assert client.post("/search", files=PHOTO).json() == {"hits": []}
        finally:
            done.set()
        assert sorted(add.result().status_code for add in adds) == [200, 429]


@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [
        (StoreBusyError("in use"), 503, "in use"),
        (StoreUnreachableError("no answer"), 503, "no answer"),
        (StoreError("disk full"), 500, "disk full"),
        (KeyError("private"), 500, "the service failed: its log has the cause"),
    ],
)
def test_the_stores_failures(client, empty, monkeypatch, error, status, cause):
    def fail():
        raise error

    monkeypatch.setattr(empty, "info", fail)
    answer = client.get("/info", headers={"Connection": "close"})
    assert (answer.status_code, answer.json()) == (status, {"detail": cause})


def test_a_filter_that_a_strict_server_refuses_is_the_requests_fault(server, shared_photos):
    server.strict = models.StrictModeConfig(enabled=True, unindexed_filtering_retrieve=False)
    with server.open() as index, serving(index) as client:
        index.ingest(records(shared_photos, 2), workers=0)
        assert len(client.post("/search", data={"id": 0, "where": "shop=1"}).json()["hits"]) == 1
        refusals = [
            client.post("/search", data={"id": 0, "where": "shpo=1"}),
            client.get("/images", params={"where": "shpo=1"}),
        ]
    assert [(one.status_code, "shpo" in one.text) for one in refusals] == [(422, True)] * 2
