"""The server engine, through the real client, over REST and gRPC."""

import json
import uuid

import pytest
from qdrant_client import models
from qdrant_client.http.exceptions import UnexpectedResponse

from roi_qdrant import ImageIndex, ImageRecord, Stored, StoreError
from roi_qdrant.store.engine import Point
from roi_qdrant.store.server import BATCH_BYTES
from tests.catalogue import records
from tests.photos import scene
from tests.standin import WRITES, Refusal
from tests.standin_rest import MAX_BYTES

STRICT = models.StrictModeConfig(
    enabled=True,
    max_query_limit=3,
    upsert_max_batchsize=50,
    write_rate_limit=40,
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


def test_strict_mode_is_read_for_each_collection_and_its_refusals_are_told(standin, shared_photos):
    with standin.open() as index:
        standin.client().update_collection("images_regions", strict_mode_config=STRICT)
        assert index.ingest(records(shared_photos, 4), workers=0).added == 4
        standin.client().update_collection("images_images", strict_mode_config=STRICT)
    with standin.open() as index, pytest.raises(StoreError, match=r'Index required.*"metadata\.brand"'):
        index.search(Stored(0), where="brand=acme")


def test_fields_past_the_allowed_number_of_indexes_go_without(standin, shared_photos, caplog):
    standin.strict = models.StrictModeConfig(enabled=True, max_payload_index_count=5)
    with standin.open() as index:
        assert index.ingest(records(shared_photos, 1), workers=0).added == 1
        index.ingest(ImageRecord(shared_photos / "001.jpg", 1, {"shop": 0.5}), workers=0)
    assert "metadata.title is not indexed" in caplog.text
    assert (
        standin.client().get_collection("images_images").payload_schema["metadata.shop"].data_type == "float"
    )


def test_every_kind_of_id_comes_back_as_it_went_in(standin, protocol, shared_photos):
    ids = [2**64 - 1, str(uuid.UUID(int=7)), "sku/1"]
    images = [ImageRecord(shared_photos / f"00{n}.jpg", one) for n, one in enumerate(ids)]
    with standin.open(protocol) as index:
        index.ingest(images, workers=0)
        assert index.ingest(ImageRecord(images[0].image, ids[0], {"a": 1}), workers=0).updated == 1
    for reader in ("rest", "grpc"):
        with standin.open(reader) as index:
            assert {hit.id for hit in index.search(images[0].image)} == set(ids)


def test_writes_are_batched_by_bytes(standin):
    with standin.open() as index:
        engine = index._store.engine
        vector = [0.0] * standin.settings["images_images"].vectors.size
        payload = {"text": "x" * (1 << 20)}
        too_much = [models.PointStruct(id=n, vector=vector, payload=payload) for n in range(33)]
        with pytest.raises(UnexpectedResponse, match="larger than allowed"):
            standin.client().upsert("images_images", too_much)
        engine.upsert("images", [Point(n, vector, payload) for n in range(33)])
        engine.set_payloads("images", [([n], {"text": "椅" * (1 << 19)}) for n in range(22)])
        assert engine.count("images") == 33
    for operation in ("upsert", "batch_update"):
        sizes = [request.size for request in standin.seen(operation)]
        assert BATCH_BYTES / 2 < max(sizes) <= BATCH_BYTES < MAX_BYTES < sum(sizes)


def test_reindex_swaps_by_aliases_and_keeps_shards_replicas_and_strict_mode(standin, protocol, shared_photos):
    def placement():
        settings = [standin.settings[name] for name in standin.collections()]
        return {
            (one.shard_number, one.replication_factor, one.strict_mode_config.enabled) for one in settings
        }

    standin.strict = models.StrictModeConfig(enabled=True)
    standin.open(protocol, shards=3, replicas=2).close()
    with standin.open(protocol) as reader:
        reader.ingest(records(shared_photos, 2), workers=0)
        assert placement() == {(3, 2, True)}
        standin.strict = None
        for generation, profile, options in ((2, "paper", {}), (3, "visual", {"shards": 6})):
            with standin.open(protocol, **options) as index:
                index.reindex(profile, workers=0)
            assert standin.data.aliases == {
                f"images_{part}": f"images_{part}_v{generation}" for part in ("images", "regions")
            }
            assert standin.collections() == sorted(standin.data.aliases.values())
            assert placement() == {(options.get("shards", 3), 2, True)}
            assert reader.search(shared_photos / "001.jpg")[0].id == 1
            assert reader.profile.name == profile
        assert reader.ingest(records(shared_photos, 3), workers=0).added == 1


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
def test_a_collection_that_is_not_ours_is_left_alone(standin, name):
    standin.client().create_collection(name, models.VectorParams(size=2, distance=models.Distance.DOT))
    standin.requests.clear()
    with pytest.raises(StoreError, match="did not make"):
        standin.open()
    assert not WRITES & {request.operation for request in standin.requests}


def test_copy_goes_both_ways_without_the_files(standin, protocol, photos, tmp_path):
    with ImageIndex.open(tmp_path / "first") as index:
        index.ingest(records(photos, 4), workers=0)
        expected = ranking(index.search(Stored(1)))
        for file in photos.iterdir():
            file.unlink()
        client = standin.client(protocol=protocol)
        assert index.copy(client).added == 4
        assert index.copy(client).unchanged == 4
    with standin.open(protocol) as index:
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


def test_the_commands_attach_copy_and_rerank(standin, shared_photos, cli):
    standin.add_products(3)
    standin.api_key = "key-of-the-test"
    environment = {"QDRANT_API_KEY": standin.api_key}

    def run(*arguments, input=None):
        done = cli(*arguments, "--json", env=environment, input=input)
        assert done.returncode == 0, done.stderr
        assert standin.api_key not in done.stdout + done.stderr
        assert "Warning" not in done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    attach = ("attach", "products", "--path-key", "image", "--root", shared_photos, "--workers", 0)
    assert run(*attach, "--source", standin.url)[0]["added"] == 3
    assert standin.collections() == ["products"]
    grpc = ("--grpc", "--grpc-port", standin.grpc_port)
    assert run("copy", standin.url, "--shards", 2, *grpc)[0]["added"] == 3
    assert (standin.settings["images_regions"].shard_number, standin.requests[-1].protocol) == (2, "grpc")
    hits = run("rerank", "--id", 2, "--share", 1, "--store", standin.url, input="0\n1\n2\n")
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
