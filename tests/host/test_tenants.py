"""Beside a catalogue of several tenants, the live collection is the truth."""

from contextlib import closing
from dataclasses import replace

import pytest
from qdrant_client import models

from roi_qdrant import ImageIndex, ImageRecord, InputError
from roi_qdrant.host import hybrid
from tests.photos import scene
from tests.serving import encoded, serving

PLANE = models.VectorParams(size=2, distance=models.Distance.EUCLID)
QUERY = {"query": [0, 0]}


def point(id, photo=None, **fields):
    payload = {"image": f"{id if photo is None else photo:03}.jpg", "tenant": "ab"[id % 2]} | fields
    return models.PointStruct(id=id, vector=[id, id * id % 5], payload=payload)


def tenant(name):
    return {"must": [{"key": "tenant", "match": {"value": name}}]}


def shop(client, name="products", points=None, **settings):
    client.create_collection(name, PLANE, **settings)
    if points != []:
        client.upsert(name, points or [*map(point, range(6))])


def attach(index, photos, name="products", key="image", **options):
    return index.attach(name, key, photos, workers=0, **options)


def paths(hits):
    return {hit.id: hit.path and hit.path[-7:] for hit in hits}


@pytest.fixture
def attached(client, photos):
    shop(client)
    with ImageIndex.open(client) as index:
        attach(index, photos)
        yield index


@pytest.mark.parametrize("with_payload", [True, False, ["tenant"]])
@pytest.mark.parametrize("key_is_recorded", [True, False])
def test_a_point_that_names_another_image_is_not_indexed(attached, client, with_payload, key_is_recorded):
    if not key_is_recorded:  # as by the first release
        attached._store.update([(one, replace(one, path_key="")) for one in attached.images()])
    client.upsert("products", [point(1, 0), point(3, price=5), point(5, 2)])
    hits = attached.hybrid(
        scene(5), limit=2, candidates=2, share=1, filter=tenant("b"), with_payload=with_payload, query=[2, 3]
    )
    assert paths(hits) == {1: None, 3: "003.jpg"}
    assert [hit.region_score is None for hit in hits] == [hit.id == 1 for hit in hits]
    theirs = client.query_points("products", limit=4, **QUERY)
    assert paths(attached.rerank(scene(1), theirs))[1] is None


def test_an_alias_may_pass_to_a_rebuild_that_deals_ids_anew(client, photos):
    def alias(name):
        return models.CreateAliasOperation(
            create_alias=models.CreateAlias(collection_name=name, alias_name="live")
        )

    shop(client, "first"), shop(client, "second", [point(n, 5 - n) for n in range(6)])
    client.update_collection_aliases([alias("first")])
    with ImageIndex.open(client) as index:
        attach(index, photos, "live")
        drop = models.DeleteAliasOperation(delete_alias=models.DeleteAlias(alias_name="live"))
        client.update_collection_aliases([drop, alias("second")])
        assert paths(index.hybrid(scene(1), filter=tenant("a"), **QUERY)) == dict.fromkeys([0, 2, 4])
        attach(index, photos, "live")
        assert paths(index.hybrid(scene(1), limit=1, share=1, filter=tenant("a"), **QUERY)) == {4: "001.jpg"}


@pytest.mark.parametrize("fault", ["spoilt", "absent", "the loader fails"])
def test_a_point_with_a_new_tenant_and_no_readable_image_leaves_the_old_tenant(
    attached, client, photos, fault
):
    if fault == "spoilt":
        (photos / "040.jpg").write_text("not a picture")
    client.upsert("products", [point(0, 40, tenant="b")])
    loader = (lambda one: photos / one.payload["image"]) if fault == "the loader fails" else None
    assert len(attach(attached, photos, loader=loader).failed) == 1
    assert {hit.id for hit in attached.search(scene(0), where="tenant=a")} == {2, 4}


def test_an_upload_cannot_take_an_attached_point(attached, tmp_path):
    before = attached.get(2)
    assert "is that of a point" in attached.ingest(ImageRecord(scene(9), 2), workers=0).failed[0].reason
    with serving(attached, uploads=tmp_path / "uploads") as service:
        assert (
            service.post("/images", files={"image": encoded(scene(9))}, data={"id": "2"}).status_code == 422
        )
    assert attached.get(2) == before and not [*(tmp_path / "uploads").iterdir()]


def test_a_copy_never_replaces_another_shops_products(attached, client, photos, tmp_path):
    shop(client, "shop_b", [point(n, n + 6) for n in range(6)])
    with ImageIndex.open(client, "b") as other, ImageIndex.open(tmp_path / "own") as unattached:
        attach(other, photos, "shop_b")
        before = [*other.images()]
        with pytest.raises(InputError, match="attached to 'shop_b'"):
            attached.copy(client, "b", prune=True)
        unattached.ingest(ImageRecord(scene(20), 1), workers=0)
        assert len(unattached.copy(client, "b").failed) == 1
        assert [*other.images()] == before


def test_the_hosts_order_stands_whatever_its_scores(attached, client):
    diverse = models.NearestQuery(nearest=[0, 0], mmr=models.Mmr(diversity=0.9))
    for query in (diverse, [0, 0]):
        theirs = client.query_points("products", query)
        order = [one.id for one in theirs.points]
        assert [hit.id for hit in attached.hybrid(scene(1), share=0, query=query)] == order
        assert [hit.id for hit in attached.rerank(scene(1), theirs, share=0)] == order
        assert query is not diverse or order != sorted(order)


@pytest.mark.parametrize("filter", [{"must": [{}]}, {"must": [{"key": "n", "range": {"gte": None}}]}])
def test_a_hosts_filter_that_tests_nothing_is_refused(attached, filter):
    for query in ({"filter": filter}, {"prefetch": {**QUERY, "filter": filter}}):
        with pytest.raises(InputError, match="tests nothing"):
            attached.hybrid(scene(1), **QUERY, **query)


def test_a_point_that_has_just_joined_the_tenant_is_found(attached, client):
    client.set_payload("products", {"tenant": "a"}, [5])
    assert attached.hybrid(scene(5), limit=1, candidates=1, share=1, filter=tenant("a"), **QUERY)[0].id == 5


def sharded(client, points_by_key):
    shop(client, points=[], sharding_method=models.ShardingMethod.CUSTOM)
    for key, points in points_by_key.items():
        client.create_shard_key("products", key)
        client.upsert("products", points, shard_key_selector=key)


def test_one_id_under_two_shard_keys_is_refused(cluster, protocol, photos):
    with closing(cluster.client(protocol=protocol)) as client, ImageIndex.open(client) as index:
        sharded(client, {"a": [point(0), point(1)], 7: [point(1, 5), point(2)]})
        report = attach(index, photos)
        assert report.added == 2 and "several shard keys" in report.failed[0].reason
        assert paths(index.hybrid(scene(1), shard_key_selector=7, **QUERY)) == {1: None, 2: "002.jpg"}


@pytest.mark.parametrize("listed", [1000, 5], ids=["by their list", "by our copy"])
@pytest.mark.parametrize("in_folder", [False, True])
def test_a_small_tenant_gets_its_exact_best(cluster, tmp_path, monkeypatch, listed, in_folder):
    monkeypatch.setattr(hybrid, "LISTED", listed)
    monkeypatch.setattr(hybrid, "MAX_LIMIT", 10)  # so that looking deeper cannot make up for a filter
    mine = range(0, 200, 10)
    fields = [{"title": "Linen Sofas", "tenant": "small"}, {"title": "Oak Chairs", "tenant": "large"}]
    with closing(cluster.client()) as client:
        points = [point(n, **fields[n not in mine]) for n in range(200)]
        sharded(client, {"small": points[::10], "large": [one for one in points if one.id not in mine]})
        client.create_payload_index("products", "title", models.TextIndexParams(type="text", lowercase=True))
        with ImageIndex.open(tmp_path if in_folder else client, profile="visual:expansion=false") as index:
            index.attach("products", "image", loader=lambda one: scene(one.id), client=client, workers=0)
            asked = scene(999), (20, 20, 90, 70)
            exact = [hit.id for hit in index.search(*asked, limit=5, where="tenant=small", exact=True)]
            linen = {"must": [{"key": "title", "match": {"text": "linen"}}]}
            for choice in ({"filter": tenant("small")}, {"shard_key_selector": "small"}, {"filter": linen}):
                hits = index.hybrid(*asked, limit=5, candidates=5, share=1, **QUERY, **choice)
                assert [hit.id for hit in hits] == exact, choice


def test_the_hosts_indexes_are_ours_too(node, photos, tmp_path):
    many = {f"field{n}": n for n in range(40)}
    text = models.TextIndexParams(
        type="text",
        tokenizer="whitespace",
        stopwords=models.StopwordsSet(languages=["english"], custom=["x"]),
        stemmer=models.SnowballParams(type="snowball", language="english"),
    )
    with closing(node.client()) as client, ImageIndex.open(client) as index:
        shop(client, points=[point(0, **many, shop="a", title="Running Shoes")])
        client.create_payload_index(
            "products", "shop", models.KeywordIndexParams(type="keyword", is_tenant=True)
        )
        client.create_payload_index("products", "title", text)
        attach(index, photos)
        index.reindex("paper", workers=0)
        for part in ("images", "regions"):
            assert client.get_collection(f"images_{part}").payload_schema["metadata.shop"].params.is_tenant
        index.copy(tmp_path)
    with ImageIndex.open(tmp_path) as copy:
        assert [*copy.images(filter={"must": [{"key": "title", "match": {"text": "shoe"}}]})]


def test_another_tenants_words_do_not_weigh_on_mine(tmp_path):
    def ranking():
        return [(hit.id, hit.score) for hit in index.search(text="red linen", where="tenant=a")]

    def add(tenant, titles, first):
        records = [
            ImageRecord(scene(n), n, {"tenant": tenant, "title": one}) for n, one in enumerate(titles, first)
        ]
        index.ingest(records, text_fields=["title"], workers=0)

    with ImageIndex.open(tmp_path) as index:
        add("a", ["red", "linen", "linen"], 0)
        alone = ranking()
        add("b", ["red"] * 9, 3)
        assert ranking() == alone and alone[0][0] == 0
