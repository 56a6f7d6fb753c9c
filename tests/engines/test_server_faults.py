"""A server that is slow, overloaded, old, locked or absent."""

import socket
import traceback

import pytest

from roi_qdrant import ImageIndex, InputError, ServerOptions, StoreError, StoreUnreachableError
from roi_qdrant.engines.server.remote import Remote
from tests.catalogue import records
from tests.live import KEY
from tests.standin import WRITES, Refusal


@pytest.fixture
def closed_port():
    """Ours, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_an_ingest_comes_through_faults(standin, protocol, pauses, shared_photos):
    standin.fail("create_collection", "lose answer")
    standin.fail(
        "upsert", Refusal(429), Refusal(503), "drop", "lose answer", None, Refusal(500), Refusal(408)
    )
    with standin.open(protocol) as index:
        assert index.ingest(records(shared_photos, 2), workers=0).added == 2
        assert [hit.id for hit in index.search(shared_photos / "001.jpg")] == [1, 0]
    assert len(pauses) == 7


def test_retries_back_off_and_end(standin, protocol, pauses):
    standin.fail("count", *[Refusal(503, "no replica is ready")] * 9)
    with standin.open(protocol, retries=3) as index, pytest.raises(StoreUnreachableError, match="no replica"):
        index.info()
    assert len(standin.seen("count")) == 4
    assert pauses == pytest.approx([0.2, 0.4, 0.8], rel=0.26)


def test_the_delay_that_a_429_asks_for_is_kept_within_a_minute(standin, protocol, pauses):
    standin.fail("count", Refusal(429, retry_after=7), Refusal(429, retry_after=9999))
    with standin.open(protocol) as index:
        assert index.info().images == 0
        standin.fail("retrieve", Refusal(429, retry_after="Wed, 21 Oct 2026 07:28:00 GMT"))
        assert index.get(1) is None
    assert pauses == [7, 60, pytest.approx(0.2, rel=0.26)]


def test_a_refusal_is_not_repeated(standin, protocol, pauses):
    standin.fail("count", Refusal(400, "Bad request:\nno such thing"))
    with standin.open(protocol) as index, pytest.raises(StoreError, match="400: Bad request: no such thing"):
        index.info()
    assert pauses == []


@pytest.mark.parametrize(
    ("refusal", "told"),
    [
        (Refusal(500, "Service internal error: No space left on device: WAL buffer size exceeds"), "is full"),
        (Refusal(507), "is full"),
        (Refusal(429, "request larger than rate limiter capacity"), "allows in a minute"),
    ],
)
def test_what_cannot_pass_is_told_at_once(standin, protocol, pauses, refusal, told, shared_photos):
    with standin.open(protocol) as index, pytest.raises(StoreError, match=told) as error:
        standin.fail("upsert", refusal)
        index.ingest(records(shared_photos, 1), workers=0)
    assert not isinstance(error.value, StoreUnreachableError)
    assert pauses == []


def test_a_full_server_that_takes_only_deletions_can_be_thinned(standin, protocol, photos):
    with standin.open(protocol) as index:
        index.ingest(photos, workers=0)
        for operation in WRITES - {"delete"}:
            standin.fail(operation, *[Refusal(507)] * 99)
        assert index.remove(photos / "000.jpg") == 1
        for name in ("000.jpg", "001.jpg"):
            (photos / name).unlink()
        assert index.ingest(photos, prune=True, workers=0).pruned == 1
        assert (index.info().images, index.info().missing) == (10, 0)
        assert index.info().regions == sum(image.regions for image in index.images())


def test_a_request_that_stalls_times_out(standin, protocol):
    standin.fail("info", "stall")
    with pytest.raises(StoreUnreachableError, match=r"(?i)cannot reach.*(timed out|deadline)"):
        standin.open(protocol, timeout=1, retries=0)


def test_an_ingest_that_loses_its_server_resumes(standin, pauses, shared_photos):
    with standin.open() as index:
        standin.fail("upsert", None, *["drop"] * 5)
        with pytest.raises(StoreUnreachableError):
            index.ingest(records(shared_photos, 2), workers=0)
        assert index.search(shared_photos / "000.jpg") == []
        assert index.ingest(records(shared_photos, 2), workers=0).added == 2


def test_an_unreachable_server_is_named_without_its_secrets(protocol, pauses, closed_port):
    options = ServerOptions(KEY, grpc=protocol == "grpc", grpc_port=closed_port)
    with pytest.raises(
        StoreUnreachableError, match=f"Qdrant at http://127.0.0.1:{closed_port}.* 5 tries"
    ) as error:
        ImageIndex.open(f"http://user:{KEY}@127.0.0.1:{closed_port}/?api_key={KEY}", server=options)
    assert KEY not in str(error.value) + repr(options)
    assert ("gRPC port" in str(error.value)) == options.grpc


@pytest.mark.parametrize("version", ["1.15.5", "1.9.0", "0.11.7"])
def test_a_server_that_is_too_old(standin, protocol, version):
    standin.version = version
    with pytest.raises(StoreError, match=f"is version {version}: roi-qdrant needs 1.16 or newer"):
        standin.open(protocol)
    assert standin.collections() == []


@pytest.mark.parametrize("version", ["1.16.0", "1.100.1-dev", "2.0.0"])
def test_a_server_that_is_new_enough(standin, version):
    standin.version = version
    standin.open().close()
    assert standin.collections() == ["images_images", "images_regions"]


@pytest.mark.parametrize("answer", [Refusal(200, b"<html>Welcome</html>"), Refusal(200, b"{}"), Refusal(404)])
def test_a_server_that_is_not_qdrant(standin, pauses, answer):
    standin.fail("info", answer)
    with pytest.raises(StoreError, match="check that the URL is that of Qdrant's API"):
        standin.open()
    assert pauses == []


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://", "http://127.0.0.1:port"])
def test_a_url_that_is_not_valid(url):
    with pytest.raises(InputError, match="URL is not valid"):
        Remote(url, ServerOptions())


def test_the_key_comes_from_the_options_or_the_environment(locked_server, protocol, monkeypatch):
    monkeypatch.delenv("QDRANT_API_KEY", raising=False)
    with pytest.raises(StoreError, match="check QDRANT_API_KEY"):
        locked_server.open(protocol)
    locked_server.open(protocol, api_key=KEY).close()
    monkeypatch.setenv("QDRANT_API_KEY", f"{KEY}\n")
    with locked_server.open(protocol) as index:
        assert KEY not in repr(index.info())


@pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
def test_a_wrong_key_stays_out_of_errors(standin, protocol):
    standin.api_key = "another"
    for attempt in (
        lambda: standin.open(protocol, api_key=KEY),
        lambda: ImageIndex.open(standin.client(protocol=protocol, api_key=KEY)),
    ):
        with pytest.raises(StoreError, match=r"Invalid API key \*\*\*") as error:
            attempt()
        assert KEY not in "".join(traceback.format_exception(error.value))
    with pytest.raises(InputError, match="cannot be sent in a header"):
        standin.open(protocol, api_key=f"{KEY}\r\nHost: other")


def test_the_command_fails_in_one_line_without_the_key(standin, cli):
    standin.api_key = "another"
    done = cli("info", "--store", standin.url, env={"QDRANT_API_KEY": KEY})
    assert (done.returncode, done.stdout) == (1, "")
    assert (
        done.stderr
        == f"error: Qdrant at {standin.url} refused access; check QDRANT_API_KEY: Invalid API key ***\n"
    )


def test_the_callers_client_stays_open(server):
    client = server.client()
    ImageIndex.open(client).close()
    assert client.collection_exists("images_images")
