"""`attach`, `rerank` and `hybrid`, beside a collection that is not ours."""

import json
import uuid
from itertools import pairwise

import numpy as np
import pytest
from qdrant_client import models

from roi_qdrant import ImageIndex, InputError, StoreError
from tests.photos import save, scene

READS = {"info", "collection_exists", "get_collection", "scroll", "query_points", "retrieve", "count"}


def point(number, image=None, id=None):
    """Their vector puts the points in the order of their numbers."""
    payload = {"meta": {"image": image or f"{number:03}.jpg"}, "tenant": "ab"[number % 2]}
    vector = {"dense": [1 - number / 20, 1], "words": models.SparseVector(indices=[number % 3], values=[1])}
    return models.PointStruct(id=number if id is None else id, vector=vector, payload=payload)


def tenant(name):
    return models.Filter(must=[models.FieldCondition(key="tenant", match=models.MatchValue(value=name))])


@pytest.fixture
def client(client):
    client.create_collection(
        "products",
        {"dense": models.VectorParams(size=2, distance=models.Distance.DOT)},
        sparse_vectors_config={"words": models.SparseVectorParams()},
    )
    client.upsert("products", [*map(point, range(12))])
    return client


@pytest.fixture(params=["beside", "folder"])
def attached(request, client, photos, tmp_path):
    with ImageIndex.open(client if request.param == "beside" else tmp_path / "store") as index:
        assert index.attach("products", "meta.image", photos, client=client, workers=0).added == 12
        yield index


def attach_again(index, photos, **options):
    return index.attach("products", "meta.image", photos, workers=0, **options)


def ids(hits):
    return [hit.id for hit in hits]


def test_their_collection_is_only_read(client, photos):
    calls = []

    class Spy:
        def __getattr__(self, name):
            member = getattr(client, name)
            if not callable(member):
                return member
            return lambda *args, **kwargs: (
                calls.append((name, str((args, kwargs)))) or member(*args, **kwargs)
            )

    def snapshot():
        return client.scroll("products", limit=99, with_vectors=True), client.get_collection("products")

    before = snapshot()
    with ImageIndex.open(Spy()) as index:
        attach_again(index, photos, prune=True)
        index.hybrid(scene(1), query=[1, 0], using="dense")
        index.remove(3)
        index.reindex("paper", workers=0)
    touching = {name for name, arguments in calls if arguments.startswith("(('products'")}
    assert "scroll" in touching and touching <= READS
    assert snapshot() == before


def test_a_second_attach_does_what_changed(attached, client, photos):
    save(scene(40), photos / "001.jpg")
    client.set_payload("products", {"tenant": "c"}, [2])
    client.delete("products", [3])
    new_id = str(uuid.UUID(int=9))
    client.upsert("products", [point(4, id=new_id)])
    report = attach_again(attached, photos)
    assert (report.added, report.updated, report.unchanged, report.missing) == (1, 2, 9, 1)
    assert attached.search(scene(40))[0].id == 1
    assert ids(attached.search(scene(0), where="tenant=c")) == [2]
    assert 3 not in ids(attached.search(scene(3)))
    assert set(ids(attached.search(scene(4), limit=2))) == {4, new_id}


def test_an_interrupted_attach_resumes(client, photos, tmp_path):
    def interrupt(stage, done, total):
        if done == 5:
            raise KeyboardInterrupt

    with ImageIndex.open(tmp_path / "store") as index:
        with pytest.raises(KeyboardInterrupt):
            attach_again(index, photos, client=client, progress=interrupt)
        report = attach_again(index, photos)
    assert (report.added, report.unchanged) == (7, 5)


def test_a_path_may_not_leave_the_root(attached, client, photos):
    secret = save(scene(66), photos.with_name("photos-private") / "secret.jpg")
    (photos / "link.jpg").symlink_to(secret)
    outside = ["../photos-private/secret.jpg", str(secret), secret.as_uri(), "link.jpg"]
    client.upsert("products", [point(20 + n, image) for n, image in enumerate(outside)])
    report = attach_again(attached, photos)
    assert report.added == 0 and ["outside the root" in reason for _, reason in report.failed] == [True] * 4


def test_a_wrong_key_or_root_loses_nothing(attached, photos, tmp_path):
    with pytest.raises(InputError, match="nothing was changed"):
        attached.attach("products", "meta.imag", photos, prune=True, workers=0)
    with pytest.raises(InputError, match="nothing was changed"):
        attach_again(attached, photos.parent, prune=True)
    with pytest.raises(InputError, match="nothing was changed"):
        attach_again(attached, tmp_path / "unmounted", prune=True)
    with pytest.raises(InputError, match="attached to 'products'"):
        attached.attach("other", "meta.image", photos)
    assert attached.info().images == 12


def test_a_first_attach_that_finds_nothing_binds_nothing(client, photos, caplog):
    with ImageIndex.open(client) as index:
        with pytest.raises(InputError, match="nothing was changed"):
            index.attach("products", "meta.imag", photos, workers=0)
        assert index.info().attached is None
        assert [hit.id for hit in index.rerank(scene(0), [3, 1])] == [3, 1]
        assert "none of the candidates' ids is in the index" in caplog.text


def test_an_absent_collection_is_named(client, photos):
    with ImageIndex.open(client) as index, pytest.raises(StoreError, match="no collection 'produce'"):
        index.attach("produce", "meta.image", photos)


def test_a_loader_is_asked_only_for_what_changed(client, tmp_path):
    asked = []

    def loader(point):
        asked.append(point.id)
        return scene(int(point.payload["meta"]["image"][:3]))

    with ImageIndex.open(tmp_path / "store") as index:
        assert index.attach("products", "meta.image", loader=loader, client=client, workers=0).added == 12
        client.upsert("products", [point(1, "050.jpg"), point(2, "bad.jpg")])
        asked.clear()
        report = index.attach("products", "meta.image", loader=loader, workers=0)
        assert (asked, report.updated, report.missing) == ([1, 2], 1, 0)
        assert index.get(2).missing
        assert "the loader failed: ValueError" in report.failed[0].reason
        assert index.search(scene(50))[0].id == 1


def test_a_key_reaches_into_json_text(client, photos):
    client.overwrite_payload("products", {"node": json.dumps({"image_path": "007.jpg"})}, [*range(12)])
    with ImageIndex.open(client) as index:
        assert index.attach("products", "node.image_path", photos, workers=0).added == 12


def test_rerank_returns_their_payload_our_box_and_both_scores(attached, client):
    found = client.query_points("products", [1, 0], using="dense", limit=12)
    hits = attached.rerank(scene(5), found, share=0.9, limit=None)
    assert hits[0].id == 5 and hits[0].region_score > 0.95 and hits[0].box
    theirs = {one.id: (one.score, one.payload) for one in found.points}
    assert {hit.id: (hit.host_score, hit.metadata) for hit in hits} == theirs
    assert all(1 >= one.score >= other.score >= 0 for one, other in pairwise(hits))


@pytest.mark.parametrize("fusion", ["weighted", "rrf"])
def test_the_share_runs_from_their_order_to_ours(attached, fusion):
    theirs = [*range(12)]
    assert ids(attached.rerank(scene(11), theirs, limit=None, share=0, fusion=fusion)) == theirs
    ours = attached.rerank(scene(11), theirs, limit=None, share=1, fusion=fusion)
    assert ours[0].id == 11 and ours == sorted(ours, key=lambda hit: -hit.region_score)
    assert ids(attached.rerank(scene(11), theirs, limit=None, fusion=fusion)).index(11) > 0


def test_similarities_distances_and_scales_blend_alike(attached):
    falling = np.linspace(0.9, 0.3, 12)
    orders = [
        ids(attached.rerank(scene(8), [*enumerate(scores)], limit=None, share=0.5))
        for scores in (falling, 1 - falling, 1000 * falling - 5000)
    ]
    assert orders[0] == orders[1] == orders[2] != [*range(12)]
    shuffled = [(3, 2), (7, 1), (5, 3)]
    for kind, expected in {"rank": [7, 3, 5], "distance": [7, 3, 5], "similarity": [5, 3, 7]}.items():
        assert ids(attached.rerank(scene(8), shuffled, share=0, scores=kind)) == expected


@pytest.mark.parametrize("fusion", ["weighted", "rrf"])
def test_a_candidate_that_is_not_indexed_keeps_its_place(attached, fusion):
    hits = attached.rerank(scene(1), ["new", *range(12), 999], limit=None, fusion=fusion)
    assert (hits[0].id, hits[0].box, hits[0].region_score) == ("new", None, None)
    assert len(hits) == 14 and ids(hits).index(999) >= 10
    assert ids(attached.rerank(scene(1), ["x", "y"])) == ["x", "y"]
    assert attached.rerank(scene(1), []) == []


@pytest.mark.parametrize(
    "candidates",
    ["123", [(1, float("nan"))], [(1, 10**400)], [(1, 2, 3)], [None], [{"score": 1}], range(10**9)],
)
def test_bad_candidates_are_refused(tmp_path, candidates):
    with ImageIndex.open(tmp_path / "store") as index, pytest.raises(InputError):
        index.rerank(scene(1), candidates)


@pytest.mark.parametrize("fusion", ["weighted", "rrf"])
def test_hybrid_adds_what_their_query_missed(attached, fusion):
    query = {"query": [1, 0], "using": "dense", "candidates": 4, "fusion": fusion}
    hits = attached.hybrid(scene(11), limit=4, share=0.8, **query)
    assert (hits[0].id, hits[0].host_score, hits[0].metadata["tenant"]) == (11, None, "b")
    assert 0 in ids(hits)
    assert [hit.metadata for hit in attached.hybrid(scene(11), limit=4, with_payload=False, **query)] == [
        {}
    ] * 4


def test_their_filter_binds_our_candidates_even_if_our_copy_is_stale(attached, client):
    client.set_payload("products", {"tenant": "a"}, [11])
    client.delete("products", [9])
    dense = {"query": [1, 0], "using": "dense"}
    sparse = {"query": models.SparseVector(indices=[1], values=[1]), "using": "words"}
    fused = {
        "prefetch": [models.Prefetch(**one, filter=tenant("b"), limit=2) for one in (dense, sparse)],
        "query": models.FusionQuery(fusion=models.Fusion.RRF),
    }
    for query in (
        dense | {"query_filter": tenant("b")},
        sparse | {"filter": tenant("b").model_dump()},
        fused,
    ):
        for seed in (11, 10, 9):
            assert set(ids(attached.hybrid(scene(seed), share=1, **query))) == {1, 3, 5, 7}
    with pytest.raises(InputError, match="query_fitler"):
        attached.hybrid(scene(1), **dense, query_fitler=tenant("b"))


def test_what_another_writer_does_during_a_reindex_is_kept(client, photos):
    with ImageIndex.open(client) as index, ImageIndex.open(client) as other:
        attach_again(index, photos)

        def meanwhile(stage, done, total):
            if done == 5:
                client.upsert("products", [point(40, "001.jpg")])
                client.delete("products", [2])
                attach_again(other, photos, prune=True)

        index.reindex("paper", workers=0, progress=meanwhile)
        assert {image.id for image in index.images()} == {*range(12), 40} - {2}
