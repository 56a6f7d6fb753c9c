"""Only what lies under a prefix is fetched, within bounds, and no message shows a secret."""

import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roi_qdrant import ImageError, InputError, UrlAccess
from roi_qdrant.fetching import buckets, client
from roi_qdrant.fetching.client import Fetcher, GoneError, fetch
from roi_qdrant.fetching.urls import masked, unsigned, with_urls
from tests.origin import redirect, running_origin, status

ACCESS = UrlAccess(["https://cdn.example/shop", "s3://bucket/a/"])


@pytest.fixture(autouse=True)
def brief_pauses(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)


@pytest.mark.parametrize(
    "url",
    [
        "https://cdn.example/shop/a.jpg",
        "HTTPS://me:pw@CDN.example:443/sh%6fp/é x..jpg?a=..",
        "s3://bucket/a/b c?.jpg",
    ],
)
def test_urls_under_a_prefix(url):
    assert ACCESS.allows(url)


@pytest.mark.parametrize(
    "url",
    [
        "http://cdn.example/shop/a.jpg",
        "https://cdn.example:8443/shop/a.jpg",
        "https://cdn.example/shop-private/a.jpg",
        "https://cdn.example.other.example/shop/a.jpg",
        "https://cdn.example@other.example/shop/a.jpg",
        "https://other.example/?https://cdn.example/shop/",
        "https://cdn.example:port/shop/a.jpg",
        *(
            f"https://cdn.example/shop/{up}a.jpg"
            for up in ("../", "%2e%2E/", "..%2f", "%252e%252e/", "..\\", "..;/")
        ),
        "s3://bucket-2/a/b.jpg",
        "s3://bucket/a/../b.jpg",
        "gs://bucket/a/b.jpg",
        "ftp://cdn.example/shop/a.jpg",
    ],
)
def test_urls_outside_every_prefix(url):
    assert not ACCESS.allows(url)


@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"prefixes": one}
            for one in ("cdn.example", "https://", "https://*.example/", True, "https://a/?b=SECRET")
        ),
        {"prefixes": "https://me:SECRET@cdn.example/"},
        {"prefixes": "https://cdn.example/", "parallel": 0},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError) as refusal:
        UrlAccess(**settings)
    assert "SECRET" not in str(refusal.value)


@given(st.text("abc/+=%._-", max_size=8), st.sampled_from(["token", "X-Amz-Signature", "k", "s"]))
def test_no_secret_is_shown(tail, name):
    secret = f"SECRET{tail}"
    for url in (
        f"https://me:{secret}@a.example/b.jpg",
        f"https://a.example/b.jpg?w=9&{name}={secret}#{secret}",
    ):
        for shown in (masked(url), with_urls(f'{{"image": "{url}"}}', masked)):
            assert "SECRET" not in shown and "https://a.example/b.jpg" in shown
        assert masked(masked(url)) == masked(url)
    assert masked("https://a.example/b.jpg?v=12&SECRET==") == "https://a.example/b.jpg?v=12&***"
    assert (
        unsigned(f"https://a.example/get?file=7&Expires=1&Signature={secret}")
        == "https://a.example/get?file=7"
    )


def test_a_url_is_sent_as_it_was_written(origin):
    query = "?sig=a%2Fb%3D&x=~+,"
    url = origin.photo(1, query).replace("//", "//me:p%40ss@")
    assert fetch(UrlAccess(origin.url), url) == origin.files["/photos/001.jpg"]
    [(target, headers)] = origin.asked
    assert (target, headers["Authorization"]) == (f"/photos/001.jpg{query}", "Basic bWU6cEBzcw==")


def test_redirects_stay_under_the_prefixes(origin):
    with running_origin() as other:
        moves = {
            "in": "001.jpg",
            "up": "../private.jpg",
            "out": other.photo(2, "?token=SECRET"),
            "loop": "loop",
        }
        origin.files |= {f"/photos/{name}": redirect(to) for name, to in moves.items()}
        access, folder = (
            UrlAccess(f"{origin.url}/photos/"),
            f"{origin.url}/photos".replace("//", "//me:SECRET@"),
        )
        assert fetch(access, f"{folder}/in") == origin.files["/photos/001.jpg"]
        for name, cause in {"up": "not under", "out": "not under", "loop": "more than 5"}.items():
            with pytest.raises(ImageError, match=cause) as refusal:
                fetch(access, f"{folder}/{name}")
            assert "SECRET" not in str(refusal.value)
        assert not other.asked and all(target.startswith("/photos/") for target, _ in origin.asked)
        assert fetch(UrlAccess([origin.url, other.url]), f"{folder}/out") == other.files["/photos/002.jpg"]
        assert "Authorization" not in other.asked[0][1]


def endless(pause):
    def answer(request):
        request.answer(200, headers={"Content-Length": None})
        while not request.server.closing.wait(pause):
            request.wfile.write(bytes(100))

    return answer


def cut_short(request):
    request.answer(200, b"half", {"Content-Length": 8})
    request.close_connection = True


@pytest.mark.parametrize(
    ("file", "cause", "tries"),
    [
        (bytes(100_001), "past the limit of 100,000", 1),
        (endless(0), "past the limit", 1),
        (cut_short, "cannot be fetched", 3),
        (status(503), "answered 503", 3),
        (status(403), "answered 403", 1),
        (None, "answered 404", 1),
    ],
    ids=["large", "endless", "cut short", "503", "403", "404"],
)
def test_size_and_retries_are_bounded(origin, file, cause, tries):
    origin.files["/x"] = file
    with pytest.raises(ImageError, match=cause) as failure:
        fetch(UrlAccess(origin.url, max_bytes=100_000), f"{origin.url}/x?token=SECRET")
    assert len(origin.asked) == tries and "SECRET" not in str(failure.value)
    assert isinstance(failure.value, GoneError) == (file is None)


def test_a_trickle_runs_out_of_time_and_a_passing_fault_is_outlasted(origin):
    answers = [status(429, **{"Retry-After": 0}), redirect("/photos/003.jpg")]
    origin.files |= {"/slow": endless(0.02), "/busy": lambda request: answers.pop(0)(request)}
    with pytest.raises(ImageError, match=r"over 0\.2 s"):
        fetch(UrlAccess(origin.url, timeout=0.2, retries=0), f"{origin.url}/slow")
    assert fetch(UrlAccess(origin.url), f"{origin.url}/busy") == origin.files["/photos/003.jpg"]


def test_as_many_run_at_once_as_are_allowed(origin):
    together, running, counts = threading.Barrier(3, timeout=30), set(), []

    def answer(request):
        running.add(request)
        counts.append(len(running))
        together.wait()
        running.remove(request)
        request.answer(200, b"x")

    origin.files["/x"] = answer
    with Fetcher(UrlAccess(origin.url, parallel=3)) as fetcher:
        answers = [fetcher.submit(f"{origin.url}/x") for _ in range(12)]
        assert {one.result().content for one in answers} == {b"x"} and max(counts) == 3


def test_a_bucket_is_asked_by_a_signed_url(origin, monkeypatch):
    settings = {
        "ENDPOINT_URL": origin.url,
        "ACCESS_KEY_ID": "me",
        "SECRET_ACCESS_KEY": "SECRET",
        "REGION": "here",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    buckets._store.cache_clear()
    origin.files |= {"/photos/a%20b.jpg": b"spaced", "/photos/moved": redirect("/other/001.jpg")}
    access = UrlAccess("s3://photos")
    assert fetch(access, "s3://photos/a b.jpg") == b"spaced"
    assert parse_qs(urlsplit(origin.asked[0][0]).query)["X-Amz-Credential"][0].startswith("me/")
    for key, cause in {
        "absent": "^s3://photos/absent: the server answered 404$",
        "moved": "not under",
    }.items():
        with pytest.raises(ImageError, match=cause):
            fetch(access, f"s3://photos/{key}")
