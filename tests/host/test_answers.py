"""`rerank` and `hybrid` in the user's terms: products, an honest score, and words."""

import json

import pytest

from roi_qdrant import ImageIndex, ImageRecord, InputError, Words
from tests.colour_words import ColourWords, painted
from tests.host.shop import QUERY, ids, open_shop, point
from tests.photos import save, scene
from tests.profiles.keypoint_photos import busy, lettered
from tests.serving import encoded, serving

COUNT = 24


def product(number):
    """Their first half is all one product."""
    return f"p{0 if number < 12 else number % 5}"


@pytest.fixture
def attached(request, client):
    points = [point(n, seed=n, product=product(n), tags=[n % 2, 7]) for n in range(COUNT)]
    open_shop(client, points, getattr(request, "param", "Dot"))
    with ImageIndex.open(client) as index:
        index.attach("products", "seed", loader=lambda one: scene(one.id), workers=0)
        client.upsert("products", [point(COUNT, seed=COUNT, product="new")])
        yield index


def first_of_each(hits, values=lambda hit: [hit.metadata["product"]]):
    best = {}
    for hit in hits:
        for value in values(hit):
            best.setdefault(value, hit.id)
    return [*best.items()]


def groups(hits):
    return [(hit.group, hit.id) for hit in hits]


def test_min_score_is_on_our_own_score_and_changes_no_other(attached, client):
    theirs = client.query_points("products", **QUERY, limit=99)
    for call in (
        lambda **options: attached.rerank(scene(20), theirs, limit=99, **options),
        lambda **options: attached.hybrid(scene(20), limit=99, **QUERY, **options),
    ):
        every = call()
        least = sorted(hit.region_score or 0 for hit in every)[-2]
        assert every[0].region_score < least and COUNT in ids(every)
        assert call(min_score=least) == [hit for hit in every if (hit.region_score or 0) >= least]
        assert ids(call(min_score=0.97)) == [20]
    assert attached.rerank(scene(20), ["unknown"], min_score=0.01) == []


def test_only_verified_hits_remain_and_pass_min_score_by_their_verdict(client):
    pictures = {0: [busy(0)], 1: [busy(2), lettered(busy(1), 0, (120, 220))], 2: [busy(3)]}
    open_shop(client, [point(n, seed=n) for n in pictures])
    with ImageIndex.open(client, profile="visual+keypoints") as index:
        index.attach("products", "seed", loader=lambda one: pictures[one.id], workers=0)
        client.upsert("products", [point(3, seed=3)])
        piece = busy(1), (10, 10, 200, 90)
        [hit] = index.hybrid(*piece, verify="only", **QUERY)
        assert (hit.id, hit.image_id, hit.verified) == (1, "1#image=2", True)
        assert ids(index.rerank(piece[0], range(4), piece[1], verify="only")) == [1]
        assert index.hybrid(*piece, min_score=hit.score, **QUERY) == [hit]


def test_each_product_comes_once_with_its_best_photo(attached, client):
    client.set_payload("products", {"product": "moved"}, [3])
    theirs = client.query_points("products", **QUERY, limit=99)
    every = attached.rerank(scene(7), theirs, limit=None, share=0.8)
    hits = attached.rerank(scene(7), theirs, limit=None, share=0.8, group_by="product")
    assert groups(hits) == first_of_each(every) and hits[0].id == 7
    assert {("moved", 3), ("new", COUNT)} < {*groups(hits)}
    by_tags = attached.rerank(scene(7), theirs, share=0.8, group_by="tags")
    assert groups(by_tags) == first_of_each(every, lambda hit: hit.metadata.get("tags", []))
    bare = attached.rerank(scene(7), [*range(COUNT)], limit=3, share=0, group_by="product")
    assert groups(bare) == [("p0", 0), ("p2", 12), ("p3", 13)]
    with pytest.raises(InputError, match="nearest field is 'product'"):
        attached.rerank(scene(7), theirs, group_by="prodcut")


@pytest.mark.parametrize("with_payload", [True, False])
def test_hybrid_asks_on_until_the_page_is_full(attached, with_payload):
    query = QUERY | {"limit": 3, "candidates": 3, "group_by": "product", "with_payload": with_payload}
    assert groups(attached.hybrid(scene(19), share=0, **query)) == [("p0", 0), ("p2", 12), ("p3", 13)]
    hits = attached.hybrid(scene(19), share=1, **query)
    assert groups(hits)[0] == ("p4", 19) and len({hit.group for hit in hits}) == 3


@pytest.mark.parametrize("attached", ["Dot", "Euclid"], indirect=True)
def test_rerank_takes_their_groups(attached, client):
    asked = {"collection_name": "products", **QUERY, "limit": 99}
    found = client.query_points_groups(**asked, group_by="product", group_size=99)
    flat = attached.rerank(scene(7), client.query_points(**asked), share=0.8, group_by="product")
    for shape in (found, found.groups, found.model_dump(mode="json")):
        assert attached.rerank(scene(7), shape, share=0.8) == flat
    theirs = [(group.id, group.hits[0].id) for group in found.groups]
    assert groups(attached.rerank(scene(7), found, share=0)) == theirs
    shared = client.query_points_groups(**asked, group_by="tags", group_size=99, with_payload=False)
    assert {*groups(attached.rerank(scene(7), shared, share=1, limit=2))} == {(1, 7), (7, 7)}
    with pytest.raises(InputError, match="a group of candidates"):
        attached.rerank(scene(7), [{"id": "a", "hits": []}, 5])


def test_words_are_a_query_or_a_negative(client):
    pictures = [scene(0), painted(scene(0), "red", (3, 0)), painted(scene(0), "blue", (3, 0))]
    pictures += [scene(n) // 4 + 96 for n in range(3, 8)]
    open_shop(client, [point(n, seed=n) for n in range(8)])
    with ImageIndex.open(client, profile=["visual", ColourWords()]) as index:
        index.attach("products", "seed", loader=lambda one: pictures[one.id], workers=0)
        assert ids(index.hybrid(Words("blue"), limit=1, candidates=1, share=1, **QUERY)) == [2]
        assert ids(index.rerank(Words("red"), range(8), min_score=0.9)) == [1]
        for liked, unliked in ((1, "blue"), (2, "red")):
            options = {"negative": Words(unliked), "share": 1}
            for hits in (
                index.rerank(pictures[0], range(8), **options),
                index.hybrid(pictures[0], **QUERY, **options),
            ):
                assert ids(hits).index(liked) < ids(hits).index(3 - liked)


def test_the_command_and_the_service_offer_the_same(cli, tmp_path):
    query = save(scene(4), tmp_path / "query.png")
    with ImageIndex.open(tmp_path / "roi-qdrant-store") as index:
        index.ingest([ImageRecord(scene(n), n, {"half": n // 3}) for n in range(6)], workers=0)
        form = {"candidates": json.dumps([{"id": n} for n in range(6)]), "group_by": "half", "min_score": 0.9}
        with serving(index) as service:
            hits = service.post("/rerank", files={"image": encoded(scene(4))}, data=form).json()["hits"]
        assert [(hit["group"], hit["id"]) for hit in hits] == [(1, 4)]
    found = [{"id": half, "hits": [{"id": n, "score": -n} for n in range(half, 6, 2)]} for half in (0, 1)]
    done = cli("rerank", query, "--min-score", 0.9, input=json.dumps({"result": {"groups": found}}))
    assert [(hit["group"], hit["id"]) for hit in map(json.loads, done.stdout.splitlines())] == [(0, 4)]
    assert "cannot be searched by words" in cli("rerank", query, "--words", "red", input="1").stderr
