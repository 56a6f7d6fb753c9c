"""The API gives what `ImageIndex` gives."""

import io
import json
import os
import runpy
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from roi_qdrant import Crop, ImageIndex, ImageRecord, RegionFilter, Stored, Weights, Words
from roi_qdrant.errors import StoreUnreachableError
from roi_qdrant.web import readiness
from tests.colour_words import ColourWords, colour_records
from tests.photos import save, scene
from tests.serving import BADGE, PHONE_SIZE, SECRET_TAG, encoded, eventually, phone_photo, serving

PHONE, OTHER = phone_photo(), encoded(scene(3))
BADGE_TEXT = ",".join(map(str, BADGE))
ODD = {"must": [{"key": "kind", "match": {"value": "odd"}}]}


@pytest.fixture(scope="module")
def client(filled):
    with serving(filled) as client:
        yield client


@pytest.fixture
def writable(tmp_path):
    with ImageIndex.open(tmp_path / "store") as index, serving(index, uploads=tmp_path / "kept") as client:
        yield index, client, tmp_path / "kept"


def post(client, path, **fields):
    """Bytes go as files, the rest as text."""
    pairs = [
        (name, one) for name, value in fields.items() for one in (value if type(value) is list else [value])
    ]
    parts = [(name, ("photo", one) if type(one) is bytes else (None, str(one))) for name, one in pairs]
    return client.post(path, files=parts)


def as_sent(hits, **options):
    return {"hits": json.loads(json.dumps([hit.as_json(**options) for hit in hits]))}


@pytest.mark.parametrize(
    ("fields", "arguments"),
    [
        ({"image": PHONE}, {"image": PHONE}),
        ({"image": PHONE, "box": "", "limit": ""}, {"image": PHONE}),
        ({"image": PHONE, "box": BADGE_TEXT, "limit": 3}, {"image": PHONE, "box": BADGE, "limit": 3}),
        ({"id": "phone", "box": json.dumps(BADGE)}, {"image": Stored("phone", BADGE)}),
        (
            {"id": 4, "where": ["number>2", "kind=even"]},
            {"image": Stored(4), "where": ["number>2", "kind=even"]},
        ),
        ({"id": 4, "filter": json.dumps(ODD)}, {"image": Stored(4), "filter": ODD}),
        ({"text": "badge"}, {"text": "badge"}),
        ({"id": 4, "text": "odd", "text_share": 0.2}, {"image": Stored(4), "text": "odd", "text_share": 0.2}),
        ({"id": 4, "color": 0, "position": 2}, {"image": Stored(4), "weights": Weights(0, None, 2)}),
        ({"id": 4, "min_score": 0.9}, {"image": Stored(4), "min_score": 0.9}),
        (
            {"id": 4, "min_area": 0.2, "within": "0,0,0.4,1"},
            {"image": Stored(4), "regions": RegionFilter(0.2, (0, 0, 0.4, 1))},
        ),
        (
            {"id": ["phone", 1], "image": OTHER, "box": ["", BADGE_TEXT]},
            {"image": [OTHER, Stored("phone", BADGE), Stored(1)]},
        ),
        (
            {"image": OTHER, "negative_image": PHONE, "negative_id": 2, "negative_box": BADGE_TEXT},
            {"image": OTHER, "negative": [Crop(PHONE, BADGE), Stored(2)]},
        ),
    ],
)
def test_search_is_the_search_of_python(client, filled, fields, arguments):
    hits = filled.search(**arguments)
    assert hits
    assert post(client, "/search", **fields).json() == as_sent(hits)


def test_matches_come_on_request(client, filled):
    answer = client.post("/search", data={"id": "phone", "explain": "true"}).json()
    assert answer == as_sent(filled.search(Stored("phone")), matches=True)


@pytest.mark.parametrize("options", [{}, {"share": 0.9, "limit": 2}, {"fusion": "rrf", "scores": "distance"}])
def test_rerank_takes_ids_and_scores(client, filled, options):
    candidates = [{"id": "5", "score": 9}, {"id": "unknown", "score": 8.5}, {"id": 3, "score": 8}, {"id": 1}]
    answer = post(client, "/rerank", image=OTHER, candidates=json.dumps(candidates), **options)
    assert answer.json() == as_sent(filled.rerank(OTHER, candidates, **options))


def test_the_elasticsearch_example(client):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/elasticsearch_rerank.py"))
    found = [{"_id": str(n), "_score": 5 - n / 10, "_source": {"title": f"photo {n}"}} for n in range(8)]
    hits = example["rerank"]({"hits": {"hits": found}}, OTHER, str(client.base_url), share=0.95, limit=4)
    assert len(hits) == 4
    assert (hits[0]["_id"], hits[0]["_source"], len(hits[0]["box"])) == ("3", {"title": "photo 3"}, 4)
    assert hits[0]["_score"] > hits[1]["_score"]
    with pytest.raises(RuntimeError, match="not an image"):
        example["rerank"]({"hits": {"hits": found}}, b"text", str(client.base_url))


def test_features(client, filled):
    features, answer = filled.describe(PHONE).features, post(client, "/features", image=PHONE).json()
    assert (answer["size"], answer["vector"]) == ([*PHONE_SIZE], features.vector.tolist())
    assert [region["vector"] for region in answer["regions"]] == features.vectors.tolist()
    stored = post(client, "/features", id="phone", vectors=False).json()
    assert [region["box"] for region in stored["regions"]] == features.boxes.tolist()
    assert stored["vector"] is None


def test_listing_pages_through_everything_once(client):
    def pages(**fields):
        page = client.get("/images", params=fields).json()
        ids = [image["id"] for image in page["images"]]
        return [ids] if page["next"] is None else [ids, *pages(**fields | {"after": page["next"]})]

    assert pages(limit=5) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9], [10, 11, "phone"]]
    assert pages(limit=3, where="kind=odd") == [[1, 3, 5], [7, 9, 11]]


def test_info_does_not_say_where_the_store_is(client, filled):
    fields = {"number": "integer", "kind": "keyword", "title": "keyword"}
    facts = {"images": 13, "regions": filled.info().regions, "profile": "visual", "fields": fields}
    assert client.get("/info").json() == facts | {"writable": False, "reads_words": False}


def test_pictures_are_upright_and_have_no_exif(client):
    assert SECRET_TAG.encode() in PHONE
    thumbnail = client.get("/thumbnail", params={"id": "phone", "side": 180})
    image = Image.open(io.BytesIO(thumbnail.content))
    assert image.size == (120, 180)
    assert np.abs(np.array(image.getpixel((18, 113))) - (220, 20, 20)).max() < 50  # the badge's first square
    assert not image.getexif()
    assert SECRET_TAG.encode() not in thumbnail.content
    assert post(client, "/preview", image=PHONE, side=180).content == thumbnail.content
    again = client.get(thumbnail.url, headers={"If-None-Match": thumbnail.headers["ETag"]})
    assert (again.status_code, again.content) == (304, b"")


@pytest.mark.parametrize(
    ("path", "fields", "status", "cause"),
    [
        ("/search", {"limit": 3}, 422, "give an image"),
        ("/search", {"image": b"words"}, 422, "not an image"),
        ("/search", {"image": b""}, 422, "empty"),
        ("/search", {"image": PHONE[:2000]}, 422, "truncated"),
        ("/search", {"image": b"P6 9000 9000 255 "}, 413, "past the limit of 64,000,000"),
        ("/search", {"image": [b"P6 7000 7000 255 "] * 2}, 413, "pixels together"),
        ("/search", {"image": PHONE, "box": "1,2,3"}, 422, "four numbers"),
        ("/search", {"image": PHONE, "box": "1,2,3,nan"}, 422, "four numbers"),
        ("/search", {"image": PHONE, "box": "500,0,9,9"}, 422, "outside the 480x720 image"),
        ("/search", {"text": "odd", "box": BADGE_TEXT}, 422, "each box needs an image"),
        ("/search", {"id": "nobody"}, 404, "no image with the id 'nobody'"),
        ("/search", {"id": list(range(33))}, 422, "at most 32"),
        ("/search", {"id": 1, "limit": 1001}, 422, "limit: "),
        ("/search", {"id": 1, "limit": [1, 2]}, 422, "only once"),
        ("/search", {"id": 1, "candidates": 2001}, 422, "candidates: "),
        ("/search", {"id": 1, "filtre": "{}"}, 422, "filtre: no such field"),
        ("/search", {"id": 1, "filter": "{"}, 422, "not valid JSON"),
        ("/search", {"id": 1, "filter": '{"\\udc00": 1}'}, 422, "not valid JSON"),
        ("/search", {"id": 1, "color": "inf"}, 422, "color: "),
        ("/rerank", {"id": 1, "candidates": '[{"id": 1, "score": NaN}]'}, 422, "finite"),
        ("/rerank", {"id": 1, "candidates": '[{"id": -1}]'}, 422, "an id is"),
        ("/rerank", {"id": 1, "candidates": json.dumps([{"id": 1}] * 2001)}, 422, "at most 2000"),
        ("/features", {"id": [1, 2]}, 422, "one image"),
        ("/images", {"image": PHONE}, 403, "--allow-write"),
        ("/search?where=kind=odd", {"id": 1}, 422, "not in the address"),
        ("/nowhere", {"id": 1}, 404, "Not Found"),
    ],
)
def test_bad_input_is_told_its_cause(client, path, fields, status, cause):
    answer = post(client, path, **fields)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


def test_a_body_that_is_no_form(client):
    assert client.post("/search", json={"id": 1}).status_code == 415
    for kind in ("multipart/form-data", "multipart/form-data; boundary=b"):
        answer = client.post("/search", content=b"--b\r\n\0", headers={"Content-Type": kind})
        assert (answer.status_code, [*answer.json()]) == (400, ["detail"])


def test_a_path_is_never_opened(client, filled):
    path = filled.get(0).path
    assert "never opened" in post(client, "/search", image=path).json()["detail"]
    assert post(client, "/search", id=path).status_code == 404
    assert client.get("/thumbnail", params={"id": path}).status_code == 404
    assert client.get("/static/%2e%2e/app.py").status_code == 404


def test_nothing_that_a_request_holds_is_passed_over(client):
    odd, any_number = json.dumps(ODD), json.dumps({"must": {"key": "number", "range": {"gte": 0}}})
    refused = [
        ("GET", "/images", {"params": {"filter": [odd, any_number]}}, "filter: give it only once"),
        ("GET", "/images", {"params": {"limit": [1, 2]}}, "limit: give it only once"),
        ("GET", "/thumbnail", {"params": {"id": [1, 2]}}, "id: give it only once"),
        ("GET", "/images", {"data": {"where": "kind=odd"}}, "a GET takes no body"),
        ("GET", "/images", {"content": iter([b"where=kind=odd"])}, "a GET takes no body"),
        ("DELETE", "/image", {"params": {"id": 1}, "json": {"filter": ODD}}, "a DELETE takes no body"),
        ("GET", "/info", {"params": {"where": "kind=odd"}}, "where: no such field"),
        ("GET", "/images", {"params": {"filter": '{"must": [{}]}'}}, "tests nothing"),
        ("GET", "/images", {"params": {"where": "knd!=odd"}}, "the nearest field is 'kind'"),
    ]
    for method, path, sent, cause in refused:
        answer = client.request(method, path, **sent)
        assert answer.status_code == 422 and cause in answer.json()["detail"]
    both = client.get("/images", params={"where": ["kind=odd", "number<4"]}).json()
    assert [image["id"] for image in both["images"]] == [1, 3]


def test_readiness_follows_the_store_and_life_does_not(filled, monkeypatch):
    asked, answering = [], threading.Event()

    def lost(limit):
        asked.append(limit)
        answering.wait(60)
        raise StoreUnreachableError("http://secret.example gave no answer")

    with serving(filled, key="one-that-probes-lack") as client:
        eventually(lambda: client.get("/readyz").is_success)
        with monkeypatch.context() as broken:
            broken.setattr(filled, "images", lost)
            broken.setattr(readiness, "PATIENCE", 0.05)
            silent = [client.get("/readyz") for _ in range(3)]
            assert len(asked) <= 1 and client.get("/healthz").is_success
            answering.set()
            for answer in (*silent, client.get("/readyz")):
                assert (answer.status_code, answer.json()) == (503, {"detail": "the store does not answer"})
        eventually(lambda: client.get("/readyz").is_success)


def test_read_only_by_default(client, filled):
    assert client.delete("/image", params={"id": 0}).status_code == 403
    assert filled.get(0)


def test_an_added_image_is_found_shown_replaced_and_removed(writable):
    index, client, kept = writable
    name = {"id": "../a b/<i>.jpg"}
    added = post(client, "/images", image=PHONE, metadata='{"note": "first"}', **name).json()
    assert added == client.get("/image", params=name).json()
    assert [(path, path.read_bytes()) for path in kept.iterdir()] == [(Path(added["path"]), PHONE)]
    assert post(client, "/search", image=PHONE, where="note=first").json()["hits"][0]["id"] == name["id"]
    before = client.get("/thumbnail", params=name).headers["ETag"]

    assert post(client, "/images", image=OTHER, **name).json()["metadata"] == {"note": "first"}
    assert [path.read_bytes() for path in kept.iterdir()] == [OTHER]
    assert client.get("/thumbnail", params=name, headers={"If-None-Match": before}).status_code == 200
    assert not index.reindex("paper", workers=0).failed

    assert client.delete("/image", params={"id": ["other", name["id"]]}).status_code == 422
    assert [client.delete("/image", params=name).json()["removed"] for _ in range(2)] == [1, 0]
    assert (index.info().images, [*kept.iterdir()]) == (0, [])


def test_the_same_upload_twice_is_one_image_unless_it_has_two_ids(writable):
    index, client, _ = writable
    first, again, named = (
        post(client, "/images", image=OTHER, **one).json() for one in ({}, {}, {"id": "b"})
    )
    assert first == again
    assert index.info().images == 2
    client.delete("/image", params={"id": first["id"]})
    assert Path(named["path"]).read_bytes() == OTHER


@pytest.mark.parametrize(
    "fields", [{"image": PHONE[:2000]}, {"image": PHONE, "metadata": '{"a": 1e999}'}, {"image": b"words"}]
)
def test_a_refused_upload_changes_nothing(writable, fields):
    index, client, kept = writable
    post(client, "/images", image=OTHER, id="a")
    before = index.get("a")
    assert post(client, "/images", id="a", **fields).status_code == 422
    assert index.get("a") == before
    assert [str(path) for path in kept.iterdir()] == [before.path]


def test_removal_is_by_id_alone_and_spares_the_users_files(writable):
    index, client, kept = writable
    own = save(scene(1), kept / "own.jpg")
    index.ingest([ImageRecord(own, "own")], workers=0)
    removed = [client.delete("/image", params={"id": one}).json()["removed"] for one in (own, kept, "own")]
    assert removed == [0, 0, 1]
    assert own.exists()


def test_images_whose_files_are_odd_or_gone(writable, tmp_path):
    index, client, _ = writable
    odd, gone = save(scene(1), tmp_path / os.fsdecode(b"caf\xe9.jpg")), save(scene(2), tmp_path / "gone.jpg")
    index.ingest([ImageRecord(odd, "odd"), ImageRecord(gone, "gone"), ImageRecord(OTHER, "bytes")], workers=0)
    gone.unlink()
    assert post(client, "/search", id="odd").json()["hits"][0]["path"].endswith("caf\ufffd.jpg")
    statuses = [client.get("/thumbnail", params={"id": one}).status_code for one in ("odd", "gone", "bytes")]
    assert statuses == [200, 404, 404]


def test_words_are_examples_like_any_other(client, tmp_path):
    assert "reindex --profile visual+words" in post(client, "/search", words="red").json()["detail"]
    with ImageIndex.open(tmp_path, profile=["visual", ColourWords()]) as index, serving(index) as own:
        index.ingest(colour_records(), workers=0)
        assert own.get("/info").json()["reads_words"] and not client.get("/info").json()["reads_words"]
        found = post(own, "/search", image=OTHER, box="0,0,90,90", words="red", negative_words="blue").json()
        expected = index.search([OTHER, Words("red")], (0, 0, 90, 90), negative=Words("blue"))
        assert [hit["score"] for hit in found["hits"]] == [hit.score for hit in expected]
        ranked = post(
            own, "/rerank", words="blue", candidates='[{"id": "a"}, {"id": "blue"}]', share=1
        ).json()
        assert ranked["hits"][0]["id"] == "blue"
