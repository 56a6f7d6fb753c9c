"""The server engine, through the real client, over REST and gRPC."""

import json
import uuid

import pytest
from qdrant_client import models

from roi_qdrant import ImageIndex, ImageRecord, InputError, Stored, StoreError
from roi_qdrant.engines.base import Point
from roi_qdrant.engines.server.engine import BATCH_BYTES
from tests.catalogue import records
from tests.live import KEY
from tests.photos import scene
from tests.standin import WRITES, Refusal
from tests.standin_rest import MAX_BYTES

STRICT = models.StrictModeConfig(
    enabled=True,
    max_query_limit=3,
    upsert_max_batchsize=50,
    read_rate_limit=100_000,
    search_max_batchsize=4,
    condition_max_size=2,
    search_allow_exact=False,
    unindexed_filtering_retrieve=False,
    unindexed_filtering_update=False,
)


def ranking(hits):
    return [(hit.id, pytest.approx(hit.score, abs=1e-4), hit.box, hit.metadata) for hit in hits]


def life_of(index, photos):
    """What an index answers as it is filled, edited and thinned."""
    query = photos / "002.jpg"
    index.ingest(records(photos, 6), workers=0)
    answers = [
        ranking(index.search(query)),
        ranking(index.search(query, where="shop=1")),
        sorted(hit.id for hit in index.search(text="chair")),
    ]
    edits = [ImageRecord(photos / "001.jpg", 1, {"shop": "closed"}), ImageRecord(query, 2, {"shop": 0})]
    answers += [index.ingest(edits, workers=0).updated, sorted(hit.id for hit in index.search(text="chair"))]
    answers += [index.remove([photos / f"00{n}.jpg" for n in (0, 3, 5)])]
    return [*answers, [image.id for image in index.images()], index.info().images, index.info().regions]


@pytest.fixture(scope="module")
def embedded_life(shared_photos, tmp_path_factory):
    with ImageIndex.open(tmp_path_factory.mktemp("store")) as index:
        return life_of(index, shared_photos)


@pytest.mark.parametrize("strict", [None, STRICT], ids=["plain", "strict"])
def test_a_server_answers_as_a_folder_does(server, protocol, strict, shared_photos, embedded_life):
    server.strict = strict
    with server.open(protocol) as index:
        assert life_of(index, shared_photos) == embedded_life
    assert len(embedded_life[0]) == 6


def test_strict_mode_is_read_for_each_collection_and_its_refusals_are_told(server, shared_photos):
    with server.open() as index:
        server.client().update_collection("images_regions", strict_mode_config=STRICT)
        assert index.ingest(records(shared_photos, 4), workers=0).added == 4
        server.client().update_collection("images_images", strict_mode_config=STRICT)
    with server.open() as index, pytest.raises(StoreError, match=r'Index required.*"metadata\.brand"'):
        index.search(Stored(0), where="brand=acme")


def test_fields_past_the_allowed_number_of_indexes_go_without(server, shared_photos, caplog):
    server.strict = models.StrictModeConfig(enabled=True, max_payload_index_count=6)
    with server.open() as index:
        assert index.ingest(records(shared_photos, 1), workers=0).added == 1
        index.ingest(ImageRecord(shared_photos / "001.jpg", 1, {"shop": 0.5}), workers=0)
    assert "metadata.title is not indexed" in caplog.text
    assert (
        server.client().get_collection("images_images").payload_schema["metadata.shop"].data_type == "float"
    )


def test_every_kind_of_id_comes_back_as_it_went_in(server, protocol, shared_photos):
    ids = [2**64 - 1, str(uuid.UUID(int=7)), "sku/1"]
    images = [ImageRecord(shared_photos / f"00{n}.jpg", one) for n, one in enumerate(ids)]
    with server.open(protocol) as index:
        index.ingest(images, workers=0)
        assert index.ingest(ImageRecord(images[0].image, ids[0], {"a": 1}), workers=0).updated == 1
    for reader in ("rest", "grpc"):
        with server.open(reader) as index:
            assert {hit.id for hit in index.search(images[0].image)} == set(ids)


def test_writes_are_batched_by_bytes(standin):
    with standin.open() as index:
        engine = index._store._engine
        vector = [0.0] * standin.settings["images_images"].vectors.size
        payload = {"text": "x" * (1 << 20)}
        engine.upsert("images", [Point(n, {"": vector}, payload) for n in range(33)])
        engine.set_payloads("images", [([n], {"text": "椅" * (1 << 19)}) for n in range(22)])
        assert engine.count("images") == 33
    for operation in ("upsert", "batch_update"):
        sizes = [request.size for request in standin.seen(operation)]
        assert BATCH_BYTES / 2 < max(sizes) <= BATCH_BYTES < MAX_BYTES < sum(sizes)


def test_a_reindex_cut_short_at_the_swap_is_finished_by_the_next_open(standin, shared_photos):
    with standin.open() as index:
        index.ingest(records(shared_photos, 2), workers=0)
        standin.fail("update_aliases", Refusal(400))
        with pytest.raises(StoreError):
            index.reindex("paper", workers=0)
    with standin.open() as index:
        assert (index.info().profile, index.info().images) == ("paper", 2)


def test_a_creation_cut_short_is_finished_under_any_profile(standin, shared_photos):
    standin.fail("create_collection", None, Refusal(400))
    with pytest.raises(StoreError):
        standin.open()
    assert standin.collections() == ["images_regions"]
    with standin.open(profile="paper") as index:
        assert index.ingest(records(shared_photos, 1), workers=0).added == 1


@pytest.mark.parametrize("name", ["images_images", "images_regions"])
def test_a_collection_that_is_not_ours_is_left_alone(server, name):
    server.client().create_collection(name, models.VectorParams(size=2, distance=models.Distance.DOT))
    with pytest.raises(StoreError, match="did not make"):
        server.open()
    assert server.collections() == [name]
    assert not server.client().get_collection(name).config.metadata


def test_copy_goes_both_ways_without_the_files(server, protocol, photos, tmp_path):
    with ImageIndex.open(tmp_path / "first") as index:
        index.ingest(records(photos, 4), workers=0)
        expected = ranking(index.search(Stored(1)))
        for file in photos.iterdir():
            file.unlink()
        client = server.client(protocol=protocol)
        assert index.copy(client).added == 4
        assert index.copy(client).unchanged == 4
    with server.open(protocol) as index:
        assert ranking(index.search(Stored(1))) == expected
        assert index.copy(tmp_path / "second").added == 4
    with ImageIndex.open(tmp_path / "second") as index:
        assert ranking(index.search(Stored(1))) == expected
        assert {hit.id for hit in index.search(text="lamp")} == {0, 3}


def test_rerank_is_one_round_trip_and_attach_only_reads_their_collection(standin, protocol, shared_photos):
    standin.add_products(4)
    standin.requests.clear()
    with standin.open(protocol) as index:
        assert index.attach("products", "image", shared_photos, workers=0).added == 4
        hits = index.hybrid(
            Stored(3), query=[1, 0], filter={"must": [{"key": "shop", "match": {"value": 1}}]}
        )
        assert {hit.id for hit in hits} == {1, 3}
    assert not WRITES & {one.operation for one in standin.requests if one.collection == "products"}

    with standin.open(protocol) as index:
        standin.requests.clear()
        hits = index.rerank(shared_photos / "003.jpg", range(200), limit=None)
    assert [request.operation for request in standin.requests] == ["retrieve"]
    assert len(hits) == 200
    assert max(hits, key=lambda hit: hit.region_score or 0).id == 3


def test_the_commands_attach_copy_and_rerank(locked_server, shared_photos, cli):
    server = locked_server
    server.add_products(3)

    def run(*arguments, input=None):
        done = cli(*arguments, "--json", env={"QDRANT_API_KEY": KEY}, input=input)
        assert done.returncode == 0, done.stderr
        assert KEY not in done.stdout + done.stderr
        assert "Warning" not in done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    attach = ("attach", "products", "--path-key", "image", "--root", shared_photos, "--workers", 0)
    assert run(*attach, "--source", server.url)[0]["added"] == 3
    assert server.collections() == ["products"]
    grpc = ("--grpc", "--grpc-port", server.grpc_port)
    assert run("copy", server.url, "--shards", 2, *grpc)[0]["added"] == 3
    assert server.client(api_key=KEY).get_collection("images_regions").config.params.shard_number == 2
    assert run("check", "--store", server.url, *grpc)[0]["faults"] == []
    hits = run("rerank", "--id", 2, "--share", 1, "--store", server.url, input="0\n1\n2\n")
    assert (hits[0]["id"], hits[0]["metadata"]["image"]) == (2, "002.jpg")


def test_a_graph_is_explored_widely_before_expansion_and_narrowly_after(standin):
    with standin.open() as index:
        index.ingest([scene(n) for n in range(60)], workers=0)
        index.search(scene(99))
    (first,), later = (
        one.body.searches for one in standin.seen("query_batch") if one.collection == "images_images"
    )
    assert first.params.hnsw_ef > 2 * first.limit
    assert [one.limit <= one.params.hnsw_ef < 2 * one.limit for one in later] == [True, True]


def test_a_hosts_indexes_are_ours_past_the_limit_and_through_reindex_and_copy(
    server, protocol, shared_photos
):
    metadata = {f"field{n}": n for n in range(40)} | {"tenant": "a"}
    with server.open(protocol) as index:
        index.ingest(ImageRecord(shared_photos / "000.jpg", 0, metadata), workers=0)
        assert "tenant" not in index.info().fields
        with index._store.writing("an attach"):
            index._store.adopt_indexes({"tenant": {"type": "keyword", "is_tenant": True}})
        index.reindex(workers=0)
        index.copy(server.url, "copy")
        assert (len(index.info().fields), index.info().fields["tenant"]) == (33, "keyword")
    for name in ("images_images", "images_regions", "copy_images", "copy_regions"):
        assert server.client().get_collection(name).payload_schema["metadata.tenant"].params.is_tenant


@pytest.mark.parametrize("first", [{"price": 1}, {"price": 1, "title": "lamp"}])
def test_metadata_without_a_word_is_updated(server, protocol, first, shared_photos):
    photo = shared_photos / "000.jpg"
    with server.open(protocol) as index:
        index.ingest(ImageRecord(photo, 0, first), workers=0)
        assert index.ingest(ImageRecord(photo, 0, {"price": 2}), workers=0).updated == 1
        assert [hit.id for hit in index.search(photo, box=(0, 0, 90, 60), where="price=2")] == [0]
        assert index.search(text="lamp") == []


def test_a_search_of_more_images_than_the_read_rate_limit_passes(server, protocol):
    with server.open(protocol) as index:
        index.ingest([ImageRecord(scene(n, (64, 48)), n) for n in range(110)], workers=0)
        expected = ranking(index.search(scene(7), limit=105))
    server.strict = models.StrictModeConfig(enabled=True, read_rate_limit=100)
    server.open(protocol).close()
    with server.open(protocol, retries=0) as index:
        assert ranking(index.search(scene(7), limit=105)) == expected


def test_no_write_is_larger_than_the_write_rate_limit(standin, protocol, shared_photos, embedded_life):
    """A live server would make this wait for minutes."""
    standin.strict = models.StrictModeConfig(enabled=True, write_rate_limit=10)
    with standin.open(protocol, retries=0) as index:
        assert life_of(index, shared_photos) == embedded_life


def test_a_server_at_its_quota_is_full_and_can_be_emptied(server, protocol, pauses, shared_photos):
    with server.open(protocol) as index:
        index.ingest(records(shared_photos, 2), workers=0)
        quota = models.StrictModeConfig(enabled=True, max_points_count=1)
        server.client().update_collection("images_regions", strict_mode_config=quota)
        with pytest.raises(StoreError, match=r"is full: .*Max points count"):
            for n in range(2, 40):  # a server counts only now and then
                index.ingest(ImageRecord(scene(n, (64, 48)), n), workers=0)
        assert index.remove(range(40)) >= 2
        assert (index.info().images, index.info().regions, pauses) == (0, 0, [])


def test_an_index_is_replaced_in_place_while_strict_mode_has_room(standin, shared_photos):
    standin.strict = models.StrictModeConfig(enabled=True, max_payload_index_count=9)
    with standin.open() as index:
        for price in (1, 1.5):
            index.ingest(ImageRecord(shared_photos / "000.jpg", 0, {"price": price}), workers=0)
    assert (
        standin.client().get_collection("images_images").payload_schema["metadata.price"].data_type == "float"
    )
    assert standin.seen("delete_index") == []


def test_our_own_fields_add_no_links_to_the_graph(server, protocol):
    with server.open(protocol) as index:
        if index._store._engine.remote.version < (1, 17):
            pytest.skip("the server has no such setting")
    indexes = server.client().get_collection("images_images").payload_schema
    assert [indexes[name].params.enable_hnsw for name in ("places", "bytes", "host", "missing")] == [
        False
    ] * 4


@pytest.mark.parametrize(
    ("condition", "since"),
    [
        ({"slice": {"index": 0, "total": 2}}, "1.19"),
        ({"key": "title", "match": {"prefix": "oak"}}, "1.19"),
        ({"must_not": [{"key": "title", "match": {"substring": "oak"}}]}, "1.20"),
    ],
)
def test_a_condition_newer_than_the_server_removes_nothing(server, protocol, condition, since, shared_photos):
    server.version = "1.18.3"
    with server.open(protocol) as index:
        if index._store._engine.remote.version >= tuple(map(int, since.split("."))):
            pytest.skip("the server knows it")
        index.ingest(records(shared_photos, 2), workers=0)
        with pytest.raises(InputError, match=f"needs Qdrant {since} or newer"):
            index.remove(filter={"must": [condition]})
        assert index.info().images == 2


@pytest.mark.parametrize(("version", "best"), [("1.19.0", 0), ("1.18.3", 1)])
def test_words_are_weighed_within_the_filter_where_the_server_can(standin, protocol, version, best):
    standin.version = version
    titles = [(1, "oak"), (1, "lamp"), (1, "lamp red"), *[(2, "oak")] * 4]
    images = [
        ImageRecord(scene(n, (64, 48)), n, {"shop": shop, "title": title})
        for n, (shop, title) in enumerate(titles)
    ]
    with standin.open(protocol) as index:
        index.ingest(images, workers=0)
        assert index.search(text="oak lamp", where="shop=1")[0].id == best
